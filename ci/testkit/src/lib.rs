//! Helpers that the workspace's tests share.
//!
//! A test that needs something installed is `#[ignore = "needs ..."]`, and panics when the thing
//! is missing: it never passes by doing nothing. `ci/test` picks tests by module name:
//!
//! | Module | Runs when |
//! |---|---|
//! | `slow` | `--full` is given |
//! | `with_data` | `CLFORGE_TEST_DATA` names the reference material |
//! | `with_android_root` | `CLFORGE_ANDROID_ROOT` names an Android system root |
//! | `with_bionic` | `CLFORGE_BIONIC` names a copy of bionic, for its headers |

mod conda;
mod layers;
pub mod server;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

pub use conda::channel as conda_channel;
pub use layers::upward_imports;

/// The root of the checkout.
pub fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

/// A file of the reference material.
pub fn data(relative: &str) -> PathBuf {
    under("CLFORGE_TEST_DATA", relative)
}

/// Something that a script in `ci/setup` unpacked.
pub fn provisioned(relative: &str) -> PathBuf {
    under("CLFORGE_TEST_TOOLS", relative)
}

/// The Android system root that the user supplied.
pub fn android_root() -> PathBuf {
    under("CLFORGE_ANDROID_ROOT", "")
}

fn under(variable: &str, relative: &str) -> PathBuf {
    let root =
        env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: see ci/test"));
    let path = workspace().join(root).join(relative);
    assert!(path.exists(), "{} is missing: see ci/test", path.display());
    path
}

/// A program on `PATH`.
pub fn tool(name: &str) -> PathBuf {
    which::which(name).unwrap_or_else(|_| panic!("{name} is not on PATH: ci/test installs it"))
}

/// Writes `contents` to `path`, with the folders that lead to it.
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
    let path = path.as_ref();
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
    path.to_owned()
}

/// Writes a shell script that stands in for a program.
pub fn fake_program(path: impl AsRef<Path>, body: &str) -> PathBuf {
    // A child copies it into place. Were this process to hold the file open for writing while
    // another test forks, running it would fail with ETXTBSY.
    let path = path.as_ref();
    let draft = write(path.with_added_extension("draft"), format!("#!/bin/sh\n{body}\n"));
    run(Command::new("install").args(["-m", "755"]).arg(&draft).arg(path)).success();
    fs::remove_file(draft).unwrap();
    path.to_owned()
}

/// Compiles C `source` to `output` with the host's compiler.
pub fn compile_c(output: impl AsRef<Path>, source: &str, flags: &[impl AsRef<OsStr>]) -> PathBuf {
    let output = output.as_ref();
    let file = write(output.with_added_extension("c"), source);
    run(Command::new(tool("cc")).arg(&file).arg("-o").arg(output).args(flags)).success();
    fs::remove_file(file).unwrap();
    output.to_owned()
}

/// What a program did. Its assertions print everything when they fail.
#[derive(Debug)]
pub struct Ran {
    pub command: String,
    /// `None` when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command` to its end.
pub fn run(command: &mut Command) -> Ran {
    let output = command
        .stdin(Stdio::null())
        .output()
        .unwrap_or_else(|error| panic!("{command:?}: {error}"));
    Ran {
        command: format!("{command:?}"),
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}

impl Ran {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == Some(code), "expected exit status {code}\n{}", self.transcript());
        self
    }

    /// Asserts that either stream contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let found = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(found, "expected {text:?}\n{}", self.transcript());
        self
    }

    /// The one JSON document on standard output.
    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        match serde_json::from_str(&self.stdout) {
            Ok(document) => document,
            Err(error) => panic!("not one JSON document: {error}\n{}", self.transcript()),
        }
    }

    fn transcript(&self) -> String {
        let Self { command, code, stdout, stderr } = self;
        format!("{command}\nexit status {code:?}\n--- stdout\n{stdout}\n--- stderr\n{stderr}")
    }
}
