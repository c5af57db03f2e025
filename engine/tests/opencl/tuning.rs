//! Tuning from the command line and from the library, and what becomes of its results.

use std::fs;
use std::time::Duration;

use clforge_engine::internals::backend::opencl::{GemmTask, Tile};
use clforge_engine::internals::formats::embedded;
use clforge_engine::{BackendKind, Error, Evaluator, Model, Options, import_tuning, tune};
use clforge_testkit::{run, write};
use clforge_tune::Store;
use serde_json::{Value, json};

use crate::{engine, eval, without_a_driver};

const OPENCL: &[&str] = &["--backend", "opencl", "--precision", "fp32"];
/// With no time, it tries one candidate.
const TUNE: &[&str] = &["tune", "--json", "--seconds", "0", "--batch", "1", "--precision", "fp32"];

#[test]
#[ignore = "needs an OpenCL driver"]
fn an_exported_file_is_imported_without_a_driver_and_then_used() {
    let folder = tempfile::tempdir().unwrap();
    let [here, there, file] = ["here", "there", "file"].map(|name| folder.path().join(name));
    let tuned = run(engine(&here, TUNE).arg("--export").arg(&file)).success().json();
    assert_eq!(tuned["kernels"], "tuned fp32");

    assert_eq!(run(&mut eval(&there, OPENCL)).success().json()["kernels"], "default fp32");
    run(without_a_driver(engine(&there, &["tune", "--import"])).arg(&file)).success();
    assert_eq!(run(&mut eval(&there, OPENCL)).success().json()["kernels"], "tuned fp32");
    assert_eq!(
        run(eval(&there, OPENCL).arg("--untuned")).success().json()["kernels"],
        "default fp32"
    );

    fs::write(tuned["file"].as_str().unwrap(), "{").unwrap();
    let answer = run(&mut eval(&here, OPENCL)).success().says("set aside").json();
    assert_eq!(answer["kernels"], "default fp32");
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn results_that_are_stored_nowhere_are_a_failure() {
    let folder = tempfile::tempdir().unwrap();
    let cache = write(folder.path().join("a file"), "").join("cache");
    let tuned = run(&mut engine(&cache, TUNE)).exits(1).says("not stored").json();
    assert!(tuned["file"].is_null() && tuned["kernels"] == "tuned fp32");
    run(&mut eval(&cache, OPENCL)).success();
    run(&mut engine(&cache, &["selftest", "tuning"])).exits(1).says("not stored");
    let file = folder.path().join("tuning.json");
    run(engine(&cache, TUNE).arg("--export").arg(&file)).success().says("the cache lacks");
    assert!(fs::read_to_string(file).unwrap().contains("19x19 board"));
}

#[test]
#[cfg(unix)]
fn an_export_never_overwrites_the_model_or_the_cache() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    let inputs = [write(at("nets/model"), "kept"), write(at("tuning-v1.json"), "kept")];
    std::os::unix::fs::symlink(&inputs[0], at("soft")).unwrap();
    fs::hard_link(&inputs[0], at("hard")).unwrap();
    for name in ["./nets/../nets/model", "soft", "hard", "tuning-v1.json"] {
        let mut tune = engine(folder.path(), &["tune", "--model=nets/model", "--export", name]);
        run(tune.current_dir(&folder)).exits(2).says("--export would overwrite");
    }
    assert!(inputs.iter().all(|input| fs::read(input).unwrap() == b"kept"));
}

#[test]
fn a_file_of_release_0_1_opens_whole() {
    let file = include_str!("samples/tuning-0.1.0.json");
    let folder = tempfile::tempdir().unwrap();
    let mut store = Store::new(folder.path());
    let keys = store.import(file.as_bytes()).unwrap();
    let record = store.own(&keys[0]);
    assert_eq!(Store::export(&record), file.replace("\r\n", "\n"));
    assert!(!record.fastest.is_empty());
    for (task, fastest) in &record.fastest {
        assert!(GemmTask::parse(task).is_some() && Tile::from_config(&fastest.config).is_some());
    }
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn another_releases_results_are_checked_once_and_those_that_do_not_fit_are_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    run(engine(&at("first"), TUNE).arg("--export").arg(at("file"))).success();
    let mut file: Value = fs::read_to_string(at("file")).unwrap().parse().unwrap();
    file["records"][0]["kernels"] = json!("0123456789abcdef");
    let fastest = &mut file["records"][0]["winners"];
    let task = fastest.as_object().unwrap().keys().next().unwrap().replace("batch 1", "batch 2");
    for task in [&task, "a task of another kind"] {
        fastest[task] = json!({"config": {"GM": 999, "NEW": 1}, "seconds": 1e-9});
    }
    write(at("file"), file.to_string());
    run(engine(&at("imported"), &["tune", "--import"]).arg(at("file"))).success();
    write(at("inherited/tuning-v1.json"), file.to_string());
    for cache in ["imported", "inherited"].map(at) {
        let first = run(&mut eval(&cache, OPENCL)).success().says("by another release still give");
        let second = run(&mut eval(&cache, OPENCL)).success();
        assert!(first.json()["kernels"] == "tuned fp32" && !second.stderr.contains("another"));
        assert_eq!(second.json()["kernels"], "tuned fp32");
    }
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn once_its_time_is_up_it_stores_what_it_has_and_does_no_more() {
    let cache = tempfile::tempdir().unwrap();
    let tuned =
        run(&mut engine(cache.path(), &["tune", "--json", "--seconds=1e-6"])).success().json();
    let measured = tuned["tasks"].as_array().unwrap().iter().map(|task| task["measured"].as_u64());
    assert_eq!(measured.sum::<Option<u64>>(), Some(1));
    assert!(tuned["checked"] == false && tuned["file"].is_string(), "{tuned}");
}

#[test]
fn what_is_not_a_tuning_file_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    let file = write(folder.path().join("page.html"), "<html>");
    let ran = run(engine(folder.path(), &["tune", "--import"]).arg(file));
    ran.exits(1).says("page.html: not a tuning file");
    assert!(
        import_tuning(b"{}", &Options::default()).unwrap_err().to_string().contains("cache folder")
    );
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn the_library_reports_progress_cancels_and_resumes() {
    let folder = tempfile::tempdir().unwrap();
    let model = Model::from_bytes(embedded::NETWORK).unwrap();
    let caching_in = |name: &str| {
        let mut options = Options::default();
        (options.backend, options.cache_dir) =
            (Some(BackendKind::OpenCl), Some(folder.path().join(name)));
        options
    };
    let mut steps = Vec::new();
    let cancelled =
        tune(&model, &caching_in("here"), Some(Duration::from_secs(3600)), |done, step| {
            steps.push((done, step.to_owned()));
            steps.len() < 2
        });
    assert_eq!(cancelled, Err(Error::Cancelled));
    assert!(steps[0].0 < steps[1].0 && steps[0].1.contains("19x19 board"), "{steps:?}");

    let mut fractions = Vec::new();
    let file = tune(&model, &caching_in("here"), Some(Duration::ZERO), |done, _| {
        fractions.push(done);
        true
    });
    assert!(fractions[0] > steps[0].0 && fractions.ends_with(&[1.0]), "{fractions:?}");
    import_tuning(&fs::read(file.unwrap()).unwrap(), &caching_in("there")).unwrap();
    assert!(
        Evaluator::new(&model, &caching_in("there"))
            .unwrap()
            .status()
            .kernels
            .unwrap()
            .starts_with("tuned")
    );
}
