use std::fs;
use std::path::Path;
use std::process::Command;

use clforge_testkit::{fake_program, run, workspace};
use serde_json::Value;

use crate::fixture::{Crate, METADATA, each, sums};

/// A script of `ci/`, which finds the programs in `fakes` first.
fn script(name: &str, fakes: &Path) -> Command {
    let mut command = Command::new(workspace().join("ci").join(name));
    command.env("PATH", format!("{}:{}", fakes.display(), std::env::var("PATH").unwrap()));
    command
}

#[test]
#[ignore = "needs jq"]
fn both_matrices_cover_every_target_once() {
    let fakes = tempfile::tempdir().unwrap();
    fake_program(fakes.path().join("cargo"), r#"shift; exec "$CLFORGE" "$@""#);
    let ran =
        run(script("matrix", fakes.path()).env("CLFORGE", env!("CARGO_BIN_EXE_clforge"))).success();
    let matrix = |name: &str| -> Value {
        serde_json::from_str(ran.stdout.lines().find_map(|it| it.strip_prefix(name)).unwrap())
            .unwrap()
    };
    let (smoke, dist) = (matrix("smoke="), matrix("dist="));
    let targets = run(crate::clforge().args(["targets", "--json"])).success().json();
    let mut names = each(&targets["targets"], "name");
    names.retain(|name| *name != "host");
    assert_eq!(each(&smoke, "target"), names);
    assert_eq!(each(&dist, "family"), ["android", "linux", "macos", "windows"]);
    assert_eq!(each(&dist, "targets").join(","), names.join(","));
}

#[test]
fn the_draft_gets_every_file_and_the_tag_stays_text() {
    let project = Crate::new("count", METADATA);
    project.dist(&[]).success();
    let fakes = project.folder.join("fakes");
    fake_program(fakes.join("gh"), r#"for word; do echo "${word##*/}"; done"#);
    let draft = || run(script("draft-release", &fakes).arg("v1 $(id)").arg(project.out()));
    let ran = draft().success();
    let mut words: Vec<_> = ran.stdout.split_once("--\nv1 $(id)\n").unwrap().1.lines().collect();
    assert_eq!(words.pop(), Some("evidence.tar.gz"));
    words.sort();
    assert_eq!(words, sums(&project.out()).keys().collect::<Vec<_>>());
    fs::write(project.out().join("manifest.json"), "damaged").unwrap();
    draft().exits(1).says("FAILED");
}
