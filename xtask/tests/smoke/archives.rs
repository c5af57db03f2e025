//! `smoke --archive`, with no cargo in reach.

use std::fs;
use std::process::Command;

use clforge_testkit::run;

use crate::{Project, assert_detail, only_run, statuses};

/// Packs `app` and its libraries, but for those in `left_out`.
fn pack(settings: &str, left_out: &[&str]) -> Project {
    let project = Project::empty();
    project.app_with_libraries();
    project.write("app-1.0/clforge.toml", settings);
    fs::rename(project.path("out/libs"), project.path("app-1.0/lib")).unwrap();
    fs::rename(project.path("out"), project.path("app-1.0/bin")).unwrap();
    let mut tar = Command::new("tar");
    tar.args(left_out.iter().map(|name| format!("--exclude={name}")));
    run(tar
        .args(["-czf", "app.tar.gz", "--remove-files", "app-1.0"])
        .current_dir(project.path("")));
    project
}

const SETTINGS: &str = r#"schema = 1
targets = ["host"]
[smoke]
build = "false"
checks = [{ name = "answer", run = "app" }]
env = { LD_LIBRARY_PATH = "{folder}/lib" }"#;

#[test]
fn an_archive_is_checked_from_its_own_files() {
    let project = pack(SETTINGS, &[]);
    project.script("tools/cargo", "exit 1");
    let mut command =
        project.clforge(&["smoke", "--json", "--archive=app.tar.gz", "--require=run"]);
    let path = format!("{}:/usr/bin:/bin", project.path("tools").display());
    let run = only_run(&run(command.env("PATH", path)).success());
    assert_eq!(statuses(&run), "audit:pass answer:pass");
    assert_detail(&run, "answer", "42");
    assert_eq!(run["archive"], project.path("app.tar.gz").to_str().unwrap());
    project
        .run(&["smoke", "--archive=app.tar.gz", "--target=android"])
        .exits(1)
        .says("is for host");
    project.assert_tidy();
}

#[test]
fn no_search_path_is_added_that_a_user_would_lack() {
    let project = pack(&SETTINGS.replace("LD_LIBRARY_PATH", "OTHER"), &[]);
    let run = only_run(&project.run(&["smoke", "--json", "--archive=app.tar.gz"]).exits(1));
    assert_detail(&run, "answer", "libouter.so");
}

#[test]
fn a_library_that_was_left_out_fails() {
    let project = pack(SETTINGS, &["libinner.so"]);
    let run = only_run(&project.run(&["smoke", "--json", "--archive=app.tar.gz"]).exits(1));
    assert_detail(&run, "answer", "libinner.so");
}

#[test]
fn a_program_that_was_left_out_is_not_taken_from_the_machine() {
    let project = pack(&format!("{}\nprograms = ['true']", SETTINGS.replace("app", "true")), &[]);
    project.run(&["smoke", "--archive=app.tar.gz"]).exits(1).says("this build lacks it");
    project.run(&["smoke", "--archive=app.tar.gz", "-thost,macos"]).exits(2).says("--target macos");
}

#[test]
fn an_archive_for_another_machine_than_it_says_fails_its_audit() {
    let project = pack(&SETTINGS.replace("host", "macos-arm64"), &[]);
    let run = only_run(&project.run(&["smoke", "--json", "--archive=app.tar.gz"]).exits(1));
    assert_eq!(statuses(&run), "audit:fail answer:skip");
}

#[test]
fn its_settings_cannot_name_files_outside_it() {
    let project = pack(&format!("{SETTINGS}\nfiles = [\"../../*\"]"), &[]);
    project.run(&["smoke", "--archive=app.tar.gz"]).exits(1).says("leads out");
}
