//! Asking a live KataGo, and comparing answers within the project's fp32 tolerances.

use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::{provisioned, run, write};
use serde_json::{Map, Value, json};

const CONFIG: &str = "\
logAllGTPCommunication = false
logSearchInfo = false
logToStderr = false
rules = tromp-taylor
maxVisits = 1
numSearchThreads = 1
numEigenThreadsPerModel = 1
nnCacheSizePowerOfTwo = 4
nnMutexPoolSizePowerOfTwo = 4
policyOptimism = 0
rootPolicyOptimism = 0
";

/// The KataGo that `ci/setup/katago` installs.
pub fn installed() -> PathBuf {
    provisioned("katago/bin/katago")
}

/// What `kata-raw-nn` says of the end of each game, in the shape of `eval --json`.
pub fn ask(katago: &Path, model: &Path, games: &[&str]) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    let mut script = String::new();
    for (index, game) in games.iter().enumerate() {
        write(folder.path().join(format!("{index}.sgf")), game);
        script += &format!("loadsgf {index}.sgf\nkata-raw-nn 0\n");
    }
    write(folder.path().join("script"), script);
    write(folder.path().join("gtp.cfg"), CONFIG);
    let mut command = Command::new("sh");
    command.args(["-c", r#"exec "$0" gtp -config gtp.cfg -model "$1" <script"#]);
    let ran = run(command.arg(katago).arg(model).current_dir(&folder)).success();
    let answers: Vec<_> = ran.stdout.split("= symmetry 0").skip(1).map(parse).collect();
    assert!(answers.len() == games.len() && !ran.stdout.contains('?'), "{}", ran.stdout);
    answers
}

fn parse(reply: &str) -> Value {
    let mut fields: Vec<(&str, Vec<Value>)> = Vec::new();
    for word in reply.split_whitespace().take_while(|&word| word != "=") {
        match word.parse::<f64>() {
            Ok(number) => fields.last_mut().unwrap().1.push(json!(number)),
            Err(_) => fields.push((word, Vec::new())),
        }
    }
    let field = |(key, mut values): (&str, Vec<Value>)| {
        (key.to_owned(), if values.len() == 1 { values.remove(0) } else { values.into() })
    };
    fields.into_iter().map(field).collect::<Map<_, _>>().into()
}

/// The first value of `expected` that `actual` misses.
pub fn disagreement(actual: &Value, expected: &Value) -> Option<String> {
    let list = |value: &Value| value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
    for (key, expected) in expected.as_object().unwrap() {
        let (actual, expected) = (list(&actual[key]), list(expected));
        if actual.len() != expected.len() {
            return Some(format!("{key}: {} values, not {}", actual.len(), expected.len()));
        }
        for (index, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
            let agree = match (actual.as_f64(), expected.as_f64()) {
                (Some(actual), Some(expected)) => {
                    (actual - expected).abs() <= tolerance(key, expected)
                }
                _ => actual == expected,
            };
            if !agree {
                return Some(format!("{key}[{index}]: {actual}, not {expected}"));
            }
        }
    }
    None
}

fn tolerance(key: &str, expected: f64) -> f64 {
    match key {
        "whiteOwnership" => 0.002,
        "whiteLead" | "whiteScoreSelfplay" => 0.05,
        "whiteScoreSelfplaySq" | "varTimeLeft" => 0.01 + 0.01 * expected.abs(),
        _ if key.starts_with("shortterm") => 0.01 + 0.01 * expected.abs(),
        _ => 0.001,
    }
}
