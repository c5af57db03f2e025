use std::fs;
use std::process::Command;

use clforge_testkit::{provisioned, run};

use crate::fixture::{Crate, each};

#[test]
#[ignore = "needs the cross toolchains and qemu"]
fn a_new_crate_is_released_through_its_new_alias() {
    let project = Crate::new("new crate", "");
    run(project.clforge().arg("init")).success();
    let programs = std::path::Path::new(env!("CARGO_BIN_EXE_cargo-clforge")).parent().unwrap();
    let mut cargo = Command::new("cargo");
    cargo.current_dir(&project.folder).env_remove("CARGO_TARGET_DIR");
    cargo.env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()));
    // Under qemu there is no OpenCL library at all.
    cargo.args(["xtask", "dist", "--target", "host,linux-arm64", "--json", "--require", "run"]);
    let report = run(&mut cargo).success().json();
    let archive = project.folder.join("target/dist/count-1.2.3-host.tar.gz");
    assert!(each(&report["artifacts"], "path").contains(&archive.to_str().unwrap()));
}

#[test]
#[ignore = "needs actionlint"]
fn the_workflow_stops_until_it_has_a_source_and_then_installs_only_from_there() {
    let project = Crate::tiny("1.0.0", "");
    let file = project.folder.join(".github/workflows/clforge.yml");
    let init = |arguments: &[&str]| run(project.clforge().arg("init").args(arguments));
    let install = || {
        run(Command::new(provisioned("actionlint/bin/actionlint")).arg(&file)).success();
        let text = fs::read_to_string(&file).unwrap();
        let mut bash = Command::new("bash");
        for (name, value) in text.lines().filter_map(|line| line.trim().split_once(": ")) {
            if name.starts_with("CLFORGE_") {
                bash.env(name, serde_json::from_str::<String>(value).unwrap());
            }
        }
        let step = text.split_once("Install clforge\n        run: |\n").unwrap().1;
        let script = format!("cargo() {{ echo \"$@\"; }}\n{}", step.split_once("  - ").unwrap().0);
        run(bash.args(["-ec", &script]))
    };
    init(&[]).success().says("it stops until CLFORGE_GIT");
    assert_eq!(install().exits(1).says("fill in the Git URL").stdout, "");
    init(&["--source", "../clforge"]).exits(2).says("write https://");
    for _ in 0..2 {
        init(&["--source", "https://example.com/$(id)#v1"]).success();
    }
    install().success().says("install clforge --locked --git https://example.com/$(id) --rev=v1");
    init(&["--source", "https://example.com/other"]).exits(2).says("a workflow that exists");
}

#[test]
fn the_workflow_runs_each_archive_that_can_run_on_a_machine_that_suits_it() {
    let jobs = |project: Crate| -> Vec<String> {
        run(project.clforge().arg("init")).success();
        let text =
            fs::read_to_string(project.folder.join(".github/workflows/clforge.yml")).unwrap();
        let mut builds = text.lines().filter(|line| line.contains("clforge dist --target"));
        assert!(builds.clone().count() == 2 && builds.all(|it| it.contains("--require run")));
        let jobs = text.lines().filter_map(|it| serde_json::from_str(it.trim().get(2..)?).ok());
        let show = |job: serde_json::Map<_, _>| {
            ["runner", "targets", "except"].map(|key| job[key].as_str().unwrap()).join(" ")
        };
        jobs.map(show).collect()
    };
    let program = Crate::tiny("1.0.0", "dist.targets = ['macos-arm64', 'linux-arm64']");
    assert_eq!(jobs(program), ["ubuntu-24.04 linux-arm64 ", "macos-15 macos-arm64 "]);
    let settings = "dist.targets = ['android-arm64']\n[lib]\ncrate-type = ['cdylib']";
    let library = Crate::tiny("1.0.0", settings);
    fs::rename(library.folder.join("src/main.rs"), library.folder.join("src/lib.rs")).unwrap();
    assert_eq!(jobs(library), ["ubuntu-24.04 android-arm64 tiny"]);
}

#[test]
fn nothing_is_overwritten_and_a_second_run_changes_nothing() {
    let project = Crate::new("count", "# the last line");
    project.write(".cargo/config.toml", "[alias]\nxtask = 'run -p xtask --'\n");
    project.write(".github/workflows/clforge.yml", "mine");
    let files = [".cargo/config.toml", "Cargo.toml", ".github/workflows/clforge.yml"];
    let read = || files.map(|name| fs::read_to_string(project.folder.join(name)).unwrap());
    let before = read();
    run(project.clforge().arg("init")).success().says("has an `xtask` alias already");
    let after = read();
    assert_eq!([&after[0], &after[2]], [&before[0], &before[2]]);
    assert!(
        after[1].strip_prefix(&before[1]).unwrap().starts_with("\n\n[package.metadata.clforge]\n")
    );
    run(project.clforge().arg("init")).success();
    assert_eq!(read(), after);
}

#[test]
fn the_examples_in_the_new_section_are_valid_settings() {
    let project = Crate::new("count", "");
    run(project.clforge().arg("init")).success();
    let manifest = fs::read_to_string(project.folder.join("Cargo.toml")).unwrap();
    let uncomment = |line: &str| match line.strip_prefix("# ").filter(|it| it.contains(" = ")) {
        Some(setting) => format!("{setting}\n"),
        None => format!("{line}\n"),
    };
    project.write("Cargo.toml", &manifest.lines().map(uncomment).collect::<String>());
    run(project.clforge().args(["build", "--dry-run"])).success().says("android-armv7");
}
