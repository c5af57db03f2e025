//! The user's workspace, flags and configuration, and the command line.

use std::fs;
use std::process::Command;

use clforge_testkit::{fake_program, run};

use crate::{Built, Project, inspect};

const NEEDS_FLAG: &str = "#[cfg(not(users_flag))] compile_error!(\"lost\"); fn main() {}";

fn names(built: &Built) -> Vec<&str> {
    built.artifacts().iter().map(|artifact| artifact["name"].as_str().unwrap()).collect()
}

fn workspace(metadata: &str) -> Project {
    let project = Project::empty();
    let root = "[workspace]\nmembers = ['app', 'tool']\nresolver = '3'\n\
                [profile.small]\ninherits = 'release'\nopt-level = 's'\n";
    project.write("Cargo.toml", root);
    for (name, rest) in [("app", metadata), ("tool", "")] {
        let manifest =
            format!("[package]\nname = '{name}'\nedition = '2024'\n[features]\nloud = []\n");
        project.write(&format!("{name}/Cargo.toml"), &(manifest + rest));
        let source =
            "fn main() { print!(\"{} {}\", cfg!(feature = \"loud\"), cfg!(debug_assertions)); }";
        project.write(&format!("{name}/src/main.rs"), source);
    }
    project.write("app/examples/demo.rs", "fn main() {}");
    project
}

#[test]
fn packages_features_profiles_and_examples_are_selected_as_in_cargo() {
    let project = workspace("[package.metadata.clforge]\n");
    project.write(".cargo/config.toml", "[build]\ntarget-dir = 'moved here'\n");
    let build = |rest: &str| Built::by(&mut project.clforge(&format!("build --json{rest}")));
    let output = |built: &Built| run(&mut Command::new(built.file("host", "app"))).stdout;

    let built = build("");
    assert_eq!((names(&built), &*output(&built)), (vec!["app"], "false false"));
    assert!(built.file("host", "release/app").starts_with(project.path("moved here")));
    assert_eq!(output(&build(" -- --features loud --profile dev")), "true true");
    assert_eq!(names(&build(" -p tool")), ["tool"]);
    assert_eq!(names(&build(" --workspace")), ["app", "tool"]);
    let built = build(" --profile small --example demo --target-dir ../out");
    assert!(
        built
            .file("host", "small/examples/demo")
            .canonicalize()
            .unwrap()
            .starts_with(project.beside("out"))
    );
    assert!(!project.path("target").exists());
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_metadata() {
    let project = workspace("[package.metadata.clforge]\ntargets = ['arm64-v8a']\nplatform = 26\n");
    let level = |line: &str, variable: Option<&str>| {
        let mut command = project.clforge(line);
        command.envs(variable.map(|level| ("CARGO_NDK_PLATFORM", level)));
        let report = run(command.env("CLFORGE_CACHE", project.beside("cache"))).success().json();
        assert_eq!(report["targets"][0]["name"], "android-arm64");
        report["targets"][0]["plan"]["api_level"].clone()
    };
    assert_eq!(level("build --dry-run --json", None), 26);
    assert_eq!(level("build --dry-run --json", Some("27")), 27);
    assert_eq!(level("build --dry-run --json -P 28", Some("27")), 28);
    assert!(!project.beside("cache").exists() && !project.path("target").exists());
}

#[test]
fn doctor_judges_the_plan_that_build_would_use() {
    let project = workspace("[package.metadata.clforge]\nplatform = 26\nforwarder = true\n");
    let [planned, judged] = ["build --dry-run", "doctor"].map(|verb| {
        let mut command = project.clforge(&format!("{verb} --json --target android-arm64"));
        run(command.env("CLFORGE_CACHE", project.beside("cache"))).json()["targets"][0].take()
    });
    assert!(judged["facts"].to_string().contains("the forwarding library"), "{judged}");
    for key in ["name", "ready", "needs", "problem", "facts"] {
        assert_eq!(judged.get(key), Some(&planned[key]), "{key}");
    }
}

#[test]
fn variables_that_were_set_for_other_tools_stop_nothing() {
    let project = Project::program("fn main() {}");
    let empty = ["CARGO_NDK_TARGET", "CARGO_NDK_PLATFORM", "CLFORGE_FORWARDER"].map(|it| (it, ""));
    let report = |line: &str| {
        let mut command = project.clforge(line);
        run(command.envs(empty).env("MACOSX_DEPLOYMENT_TARGET", "10.9")).success().json()
    };
    report("targets --json");
    let planned = report("-o jniLibs build --dry-run --json");
    assert_eq!(planned["targets"][1]["name"], "android-armv7");
    assert_eq!(planned["targets"][1]["plan"]["target"], "android-armv7");
    assert_eq!(planned["targets"][1]["plan"]["api_level"], 21);
    let planned = report("build -t macos-x86_64 --dry-run --json");
    assert_eq!(planned["targets"][0]["plan"]["macos"], "10.12");
}

#[test]
fn the_hosts_compiler_is_the_users_with_no_flag_added() {
    let project = Project::program("fn main() {}");
    let mut command = project.clforge("build --dry-run --json");
    let report = run(command.env("CC", "cc -DKEPT").env("CFLAGS", "-DLATER")).success().json();
    assert_eq!(report["targets"][0]["plan"]["cc"], serde_json::json!(["cc", "-DKEPT"]));
}

#[test]
fn the_hosts_own_linker_wrapper_and_flags_stay_in_use() {
    let project = Project::program(NEEDS_FLAG);
    let log = project.beside("calls");
    let wrapper =
        fake_program(project.path("wrap"), &format!("echo \"wrap $*\" >>{log:?}; exec \"$@\""));
    let linker =
        fake_program(project.path("my-cc"), &format!("echo linked >>{log:?}; exec cc \"$@\""));
    let config = format!(
        "[build]\nrustc-wrapper = {wrapper:?}\nrustflags = ['--cfg=users_flag']\n\
         [target.'cfg(unix)']\nlinker = {linker:?}\n"
    );
    project.write(".cargo/config.toml", &config);
    let built = Built::by(&mut project.clforge("build --json"));
    let calls = fs::read_to_string(log).unwrap();
    assert!(calls.contains("--crate-name app") && calls.ends_with("linked\n"), "{calls}");
    inspect("readelf -n", &built.file("host", "app")).says("Build ID");
}

#[test]
#[ignore = "needs Rust's Android targets"]
fn a_cross_build_adds_to_the_users_flags() {
    let project = Project::program(NEEDS_FLAG);
    let flags = "--cfg=users_flag -Clink-arg=-Wl,-rpath,$ORIGIN/mine";
    let check = |command: &mut Command| {
        let program = Built::by(command).file("android-arm64", "app");
        inspect("readelf -Wld", &program).says("$ORIGIN/mine").says("0x4000");
    };
    check(project.clforge("build --json -t arm64-v8a").env("RUSTFLAGS", flags));
    project.run("build -t arm64-v8a").exits(1).says("lost");
    let config = format!("[target.aarch64-linux-android]\nrustflags = '{flags}'\n");
    project.write(".cargo/config.toml", &config);
    check(&mut project.clforge("build --json -t arm64-v8a"));
}

#[test]
fn wrong_usage_and_bad_projects_name_their_cause() {
    let project = Project::program("fn main() {}");
    for (line, cause) in [
        ("-t andriod", "no target is called `andriod`"),
        ("-t android -P 19", "API level 19 is out of range"),
        ("--glibc new", "not a version"),
        ("-t host -o jniLibs", "--target android"),
        ("-P 24", "--platform has no effect"),
        ("-t android --glibc 2.31", "--glibc has no effect"),
        ("-t linux-arm64 --glibc 2.99", "glibc 2.99 is out of range"),
        ("-t host --macos-min 12", "--macos-min has no effect"),
        ("-t macos-arm64 --macos-min 10.15", "--macos-min 11"),
        ("--link-libcxx-shared", "--target android"),
        ("--ofline", "--offline"),
        ("-- --target x86_64-linux-android", "before `--`"),
    ] {
        let report = project.run(&format!("build --json {line}")).exits(2).json();
        assert!(report["error"].as_str().unwrap().contains(cause), "{line}: {report}");
    }
    for (metadata, cause) in [
        ("platform = 'new'", "at `platform`"),
        ("smoke.checks = [{ name = 'a', run = 'a', timeout = '5' }]", "`smoke.checks[0].timeout`"),
        ("platfrom = 24", "unknown field `platfrom`"),
        ("targets = ['ios']", "no target is called `ios`"),
        ("schema = 2\nnovel = 1", "update clforge"),
    ] {
        let project = workspace(&format!("[package.metadata.clforge]\n{metadata}\n"));
        project.run("build").exits(1).says("app/Cargo.toml").says(cause);
    }
    project.run("-t arm64-v8a clippy").exits(2).says("clforge env");
    Project::empty().run("build").exits(1).says("no Cargo.toml");
}

#[test]
fn settings_that_would_not_be_read_are_an_error_that_says_where_they_go() {
    let settings = "platform = 26\n";
    for (file, head, named) in [
        ("app/clforge.toml", "", "app/clforge.toml"),
        ("clforge.toml", "", "clforge.toml"),
        ("Cargo.toml", "[workspace.metadata.clforge]\n", "[workspace.metadata.clforge]"),
        ("app/Cargo.toml", "[package.metadata.clfroge]\n", "[package.metadata.clfroge]"),
        ("app/Cargo.toml", "[package.metadata.CLForge]\n", "[package.metadata.CLForge]"),
        ("app/Cargo.toml", "[metadata.clforge]\n", "[metadata.clforge]"),
        ("app/Cargo.toml", "[clforge]\n", "[clforge]"),
    ] {
        let project = workspace("");
        let old = fs::read_to_string(project.path(file)).unwrap_or_default();
        project.write(file, &format!("{old}{head}{settings}"));
        for verb in ["build --dry-run", "targets"] {
            project.run(verb).exits(1).says(named).says("under [package.metadata.clforge]");
        }
    }
}

#[test]
fn clean_removes_what_clforge_cached_and_nothing_else() {
    let project = Project::program("fn main() {}");
    let notes = clforge_testkit::write(project.beside("cache/plans/notes.txt"), "mine");
    let with_cache =
        |line| run(project.clforge(line).env("CLFORGE_CACHE", project.beside("cache")));
    let compiler = with_cache("env --json").success().json()["tools"]["cc"].take();
    let is_there = || fs::exists(compiler.as_str().unwrap()).unwrap();
    assert!(with_cache("clean --dry-run --json").success().json()["bytes"].as_u64().unwrap() > 0);
    with_cache("clean --unused-for 1").success();
    assert!(is_there());
    with_cache("clean").success().says("Removed");
    assert!(!is_there() && notes.exists());
    with_cache("env --out Cargo.toml").exits(2).says("would overwrite");
    with_cache("env").success();
    assert!(is_there());
}

#[test]
fn a_compiler_of_the_users_is_not_replaced_in_silence() {
    let project = Project::program("fn main() {}");
    project.write(".cargo/config.toml", "[target.aarch64-unknown-linux-gnu]\nlinker = 'my-ld'\n");
    let mut command = project.clforge("build --dry-run -t linux-arm64");
    let ran = run(command.env("CC_aarch64_unknown_linux_gnu", "my-gcc")).success();
    ran.says("not my-gcc (CC_aarch64_unknown_linux_gnu)").says("not my-ld (cargo's `linker`)");
}
