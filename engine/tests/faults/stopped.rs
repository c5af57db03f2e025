//! A tuner that is stopped goes on where it was.

use std::io::{BufRead, BufReader};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use clforge_engine::internals::formats::embedded;
use clforge_engine::{Evaluator, Model, Options, Precision};
use clforge_testkit::run;
use serde_json::Value;

use crate::twin::{SHORT_SEARCH, Twin, crash_on_first_candidate};

/// The journal's whole lines.
fn journal(twin: &Twin) -> Vec<Value> {
    let file = fs::read_dir(twin.cache().join("journals")).ok().and_then(|mut files| files.next());
    let text = file.map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    let mut lines: Vec<Value> =
        text.unwrap_or_default().lines().filter_map(|line| line.parse().ok()).collect();
    lines.retain(|line| line["journal"].is_null());
    lines
}

fn is_start(line: &Value) -> bool {
    line["start"].is_object()
}

/// Stops tuners at random moments, from their start to their last check, until `kills` have died.
fn resumes_after(kills: u32) {
    let twin = Twin::new("mali-g72", "");
    twin.tune().success();
    let started = Instant::now();
    twin.tune().success();
    let whole = started.elapsed();
    let results = twin.cache().join("tuning-v1.json");
    fs::remove_file(&results).unwrap();

    let (mut random, mut killed, mut carried) = (fastrand::Rng::with_seed(50), 0, 0);
    while killed < kills {
        let before = journal(&twin);
        let mut tuner = twin.engine(&SHORT_SEARCH);
        let tuner = tuner.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped());
        let tuner = tuner.spawn().unwrap();
        thread::sleep(whole.mul_f64(random.f64() * 0.7));
        // A power cut, Ctrl-C, and the end of the first process alone.
        let how = random.choice(["KILL -- -", "INT -- -", "KILL "]).unwrap();
        run(Command::new("sh").args(["-c", &format!("kill -s {how}{}", tuner.id())]));
        let output = tuner.wait_with_output().unwrap();

        let after = journal(&twin);
        let trials = before.iter().filter(|line| is_start(line)).count();
        if output.status.signal().is_some() {
            killed += 1;
        } else {
            let document: Value = serde_json::from_slice(&output.stdout).unwrap();
            assert!(output.status.success() && document["resumed"] == trials, "{output:?}");
        }
        // It is cleared only once the results are stored.
        if after.is_empty() && results.exists() {
            twin.eval_on("tuned");
            fs::remove_file(&results).unwrap();
        } else {
            assert!(after.starts_with(&before), "work was lost: {before:?} became {after:?}");
            carried += trials;
        }
    }
    assert!(carried > 0, "no tuner lived long enough to leave work to another");
    let trials = journal(&twin).iter().filter(|line| is_start(line)).count();
    assert_eq!(twin.tune().success().json()["resumed"], trials);
    twin.eval_on("tuned");
}

#[test]
#[ignore = "needs PoCL"]
fn a_tuner_killed_at_random_moments_resumes() {
    resumes_after(8);
}

/// Set in a second process of the running test, which then only does what it names, through the
/// library: `tune` or `start`.
const APP: &str = "CLFORGE_TEST_APP";

fn act_as_app_if_asked() {
    if let Ok(job) = env::var(APP) {
        let mut options = Options::default();
        options.cache_dir = env::var_os("CLFORGE_ENGINE_CACHE").map(Into::into);
        let model = Model::from_bytes(embedded::NETWORK).unwrap();
        if job == "tune" {
            clforge_engine::tune(&model, &options, Some(Duration::ZERO), |_, _| true).unwrap();
        } else {
            options.precision = Some(Precision::Fp32);
            eprintln!("{:?}", Evaluator::new(&model, &options).unwrap().status().kernels);
        }
        process::exit(0);
    }
}

fn app(twin: &Twin) -> Command {
    let mut app = twin.program(env::current_exe().unwrap());
    app.args(["--exact", thread::current().name().unwrap(), "--ignored", "--nocapture"])
        .env(APP, "tune");
    app
}

#[test]
#[ignore = "needs PoCL"]
fn an_app_without_a_worker_does_not_crash_twice_on_one_candidate() {
    act_as_app_if_asked();
    let mut twin = crash_on_first_candidate("mali-g72");
    let mut app = app(&twin);
    let mut crashes = 0;
    while run(&mut app).code.inspect(|code| assert_eq!(*code, 0)).is_none() {
        crashes += 1;
        assert_eq!(journal(&twin).len(), crashes);
    }
    assert!(crashes > 0);
    assert_eq!(blocked(&twin), crashes);
    twin.precision = "fp16";
    twin.eval_on("tuned");
}

fn blocked(twin: &Twin) -> usize {
    let stored = fs::read_to_string(twin.cache().join("tuning-v1.json")).unwrap();
    stored.parse::<Value>().unwrap()["records"][0]["barred"].as_array().unwrap().len()
}

#[test]
#[ignore = "needs PoCL"]
fn an_app_that_is_killed_in_the_driver_blocks_nothing() {
    act_as_app_if_asked();
    let mut twin = Twin::new("mali-g72", "hang:build");
    for (job, signal) in [("start", "TERM"), ("start", "KILL"), ("tune", "TERM"), ("tune", "KILL")]
    {
        let mut child = app(&twin).env(APP, job).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(said.any(|line| line.unwrap().contains("injecting")));
        run(Command::new("sh").args(["-c", &format!("kill -s {signal} {}", child.id())]));
        child.wait().unwrap();
    }
    twin.faults.clear();
    run(app(&twin).env(APP, "start")).success().says("default fp32");
    run(&mut app(&twin)).success();
    assert_eq!(blocked(&twin), 0);
}

#[test]
#[ignore = "needs PoCL"]
fn an_apps_next_start_avoids_the_kernels_that_crashed_or_hung() {
    act_as_app_if_asked();
    for fault in ["crash:build", "abort:launch", "hang:build"] {
        let mut twin = Twin::new("mali-g72", fault);
        twin.deadline = if fault == "hang:build" { 5 } else { twin.deadline };
        run(app(&twin).env(APP, "start")).says("injecting");
        (twin.faults, twin.deadline) = (String::new(), 600);
        // A phone's CPU comes before its safe kernels.
        run(app(&twin).env(APP, "start")).success().says("None");
    }
}

#[test]
#[ignore = "needs PoCL"]
fn an_app_does_not_go_on_dying_where_the_driver_aborts_at_release() {
    act_as_app_if_asked();
    let twin = Twin::new("mali-g72", "abort:release");
    assert_eq!(run(&mut app(&twin)).says("injecting").code, None);
    run(&mut app(&twin)).success();
}

mod slow {
    #[test]
    #[ignore = "needs PoCL"]
    fn a_tuner_killed_at_50_random_moments_resumes_each_time() {
        super::resumes_after(50);
    }
}
