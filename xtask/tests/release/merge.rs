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

const OLD: &str = "old-1.0.0-host.tar.gz";
const EVIDENCE: &str = "evidence/tiny-1.0.0-host.json";
const CHECK: &str = "smoke.checks = [{ name = 'kernel', run = 'tiny' }]";
const ON_A_GPU: &str = r#"fn main() {
    if std::env::var("GPU").is_ok() { println!("{{\"driver\":\"gpu\",\"device\":\"G\"}}") }
}"#;

/// What clforge 0.1.0 released with `--require gpu --on ssh:alice@gpu-box.invalid`.
fn stored() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/release/samples/release-1")
}

fn copy(from: &Path, to: PathBuf) -> PathBuf {
    run(Command::new("cp").arg("-R").arg(from).arg(&to)).success();
    to
}

fn edit(file: PathBuf, old: &str, new: &str) {
    write(&file, fs::read_to_string(&file).unwrap().replace(old, new));
}

/// Makes the sums of `folder` agree with what it now holds.
fn sum_again(folder: &Path) {
    let files = sums(folder).into_iter().filter(|(name, _)| name != "SHA256SUMS");
    let lines: String = files.map(|(name, sum)| format!("{sum}  {name}\n")).collect();
    write(folder.join("SHA256SUMS"), lines);
}

#[test]
fn a_release_of_version_1_merges_whole_and_meets_no_requirement() {
    let folder = tempfile::tempdir().unwrap();
    let [out, again] = ["out", "again"].map(|name| folder.path().join(name));
    let table =
        run(crate::clforge().args(["dist", "--out"]).arg(&out).arg("--merge").arg(stored()));
    table.success().says("rustc 1.95.0, native tools");
    assert_eq!(sums(&out)[OLD], sums(&stored())[OLD]);
    assert_eq!(sums(&out).len(), sums(&stored()).len());
    let both = |name: &str| [&out, &stored()].map(|release| json(release.join(name)));
    for (name, key) in [("manifest.json", "artifacts"), ("sbom.cdx.json", "components")] {
        let [new, old] = both(name);
        assert_eq!(new[key], old[key]);
    }
    let [new, old] = both("evidence/old-1.0.0-host.json").map(|it| it["runs"][0].clone());
    assert_eq!(new["evidence"], old["evidence"]);
    for key in ["name", "status"] {
        assert_eq!(each(&new["checks"], key), each(&old["checks"], key));
    }
    assert!(old.to_string().contains("alice") && !new.to_string().contains("alice"));
    for part in [&stored(), &out] {
        merge(&again, &[part], &["--require", "run"])
            .exits(1)
            .says("did not record what it tested");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_archive_of_version_1_is_checked() {
    let mut smoke = crate::clforge();
    run(smoke.args(["smoke", "--require", "run", "--archive"]).arg(stored().join(OLD))).success();
}

#[test]
fn parts_join_with_their_records() {
    let project = Crate::new("count", METADATA);
    project.dist(&[]).success();
    let out = project.folder.join("joined");
    merge(&out, &[&project.out()], &["--require", "run"]).success();
    assert_eq!(sums(&out), sums(&project.out()));

    let parts = [&*stored(), &project.out(), &stored()];
    let report = merge(&out, &parts, &["--require", "run", "--except", "old"]).success().json();
    assert_eq!(each(&report["artifacts"], "kind"), ["debug", "archive", "debug", "archive"]);
    assert_eq!(report["artifacts"][3]["evidence"].as_array().unwrap().len(), 1);
    for folder in [&out, &out.join("evidence")] {
        run(Command::new("sha256sum").args(["-c", "SHA256SUMS"]).current_dir(folder)).success();
    }
    let components = &json(out.join("sbom.cdx.json"))["components"];
    assert_eq!(each(components, "name")[..3], ["count", "helper", "old"]);
}

#[test]
fn only_unchanged_evidence_of_this_very_archive_meets_a_requirement() {
    let project = Crate::tiny("1.0.0", CHECK);
    let at = |name: &str| project.folder.join(name);
    let gpu = |parts: &[&Path]| merge(&at("joined"), parts, &["--require", "gpu"]);
    project.write("src/main.rs", ON_A_GPU);
    run(project.clforge().args(["dist", "--out", "tested"]).env("GPU", "1")).success();
    run(project.clforge().args(["dist", "--out", "built"]).env_remove("GPU")).success();
    gpu(&[&at("built")]).exits(1).says("no kernel ran");
    let report = gpu(&[&at("built"), &at("tested")]).success().json();
    assert_eq!(each(&report["artifacts"][1]["evidence"], "driver"), ["none", "gpu"]);

    edit(at("built").join(EVIDENCE), r#""none""#, r#""gpu""#);
    gpu(&[&at("built")]).exits(1).says("does not match SHA256SUMS");
    let failed = copy(&at("tested"), at("failed"));
    edit(failed.join(EVIDENCE), r#""pass""#, r#""fail""#);
    sum_again(&failed.join("evidence"));
    gpu(&[&failed]).exits(1).says("it failed");

    project.write("src/main.rs", "fn main() {}");
    project.dist(&[]).success();
    merge(&at("joined"), &[&at("tested"), &project.out()], &[]).exits(1).says("holds another");
    copy(&at("tested/evidence"), project.out());
    gpu(&[&project.out()]).exits(1).says("about another build");
    fs::remove_file(at("tested/evidence/SHA256SUMS")).unwrap();
    gpu(&[&at("tested")]).exits(1).says("evidence/SHA256SUMS");
}

#[test]
fn parts_of_two_commits_are_refused() {
    let project = Crate::tiny("1.0.0", "");
    let git =
        |words: &str| run(Command::new("git").current_dir(&project.folder).args(words.split(' ')));
    git("init").success();
    for name in ["a", "b"] {
        git(&format!("-c user.name=x -c user.email=x commit --allow-empty -m {name}")).success();
        run(project.clforge().args(["dist", "--out", name])).success();
    }
    let [a, b] = ["a", "b"].map(|name| project.folder.join(name));
    merge(&project.out(), &[&a, &b], &[]).exits(1).says(git("rev-parse HEAD").stdout.trim());
}

#[test]
fn parts_that_are_damaged_or_would_be_replaced_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let [a, b] = ["a", "b"].map(|name| copy(&stored(), folder.path().join(name)));
    for out in [a.join("../a"), a.join("joined")] {
        merge(&out, &[&b, &a], &[]).exits(2).says("--out would change the input");
    }
    let out = folder.path().join("out");
    merge(&out, &[&a.join("evidence")], &[]).exits(1).says("manifest.json");
    write(a.join(OLD), "damaged");
    merge(&out, &[&a], &[]).exits(1).says("does not match SHA256SUMS");
    sum_again(&a);
    merge(&out, &[&a], &[]).exits(1).says("not the file that its manifest describes");
    edit(b.join("manifest.json"), "\"old-", "\"../old-");
    merge(&out, &[&b], &[]).exits(1).says("is not a file's name");
    write(b.join("manifest.json"), r#"{"schema": 2}"#);
    merge(&out, &[&b], &[]).exits(1).says("its schema is 2");
    assert!(!out.exists());
}
