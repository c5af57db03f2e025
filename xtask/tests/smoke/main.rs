//! The verbs `smoke`, `run`, `test` and `tune`, on small projects and on the engine.

#![cfg(target_os = "linux")]

mod apps;
mod archives;
mod compilers;
mod crates;
mod drivers;
mod embedding;
mod engine;
mod projects;
mod proofs;
mod remote;
mod run;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use clforge_testkit::{Ran, compile_c, fake_program, write};
use serde_json::Value;
use tempfile::TempDir;

/// A folder to work in, with a cache and a temporary folder of its own beside it.
struct Project {
    scratch: TempDir,
    program: PathBuf,
}

impl Project {
    fn empty() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        for name in ["it's a project", "tmp"] {
            fs::create_dir(scratch.path().join(name)).unwrap();
        }
        Self { scratch, program: env!("CARGO_BIN_EXE_clforge").into() }
    }

    /// One whose `clforge.toml` has `smoke` as that table.
    fn new(smoke: &str) -> Self {
        let project = Self::empty();
        project.write("clforge.toml", &format!("[smoke]\n{smoke}\n"));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("it's a project").join(name)
    }

    fn write(&self, name: &str, contents: &str) -> PathBuf {
        write(self.path(name), contents)
    }

    fn script(&self, name: &str, body: &str) -> PathBuf {
        fake_program(self.path(name), body)
    }

    /// `app`, which prints 42 from two libraries deep. It finds them only through a search path.
    fn app_with_libraries(&self) {
        let libraries = format!("-L{}", self.path("out/libs").display());
        let inner = "int half(void) { return 21; }";
        compile_c(self.path("out/libs/libinner.so"), inner, &["-shared"]);
        let outer = "int half(void); int whole(void) { return 2 * half(); }";
        compile_c(self.path("out/libs/libouter.so"), outer, &["-shared", &libraries, "-linner"]);
        let app = r#"int whole(void), printf(const char *, ...);
            int main(void) { printf("%d\n", whole()); }"#;
        let linked = format!("-Wl,-rpath-link,{}", &libraries[2..]);
        compile_c(self.path("out/app"), app, &[&libraries, &linked, "-louter"]);
    }

    fn clforge(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        self.surround(command.args(arguments));
        command
    }

    /// Takes signals as at a terminal, though the tests themselves may run under nohup.
    fn interruptible(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("env");
        self.surround(command.arg("--default-signal").arg(&self.program).args(arguments));
        command
    }

    fn surround(&self, command: &mut Command) {
        command.current_dir(self.path(""));
        command.env("CLFORGE_CACHE", self.scratch.path().join("cache"));
        command.env("TMPDIR", self.scratch.path().join("tmp"));
        command.env_remove("CLFORGE_DEVICE").env_remove("CARGO_TARGET_DIR");
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        clforge_testkit::run(&mut self.clforge(arguments))
    }

    #[track_caller]
    fn assert_tidy(&self) {
        assert_eq!(names_in(&self.scratch.path().join("tmp")), [""; 0]);
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let name = |entry: std::io::Result<fs::DirEntry>| entry.unwrap().file_name().into_string();
    fs::read_dir(folder).unwrap().map(name).map(Result::unwrap).collect()
}

/// The checks of a run, as `name:status name:status`.
fn statuses(run: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let pair = |check: &Value| text(&check["name"]) + ":" + &text(&check["status"]);
    run["checks"].as_array().unwrap().iter().map(pair).collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn check<'a>(run: &'a Value, name: &str) -> &'a Value {
    let found = run["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {run:#}"))
}

#[track_caller]
fn assert_detail(run: &Value, name: &str, text: &str) {
    assert!(check(run, name)["detail"].as_str().unwrap().contains(text), "no {text:?} in {run:#}");
}

/// A run's evidence, as `execution driver`.
fn evidence(run: &Value) -> String {
    ["execution", "driver"].map(|key| run["evidence"][key].as_str().unwrap()).join(" ")
}

/// The only run of a document.
#[track_caller]
fn only_run(ran: &Ran) -> Value {
    let document = ran.json();
    assert_eq!(document["runs"].as_array().map(Vec::len), Some(1), "{document:#}");
    document["runs"][0].clone()
}

#[track_caller]
fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "it never came about");
        std::thread::sleep(Duration::from_millis(20));
    }
}
