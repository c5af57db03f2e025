//! The answers recorded from KataGo and lc0, and the tolerances within which ours must agree.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use clforge_testkit::{data, run};
use flate2::read::GzDecoder;
use serde_json::Value;

/// Runs `eval` with `options` on every `stride`th recorded case of the network `model`, and gives
/// the documents that it printed. Panics unless each agrees within its precision's tolerances.
pub fn check(model: &Path, options: &[&str], stride: usize) -> Vec<Value> {
    let name = model.file_name().unwrap().to_str().unwrap();
    let recorded = if name.ends_with(".pb.gz") { "chess" } else { "go" };
    let file = File::open(data(&format!("reference/{recorded}.jsonl.gz"))).unwrap();
    let cases = (BufReader::new(GzDecoder::new(file)).lines())
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap())
        .filter(|case| case["net"] == name);

    let cache = tempfile::tempdir().unwrap();
    let (mut answers, mut failures) = (Vec::new(), Vec::new());
    for case in cases.step_by(stride) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clforge-engine"));
        command.env("CLFORGE_ENGINE_CACHE", cache.path());
        command.args(["eval", "--json", "--model"]).arg(model).args(options);
        if let Some(game) = case["game"].as_str() {
            command.arg("--sgf").arg(data(&format!("reference/games/{game}")));
            command.args(["--moves", &case["moves"].to_string()]);
            command.args(["--symmetry", &case["symmetry"].to_string()]);
        } else {
            command.args(["--fen", case["fen"].as_str().unwrap(), "--play"]);
            command.args(case["moves"].as_array().unwrap().iter().map(|m| m.as_str().unwrap()));
        }
        let answer = run(&mut command).success().json();
        let difference = disagreement(&answer, &case["expected"]);
        failures.extend(difference.map(|difference| format!("{command:?}: {difference}")));
        answers.push(answer);
    }
    assert!(!answers.is_empty(), "no case was recorded for {name}");
    assert!(
        failures.is_empty(),
        "{} of {}:\n{}",
        failures.len(),
        answers.len(),
        failures.join("\n")
    );
    answers
}

/// The first value of `expected` that `answer` misses, by the tolerances of its `precision`.
pub fn disagreement(answer: &Value, expected: &Value) -> Option<String> {
    let is_half = answer["precision"] == "fp16";
    expected.as_object().unwrap().iter().find_map(|(key, expected)| {
        let allowed = |expected| tolerance(key, expected, is_half);
        difference(&answer[key], expected, &allowed).map(|difference| format!("{key}{difference}"))
    })
}

fn difference(ours: &Value, theirs: &Value, allowed: &dyn Fn(f64) -> f64) -> Option<String> {
    let within = |index: &dyn ToString, ours, theirs| {
        difference(ours, theirs, allowed).map(|rest| format!("[{}]{rest}", index.to_string()))
    };
    match (ours, theirs) {
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            (0..ours.len()).find_map(|index| within(&index, &ours[index], &theirs[index]))
        }
        (Value::Object(moves), Value::Object(theirs)) if moves.len() == theirs.len() => {
            theirs.iter().find_map(|(name, theirs)| within(name, &ours[name], theirs))
        }
        _ => {
            let agree = match ours.as_f64().zip(theirs.as_f64()) {
                Some((ours, theirs)) => (ours - theirs).abs() <= allowed(theirs),
                None => ours == theirs,
            };
            (!agree).then(|| format!(" is {ours}, not {theirs}"))
        }
    }
}

fn tolerance(key: &str, expected: f64, is_half: bool) -> f64 {
    let (single, half) = match key {
        "whiteOwnership" => (0.002, 0.04),
        "whiteLead" | "whiteScoreSelfplay" => (0.05, 0.5),
        "whiteScoreSelfplaySq"
        | "varTimeLeft"
        | "shorttermWinlossError"
        | "shorttermScoreError" => (0.01 + 0.01 * expected.abs(), f64::INFINITY),
        _ => (0.001, 0.02),
    };
    if is_half { half } else { single }
}
