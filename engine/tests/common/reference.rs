//! The answers recorded from KataGo and lc0, against the engine that cargo built for the tests.

#[path = "cases.rs"]
pub mod cases;

use std::path::Path;
use std::process::Command;

use serde_json::Value;

/// See [`cases::check`].
pub fn check(model: &Path, options: &[&str], stride: usize) -> Vec<Value> {
    cases::check(&|| Command::new(env!("CARGO_BIN_EXE_clforge-engine")), model, options, stride)
}
