//! Linux and macOS, and all targets at once.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use clforge_testkit::{run, write};

use crate::{Built, Project, inspect, on_arm_linux, user_folder};

#[test]
#[ignore = "needs zig, qemu and Rust's Linux targets"]
fn linux_programs_run_and_keep_to_their_glibc() {
    let project = Project::fixture("runtime");
    let built = Built::by(&mut project.clforge("build --json -t linux-arm64 -t linux-x86_64"));
    on_arm_linux(&built.file("linux-arm64", "runtime")).says("dropped 2");
    let program = built.file("linux-x86_64", "runtime");
    run(&mut Command::new(&program)).success().says("dropped 2");
    inspect("readelf -V", &program).says("GLIBC_2.28");

    project.run("build -t linux-x86_64 --glibc 2.17").success();
    let versions = inspect("readelf -V", &program).stdout;
    let minors = versions.split("GLIBC_2.").skip(1).filter_map(|rest| {
        rest.split(|letter: char| !letter.is_ascii_digit()).next()?.parse::<u32>().ok()
    });
    assert!(minors.max().is_some_and(|newest| newest <= 17), "{versions}");
    run(&mut Command::new(&program)).success().says("dropped 2");
}

#[test]
#[ignore = "needs zig, LLVM's tools and Rust's macOS targets"]
fn macs_get_signed_relocatable_files_and_a_universal_one() {
    let project = Project::fixture("runtime");
    for (asked, intel, arm) in [("10.15", "10.15", "11.0"), ("13", "13.0", "13.0")] {
        let built =
            Built::by(&mut project.clforge(&format!("build --json -t macos --macos-min {asked}")));
        let library = built.file("macos", "libruntime.dylib");
        for (arch, oldest) in [("x86_64", intel), ("arm64", arm)] {
            inspect(&format!("llvm-objdump-15 --macho --private-headers --arch={arch}"), &library)
                .says(&format!("minos {oldest}"))
                .says("name @rpath/libruntime.dylib")
                .says("LC_CODE_SIGNATURE");
        }
        inspect("llvm-lipo-15 -archs", &built.file("macos", "runtime")).says("arm64 x86_64");
    }
}

#[test]
#[ignore = "needs zig and Rust's macOS targets"]
fn the_universal_file_follows_a_feature_there_and_back() {
    let project = Project::program("fn main() { print!(\"{}\", cfg!(feature = \"loud\")); }");
    let manifest = fs::read_to_string(project.path("Cargo.toml")).unwrap();
    project.write("Cargo.toml", &(manifest + "[features]\nloud = []\n"));
    let [first, second, third] = ["", " -F loud", ""].map(|features| {
        let built = Built::by(&mut project.clforge(&format!("build --json -t macos{features}")));
        fs::read(built.file("macos", "app")).unwrap()
    });
    assert!(first != second && first == third);
}

#[test]
#[ignore = "needs zig and Rust's Linux targets"]
fn gccs_names_for_processors_select_their_instructions() {
    let project = Project::empty();
    let needs = |name: &str| format!("#ifndef {name}\n#error\n#endif\n");
    for (target, flags, file, source) in [
        ("linux-x86_64", "-march=x86-64-v3", "a.c", needs("__AVX2__")),
        ("linux-x86_64", "-mtune=haswell", "b.c", "#ifdef __AVX2__\n#error\n#endif\n".to_owned()),
        ("linux-arm64", "-march=armv8.2-a+fp16+dotprod", "c.c", needs("__ARM_FEATURE_DOTPROD")),
        ("linux-arm64", "-mcpu=cortex-a53 -Wp,-DMINE", "d.c", needs("MINE")),
        ("linux-arm64", "-march=armv8-a+crypto", "e.S", "aese v0.16b, v1.16b\n".to_owned()),
    ] {
        let env = project.run(&format!("env --json -t {target}")).success().json();
        let mut cc = Command::new(env["tools"]["cc"].as_str().unwrap());
        cc.args(flags.split(' ')).arg("-c").arg(project.write(file, &source));
        run(cc.arg("-o").arg(project.path("out.o"))).success();
    }
}

#[test]
#[ignore = "needs zig, LLVM's tools and Rust's macOS targets"]
fn sdkroot_supplies_the_frameworks() {
    let project = Project::program(
        "#[link(name = \"Example\", kind = \"framework\")] unsafe extern \"C\" { safe fn example(); }
         fn main() { example() }",
    );
    project.run("build -t macos-arm64").exits(1).says("set SDKROOT");

    let plan = &project.run("env -t macos-arm64 --format json").success().json()["plan"];
    let sdk = project.beside("My MacOSX.sdk");
    run(Command::new("cp").arg("-R").arg(plan["sysroot"].as_str().unwrap()).arg(&sdk)).success();
    for name in ["OpenCL", "Example"] {
        let folder = format!("System/Library/Frameworks/{name}.framework");
        let stub = format!(
            "--- !tapi-tbd\ntbd-version: 4\ntargets: [ arm64-macos ]\ninstall-name: /{folder}/{name}\n\
             exports:\n  - targets: [ arm64-macos ]\n    symbols: [ _{} ]\n...\n",
            name.to_lowercase()
        );
        write(sdk.join(folder).join(name).with_extension("tbd"), stub);
    }
    // The second is how the SDK of macOS 27 names its targets.
    for targets in ["arm64-macos", "arm64-macos, arm64e-macos, arm64e.x1-macos"] {
        for stub in
            ["usr/lib/libSystem.tbd", "System/Library/Frameworks/Example.framework/Example.tbd"]
        {
            let text = fs::read_to_string(sdk.join(stub)).unwrap();
            write(sdk.join(stub), text.replace("arm64-macos", targets));
        }
        let built = Built::by(project.clforge("build --json -t macos-arm64").env("SDKROOT", &sdk));
        assert_eq!(built.artifacts()[0]["toolchain"]["route"], "macos-sdk");
        inspect("llvm-otool-15 -L", &built.file("macos-arm64", "app"))
            .says("Example.framework/Example");
        fs::remove_dir_all(project.path("target")).unwrap();
    }
}

#[test]
#[ignore = "needs every target's toolchain"]
fn all_goes_on_after_a_failure_and_ends_with_a_table() {
    // A link for Windows would first compile MinGW's runtime, which is for the slow tests.
    let project = Project::program(
        "#[cfg(any(target_arch = \"arm\", windows))] compile_error!(\"no\"); fn main() {}",
    );
    let table = project.run("build -t all").exits(1).says("could not build android-armv7").stdout;
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split_whitespace().collect()).collect();
    let failed: Vec<_> = rows.iter().filter(|row| row[1] == "failed").map(|row| row[0]).collect();
    assert_eq!((failed, rows.len()), (vec!["android-armv7", "windows-x86_64"], 11), "{table}");
    let mut paths: Vec<_> = rows.iter().filter(|it| it[1] == "program").map(|it| it[2]).collect();
    paths.sort();
    paths.dedup();
    assert_eq!(paths.len(), 9, "{table}");
    run(project.clforge("audit").args(paths)).success();

    let stopped = project.run("build --json -t armeabi-v7a -t host").exits(1).json();
    assert_eq!(stopped["targets"].as_array().unwrap().len(), 1);
}

/// A program whose build script writes Rust, and C that takes a type from the compiler's headers.
fn with_generated_code() -> Project {
    let script = r#"use std::{env, fs, process::Command};
        fn main() {
            let (out, triple) = (env::var("OUT_DIR").unwrap(), env::var("TARGET").unwrap());
            let tool = |name| Command::new(env::var(format!("{name}_{}", triple.replace('-', "_"))).unwrap());
            fs::write(format!("{out}/made.rs"), "fn made() -> &'static str { file!() }").unwrap();
            let c = "\n#include <stddef.h>\nsize_t calls;\nconst char *from_c(void) { calls++; return __FILE__; }";
            fs::write(format!("{out}/c.c"), c).unwrap();
            let [source, object, archive] = ["c.c", "c.o", "libfrom_c.a"].map(|it| format!("{out}/{it}"));
            let debug = (env::var("DEBUG").unwrap() == "true").then_some("-g");
            assert!(tool("CC").args(debug).args(["-fPIC", "-c", &source, "-o", &object]).status().unwrap().success());
            assert!(tool("AR").args(["crs", &archive, &object]).status().unwrap().success());
            println!("cargo::rustc-link-search={out}\ncargo::rustc-link-lib=static=from_c");
        }"#;
    let project = Project::program(
        r#"include!(concat!(env!("OUT_DIR"), "/made.rs"));
        unsafe extern "C" { safe fn from_c() -> *const u8; }
        fn main() { println!("{} {:?}", made(), from_c()); }"#,
    );
    project.write("build.rs", script);
    project
}

#[test]
#[ignore = "needs every target's toolchain"]
fn two_folders_give_the_same_bytes() {
    let [first, second] = ["target", "../elsewhere"].map(|target_dir| {
        let project = with_generated_code();
        let contents = |line: &str| {
            let built = Built::by(project.clforge(line).env("CARGO_TARGET_DIR", target_dir));
            let read = |it: &serde_json::Value| fs::read(it["path"].as_str().unwrap()).unwrap();
            built.artifacts().iter().map(|it| (it["target"].clone(), read(it))).collect::<Vec<_>>()
        };
        let elf = "build --json -t host,arm64-v8a,linux-arm64 --config profile.release.debug=true";
        [contents(elf), contents("build --json -t macos-arm64")].concat()
    });
    assert_eq!(first.len(), 4);
    for ((target, one), (_, other)) in first.iter().zip(&second) {
        assert!(one == other, "{target} differs");
        // zig compiles its runtime once, so both would hold the folder of that build.
        let text = String::from_utf8_lossy(one);
        assert!(
            !text.contains("my project") && !text.contains("/lib/zig"),
            "{target} holds a path"
        );
    }
}

#[test]
#[ignore = "needs zig and Rust's Linux targets"]
fn zigs_files_are_the_same_wherever_the_cache_lies() {
    let project = with_generated_code();
    let line = "build --json -t linux-x86_64 --config profile.release.debug=true";
    let program = |command: &mut Command| fs::read(Built::by(command).file("linux-x86_64", "app"));
    let usual = program(&mut project.clforge(line)).unwrap();
    let text = String::from_utf8_lossy(&usual);
    assert!(text.contains("\0/zig/libunwind/src") && text.contains("\0/zig/include"));

    // zig runs in the project's folder. Each of these also holds zig behind a link.
    let differs = |name: &&str| {
        let cache = project.path(name);
        fs::create_dir(&cache).unwrap();
        symlink(usual_cache().join("conda"), cache.join("conda")).unwrap();
        let moved = program(project.clforge(line).env("CLFORGE_CACHE", name)).unwrap();
        assert!(cache.join("zig").is_dir(), "the runtime was not compiled anew");
        moved != usual
    };
    let spaced = project.beside("a cache");
    let caches = ["the cache", "../cache", spaced.to_str().unwrap()];
    assert_eq!(caches.into_iter().filter(differs).collect::<Vec<_>>(), [""; 0]);
}

pub fn usual_cache() -> PathBuf {
    let unnamed = || user_folder("XDG_CACHE_HOME", ".cache").join("clforge");
    env::var_os("CLFORGE_CACHE").map_or_else(unnamed, PathBuf::from)
}

mod slow {
    use clforge_testkit::workspace;

    use super::*;
    use crate::shared_target_dir;

    #[test]
    #[ignore = "needs zig and the cc crate"]
    fn cxx_builds_for_linux() {
        let project = Project::fixture("cxx");
        let mut command = project.clforge("build --json -t linux-arm64 --profile dev -F headers");
        let built = Built::by(command.env("CARGO_TARGET_DIR", shared_target_dir()));
        assert_eq!(built.0["findings"], serde_json::json!([]));
        inspect("readelf -W --dyn-syms", &built.file("linux-arm64", "libwith_cxx.so"))
            .says("answer");
    }

    #[test]
    #[ignore = "needs Rust's macOS and Windows targets"]
    fn the_toolkit_compiles_for_macs_and_for_windows() {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["check", "--locked", "--package", "clforge"]).current_dir(workspace());
        cargo.args(["--target=aarch64-apple-darwin", "--target=x86_64-pc-windows-msvc"]);
        run(cargo.arg("--target-dir").arg(shared_target_dir().join("hosts"))).success();
    }
}
