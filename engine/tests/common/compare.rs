//! The tolerances within which an answer must agree with KataGo's or lc0's.

use serde_json::Value;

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
