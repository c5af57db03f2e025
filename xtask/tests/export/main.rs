//! `clforge env`, as shells, CMake and Meson read it.
#![cfg(target_os = "linux")]

mod cmake;
mod managers;
mod meson;
mod rocm;
mod shell;

use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::{Ran, run};
use serde_json::Value;

fn clforge(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clforge"));
    command.args(arguments.split_whitespace()).current_dir("/");
    command
}

fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/export/project")
}

fn scratch() -> tempfile::TempDir {
    tempfile::Builder::new().prefix("a b").tempdir().unwrap()
}

/// Writes what `clforge env` gives for `arguments` to `file`.
fn export(arguments: &str, file: &Path) -> Ran {
    run(clforge(&format!("env {arguments} --out")).arg(file)).success()
}

/// Audits `path`, and gives what it says of each binary. Its only findings may be `allowed`.
#[track_caller]
fn audited(path: &Path, arguments: &str, allowed: &[&str]) -> Vec<Value> {
    let document = run(clforge(&format!("audit --json {arguments}")).arg(path)).success().json();
    let is_allowed = |finding: &Value| allowed.iter().any(|id| finding["id"] == *id);
    assert!(document["findings"].as_array().unwrap().iter().all(is_allowed), "{document:#}");
    document["binaries"].as_array().unwrap().clone()
}

fn needs_opencl(binary: &Value) -> bool {
    binary["needed"].to_string().contains("OpenCL")
}

#[test]
fn several_targets_are_wrong_usage() {
    run(&mut clforge("env --target macos")).exits(2).says("macos-arm64, macos-x86_64");
    run(&mut clforge("env --target android --format meson")).exits(2);
    let ran = run(&mut clforge("env --target android --format json")).exits(2);
    assert!(ran.json()["error"].as_str().unwrap().contains("one target"));
}
