//! The repository's own verbs, and the toolkit's as they run through the same program.

#![cfg(target_os = "linux")]

mod bench;
mod bindings;
mod compilers;

use std::process::Command;

use clforge_testkit::{run, write};

fn tasks() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clforge-tasks"));
    command.env_remove("LD_LIBRARY_PATH");
    command
}

#[test]
fn the_toolkit_builds_through_wrappers_that_are_copies_of_this_program() {
    let project = tempfile::tempdir().unwrap();
    write(project.path().join("Cargo.toml"), "[package]\nname = 'bench'\nedition = '2024'\n");
    write(project.path().join("src/main.rs"), "fn main() { print!(\"built\") }");
    let mut build = tasks();
    build.current_dir(&project).env("CLFORGE_CACHE", project.path().join("cache"));
    let report =
        run(build.env_remove("CARGO_TARGET_DIR").args(["build", "--json"])).success().json();
    let program = report["artifacts"][0]["path"].as_str().unwrap();
    assert_eq!(run(&mut Command::new(program)).success().stdout, "built");
}
