//! Tuning from the command line and from the library, and what becomes of its results.

use std::fs;
use std::time::Duration;

use clforge_engine::internals::formats::embedded;
use clforge_engine::{BackendKind, Error, Evaluator, Model, Options, import_tuning, tune};
use clforge_testkit::{run, write};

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
fn a_cache_that_cannot_be_written_is_only_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let cache = write(folder.path().join("a file"), "").join("cache");
    let tuned = run(&mut engine(&cache, TUNE)).success().says("not stored").json();
    assert!(tuned["file"].is_null() && tuned["kernels"] == "tuned fp32");
    run(&mut eval(&cache, OPENCL)).success();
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
            .kernels()
            .unwrap()
            .starts_with("tuned")
    );
}
