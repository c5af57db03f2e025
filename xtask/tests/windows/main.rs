//! Building for Windows, and running under wine. All of it is slow: MinGW's runtime takes minutes
//! to compile. `audit` and `doctor` have quick tests of their own.
#![cfg(target_os = "linux")]

#[path = "../../../engine/tests/common/cases.rs"]
mod cases;

mod slow {
    mod programs;
    mod projects;
}

use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::run;

/// `clforge` in `folder`, with the words of `line`.
fn clforge(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clforge"));
    command.args(line.split_whitespace()).current_dir(folder).env_remove("CLFORGE_DEVICE");
    command.env_remove("CARGO_TARGET_DIR").env("OCL_ICD_VENDORS", "libpocl.so.2");
    command
}

/// The artifact `name` of a `build --json`.
fn built(build: &mut Command, name: &str) -> PathBuf {
    let report = run(build).success().json();
    let paths = report["artifacts"].as_array().unwrap().iter();
    let mut paths = paths.map(|it| PathBuf::from(it["path"].as_str().unwrap()));
    paths.find(|it| it.ends_with(name)).unwrap_or_else(|| panic!("no {name}: {report}"))
}

/// What runs `program` under wine.
fn wine(program: &Path) -> Command {
    let mut command = clforge(program.parent().unwrap(), "run --on wine --");
    command.arg(program);
    command
}
