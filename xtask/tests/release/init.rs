use std::fs;
use std::process::Command;

use clforge_testkit::{provisioned, run};

use crate::fixture::{Crate, each};

#[test]
#[ignore = "needs the cross toolchains, qemu and actionlint"]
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
    let workflow = project.folder.join(".github/workflows/clforge.yml");
    run(Command::new(provisioned("actionlint/bin/actionlint")).arg(workflow)).success();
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
