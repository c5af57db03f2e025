use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::{Ran, run, write};

use crate::fixture::{Crate, METADATA, each, json, sums};

fn merge(out: &Path, parts: &[&Path], more: &[&str]) -> Ran {
    run(crate::clforge()
        .args(["dist", "--json", "--out"])
        .arg(out)
        .args(more)
        .arg("--merge")
        .args(parts))
}

/// A release in version 1 of its formats, whose archive is `contents`.
fn stored(folder: PathBuf, contents: &str) -> PathBuf {
    write(folder.join("old-1.0.0-macos.tar.gz"), contents);
    let sum = &sums(&folder)["old-1.0.0-macos.tar.gz"];
    write(
        folder.join("manifest.json"),
        include_str!("samples/manifest-v1.json").replace("SUM", sum),
    );
    write(folder.join("sbom.cdx.json"), include_str!("samples/sbom-v1.json"));
    write(folder.join("evidence/old-1.0.0-macos.json"), include_str!("samples/evidence-v1.json"));
    let lines = sums(&folder).into_iter().map(|(name, sum)| format!("{sum}  {name}\n"));
    write(folder.join("SHA256SUMS"), lines.collect::<String>());
    folder
}

#[test]
fn parts_join_with_their_records() {
    let project = Crate::new("count", METADATA);
    project.dist(&[]).success();
    let (old, out) = (stored(project.folder.join("old"), "a"), project.folder.join("joined"));
    merge(&out, &[&project.out()], &["--require", "run"]).success();
    assert_eq!(sums(&out), sums(&project.out()));

    let report = merge(&out, &[&old, &project.out(), &old], &[]).success().json();
    assert_eq!(each(&report["artifacts"], "target"), ["host", "host", "macos"]);
    run(Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(&out)).success();
    assert_eq!(
        json(out.join("manifest.json"))["artifacts"][2],
        json(old.join("manifest.json"))["artifacts"][0]
    );
    let evidence = "evidence/old-1.0.0-macos.json";
    assert_eq!(json(out.join(evidence)), json(old.join(evidence)));
    let components = &json(out.join("sbom.cdx.json"))["components"];
    assert_eq!(each(components, "name"), ["count", "helper", "old", "rust-std"]);
}

#[test]
fn one_machine_that_showed_enough_meets_require() {
    let folder = tempfile::tempdir().unwrap();
    let [built, tested] = ["built", "tested"].map(|name| stored(folder.path().join(name), "a"));
    let evidence = include_str!("samples/evidence-v1.json");
    let evidence = evidence.replace("static", "native").replace("\"none\"", "\"cpu\"");
    write(tested.join("evidence/old-1.0.0-macos.json"), evidence);
    let out = folder.path().join("out");
    let report = merge(&out, &[&built, &tested], &["--require", "driver"]).success().json();
    assert_eq!(each(&report["artifacts"][0]["evidence"], "driver"), ["none", "cpu"]);
    let refused = merge(&out, &[&built, &tested], &["--require", "gpu"]).exits(1);
    refused.says("the program did not run; no kernel is known to have run on a GPU");
}

#[test]
fn parts_that_are_damaged_or_disagree_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let [a, b] = ["a", "b"].map(|name| stored(folder.path().join(name), name));
    let out = folder.path().join("out");
    merge(&out, &[&a, &b], &[]).exits(1).says("holds another old-1.0.0-macos.tar.gz");
    merge(&out, &[&a], &["--require", "run"]).exits(1).says("the program did not run");
    merge(&out, &[folder.path()], &[]).exits(1).says("manifest.json");
    write(a.join("old-1.0.0-macos.tar.gz"), "damaged");
    merge(&out, &[&a], &[]).exits(1).says("does not match SHA256SUMS");
    let manifest = fs::read_to_string(b.join("manifest.json")).unwrap();
    write(b.join("manifest.json"), manifest.replace("\"old-", "\"../old-"));
    merge(&out, &[&b], &[]).exits(1).says("is not a file's name");
    write(b.join("manifest.json"), r#"{"schema": 2}"#);
    merge(&out, &[&b], &[]).exits(1).says("its schema is 2");
    assert!(!out.exists());
}
