//! The answers recorded from KataGo and lc0.

#[path = "compare.rs"]
pub mod compare;

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Command;

use clforge_testkit::{data, run};
use flate2::read::GzDecoder;
use serde_json::Value;

/// The cases of the network `model`. There is at least one.
pub fn recorded(model: &Path) -> Vec<Value> {
    let name = model.file_name().unwrap().to_str().unwrap();
    let game = if name.ends_with(".pb.gz") { "chess" } else { "go" };
    let file = File::open(data(&format!("reference/{game}.jsonl.gz"))).unwrap();
    let cases: Vec<_> = (BufReader::new(GzDecoder::new(file)).lines())
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap())
        .filter(|case| case["net"] == name)
        .collect();
    assert!(!cases.is_empty(), "no case was recorded for {name}");
    cases
}

/// Runs `engine`'s `eval` with `options` on every `stride`th recorded case of the network `model`,
/// and gives the documents that it printed. Panics unless each agrees within its tolerances.
pub fn check(
    engine: &dyn Fn() -> Command,
    model: &Path,
    options: &[&str],
    stride: usize,
) -> Vec<Value> {
    let cache = tempfile::tempdir().unwrap();
    let (mut answers, mut failures) = (Vec::new(), Vec::new());
    for case in recorded(model).into_iter().step_by(stride) {
        let mut command = engine();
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
        let difference = compare::disagreement(&answer, &case["expected"]);
        failures.extend(difference.map(|difference| format!("{command:?}: {difference}")));
        answers.push(answer);
    }
    assert!(
        failures.is_empty(),
        "{} of {}:\n{}",
        failures.len(),
        answers.len(),
        failures.join("\n")
    );
    answers
}
