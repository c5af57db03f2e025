//! `build`, `smoke` and `run`.

use std::fs;
use std::path::Path;
use std::process::Command;

use clforge_testkit::{fake_program, run, write};

use crate::{CMAKE, MAKE, MESON, Project, SYSTEMS, files, pairs};

#[test]
#[ignore = "needs CMake, Meson and make"]
fn a_build_leaves_the_sources_alone_needs_no_rust_and_is_incremental() {
    for system in SYSTEMS {
        let project = Project::new(system);
        let before = files(&project.folder);
        let tools = project.scratch.path().join("tools");
        for name in ["cargo", "rustc", "rustup"] {
            fake_program(tools.join(name), "exit 1");
        }
        let path = format!("{}:{}", tools.display(), std::env::var("PATH").unwrap());
        let built = run(project.clforge("build --json").env("PATH", path)).success().json();
        assert_eq!(pairs(&built["artifacts"], "kind", "name"), "bin:doubler cdylib:scale");
        assert_eq!(pairs(&built["artifacts"], "target", "package"), "host:doubler host:doubler");
        let database = built["targets"][0]["compile_commands"].as_str();
        let lists_sources = |file| fs::read_to_string(file).unwrap().contains("scale.cpp");
        assert_eq!(database.map(lists_sources), (system != MAKE).then_some(true));

        let program = Path::new(built["artifacts"][0]["path"].as_str().unwrap());
        let changed = || program.metadata().unwrap().modified().unwrap();
        let first = changed();
        assert!(project.says("").ends_with("main.c multiplies by 2\n"));
        assert_eq!(changed(), first, "{system}");
        assert!(project.says(&format!("-- {}", project.factor(3))).ends_with("by 3\n"));
        assert!(project.says("").ends_with("by 2\n"), "{system} kept an argument");
        assert_eq!(files(&project.folder), before, "{system}");

        write(
            project.folder.join("main.c"),
            "int puts(const char *); int main(void) { puts(\"new\"); }",
        );
        assert_eq!(project.says(""), "new\n");
        write(project.folder.join("main.c"), "no C");
        project.run("build").exits(1).says("main.c:1").says("could not build for host");
    }
}

#[test]
#[ignore = "needs CMake, Meson, make and an OpenCL driver"]
fn smoke_starts_the_programs_and_runs_their_kernels() {
    for system in SYSTEMS {
        let project = Project::new(system);
        let runs = &project.run("smoke --json").success().json()["runs"];
        assert_eq!(pairs(&runs[0]["checks"], "name", "status"), "audit:pass start doubler:pass");
        project
            .settings("smoke.checks = [{ name = 'k', run = 'doubler --verify', opencl = true }]");
        let runs =
            &project.run("smoke --json --require driver --like mali-g710").success().json()["runs"];
        assert_eq!(runs[0]["evidence"]["twin"], "mali-g710");
    }
}

#[test]
#[ignore = "needs make"]
fn what_an_earlier_make_left_in_the_sources_is_never_taken() {
    let project = Project::new(MAKE);
    let mut make = Command::new("sh");
    make.args([
        "-c",
        r#"eval "$("$0" env)" && make CC="$CC" FACTOR=7"#,
        env!("CARGO_BIN_EXE_clforge"),
    ]);
    run(make.current_dir(&project.folder)).success();
    assert!(project.says("").ends_with("by 2\n"));
    write(project.folder.join("Makefile"), "all:\n");
    fs::remove_dir_all(project.scratch.path().join("builds")).unwrap();
    project.run("build").exits(1).says("the command did not make doubler");
}

#[test]
#[ignore = "needs Meson"]
fn a_wrap_is_unpacked_outside_the_sources() {
    let project = Project::new(MESON);
    let packages = project.folder.join("subprojects/packagefiles");
    write(packages.join("extra/meson.build"), "project('extra')");
    run(Command::new("tar")
        .args(["-cf", "extra.tar", "--remove-files", "extra"])
        .current_dir(packages))
    .success();
    write(
        project.folder.join("subprojects/extra.wrap"),
        "[wrap-file]\nsource_filename = extra.tar\n",
    );
    let manifest = fs::read_to_string(project.folder.join(MESON)).unwrap();
    write(project.folder.join(MESON), manifest + "subproject('extra')\n");
    let before = files(&project.folder);
    assert!(project.says("").ends_with("by 2\n"));
    assert_eq!(files(&project.folder), before);
}

#[test]
#[ignore = "needs CMake and qemu, and may provision a compiler"]
fn a_default_start_check_is_a_skip_where_there_is_no_loader() {
    let project = Project::new(CMAKE);
    let checks = |flag: &str| {
        let ran = project.run(&format!("smoke --json --target linux-arm64 {flag}")).success();
        pairs(&ran.json()["runs"][0]["checks"], "name", "status")
    };
    assert_eq!(checks(""), "audit:pass start doubler:skip");
    project.run("smoke --target linux-arm64 --require run").exits(1);
    assert_eq!(checks("--forwarder"), "audit:pass start doubler:pass");
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "fetches CMake, Meson, Ninja and pkg-config"]
    fn the_build_tools_are_fetched_if_they_are_missing() {
        for system in [CMAKE, MESON] {
            let project = Project::new(system);
            let path = project.scratch.path().join("path");
            fs::create_dir(&path).unwrap();
            let folders = std::env::var_os("PATH").unwrap();
            let programs =
                std::env::split_paths(&folders).flat_map(fs::read_dir).flatten().flatten();
            let is_hidden = |name: &str| {
                ["cmake", "ctest", "meson", "ninja", "pkg"].iter().any(|it| name.starts_with(it))
            };
            for program in programs.filter(|it| !is_hidden(&it.file_name().to_string_lossy())) {
                let _ = std::os::unix::fs::symlink(program.path(), path.join(program.file_name()));
            }
            run(project.clforge("test").env("PATH", path)).success();
        }
    }
}
