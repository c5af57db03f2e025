//! `devices` and `selftest`, and the choice of a backend.

use clforge_testkit::run;
use serde_json::{Value, json};

use crate::{engine, eval, without_a_driver};

fn statuses(document: &Value) -> Vec<&str> {
    let checks = document["checks"].as_array().unwrap();
    checks.iter().map(|check| check["status"].as_str().unwrap()).collect()
}

#[test]
fn with_no_driver_the_cpu_computes_and_the_other_checks_are_skipped() {
    let cache = tempfile::tempdir().unwrap();
    let verb = |args| run(&mut without_a_driver(engine(cache.path(), args)));
    assert_eq!(
        verb(&["devices", "--json"]).success().says("no-such-driver").json()["devices"],
        json!([])
    );
    let checked = verb(&["selftest", "--json"]).success().json();
    assert_eq!(statuses(&checked), [&["pass"; 3][..], &["skip"; 6]].concat());
    assert!(checked["driver"].is_null());
    verb(&["selftest", "--skip-status", "77"]).exits(77);
    verb(&["tune"]).exits(1).says("no OpenCL driver");

    let ran = run(&mut without_a_driver(eval(cache.path(), &[]))).success();
    let answer = ran.says("note: using the CPU backend: no OpenCL driver").json();
    assert_eq!(answer["backend"], "cpu");
    assert!(answer["fallback"].as_str().unwrap().contains("no OpenCL driver"));
    run(&mut without_a_driver(eval(cache.path(), &["--backend", "opencl"]))).exits(1);
}

#[test]
fn an_export_that_cannot_be_written_is_refused_before_the_search() {
    let cache = tempfile::tempdir().unwrap();
    for (file, cause) in [("absent/t.json", "its folder does not exist"), (".", "it is a folder")] {
        let mut tune = without_a_driver(engine(cache.path(), &["tune", "--export", file]));
        run(tune.current_dir(cache.path())).exits(1).says(&format!("cannot write {file}: {cause}"));
    }
}

#[test]
fn a_flag_that_cannot_take_effect_is_refused_and_a_variable_is_not() {
    let cache = tempfile::tempdir().unwrap();
    for line in [
        "bench --model=net --backend=cpu --device=0",
        "bench --model=net --backend=cpu --precision=fp16",
        "bench --model=net --backend=cpu --cache-dir=cache",
        "eval --model=net --fen=startpos --backend=cpu --cache-dir=cache",
        "tune --import=file --device=0",
        "tune --import=file --precision=fp16",
        "selftest cpu --digest=1f",
        "selftest cpu known-answer --model=net",
        "selftest model-load --device=gpu",
        "selftest opencl-load --precision=fp16",
    ] {
        let words: Vec<_> = line.split(' ').collect();
        let (flag, _) = words[words.len() - 1].split_once('=').unwrap();
        run(&mut engine(cache.path(), &words)).exits(2).says(&format!("{flag} has no effect"));
    }
    run(eval(cache.path(), &["--backend=cpu"]).env("CLFORGE_DEVICE", "0")).success();
}

#[test]
fn a_digest_that_differs_fails_the_model_load() {
    let cache = tempfile::tempdir().unwrap();
    let ran =
        run(&mut engine(cache.path(), &["selftest", "model-load", "--digest", "1f", "--json"]));
    assert_eq!(statuses(&ran.exits(1).says("not 000000000000001f").json()), ["fail"]);
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn every_check_passes_on_a_healthy_driver_and_replay_needs_tuning() {
    let cache = tempfile::tempdir().unwrap();
    run(&mut engine(cache.path(), &["selftest", "replay"])).exits(1).says("tune first");
    let checked = run(&mut engine(cache.path(), &["selftest", "--json"])).success().json();
    assert_eq!(statuses(&checked), ["pass"; 9]);
    assert!(checked["driver"].is_string());
    let mut no_launch = engine(cache.path(), &["selftest", "cpu", "opencl-load", "kernel-build"]);
    assert!(run(no_launch.arg("--json")).success().json()["driver"].is_null());
    run(&mut engine(cache.path(), &["selftest", "replay"])).success().says("tuned");
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn a_listed_device_can_be_named_and_another_cannot() {
    let cache = tempfile::tempdir().unwrap();
    let listed = run(&mut engine(cache.path(), &["devices", "--json"])).success().json();
    assert_eq!(listed["devices"][0]["index"], 0);
    let answer = run(&mut eval(cache.path(), &["--device", "0"])).success().json();
    assert!(
        answer["device"].as_str().unwrap().contains(listed["devices"][0]["name"].as_str().unwrap())
    );
    run(&mut engine(cache.path(), &["selftest", "opencl-load", "--device", "99"]))
        .exits(1)
        .says("choose from");
    run(&mut eval(cache.path(), &["--device", "no such card"])).exits(1).says("choose from");
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs an OpenCL driver"]
    fn memory_stays_flat_over_100_000_evaluations() {
        let cache = tempfile::tempdir().unwrap();
        let model = concat!(env!("CARGO_MANIFEST_DIR"), "/src/formats/embedded/network.bin");
        let mut bench =
            engine(cache.path(), &["bench", "--json", "--backend", "opencl", "--model", model]);
        bench.args(["--size", "3", "--batch", "16", "--evaluations", "100000"]);
        let measured = run(&mut bench).success().json();
        let bytes = |key: &str| measured[key].as_u64().unwrap();
        assert!(
            bytes("resident_bytes_after") < bytes("resident_bytes_before") + (4 << 20),
            "{measured}"
        );
    }
}
