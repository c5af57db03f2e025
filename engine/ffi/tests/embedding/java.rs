//! The Java example, and the cases of `Cases.java`, on the host's JVM.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use clforge_testkit::{run, tool};

use crate::example::{assert_answers_as_katago, inputs};
use crate::{libraries, source};

fn java(class: &str) -> Command {
    static CLASSES: OnceLock<PathBuf> = OnceLock::new();
    let classes = CLASSES.get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("embedding-classes");
        let files = [
            "java/clforge/Engine.java",
            "java/clforge/Player.java",
            "java/clforge/Session.java",
            "examples/Evaluate.java",
            "tests/embedding/Cases.java",
            "tests/embedding/Playing.java",
        ];
        run(Command::new(tool("javac")).arg("-d").arg(&folder).args(files.map(source))).success();
        folder
    });
    let mut command = Command::new(tool("java"));
    // With this the JVM prints a warning at each misuse of JNI.
    command.args(["-Xcheck:jni", "-cp"]).arg(classes).env_remove("JAVA_TOOL_OPTIONS");
    command.arg(format!("-Djava.library.path={}", libraries().display()));
    command.arg(class).args(inputs());
    command
}

#[test]
#[ignore = "needs a JDK"]
fn the_example_answers_and_reports_a_failure() {
    let ran = run(java("Evaluate").args(["backend", "cpu"])).success();
    assert_answers_as_katago(&ran.says("backend cpu"));
    run(java("Evaluate").args(["threads", "many"])).exits(1).says("auto or a number from 1");
}

#[test]
#[ignore = "needs a JDK"]
fn positions_failures_and_threads() {
    let ran = run(&mut java("Cases")).success();
    assert_eq!([ran.stdout, ran.stderr], ["", ""]);
}

#[test]
#[ignore = "needs a JDK"]
fn streams_searches_sessions_and_forgotten_handles() {
    let ran = run(&mut java("Playing")).success();
    assert_eq!([ran.stdout, ran.stderr], ["", ""]);
}

#[test]
#[ignore = "needs a JDK and PoCL"]
fn tuning_reports_and_is_cancelled_by_false_or_by_an_exception() {
    let cache = tempfile::tempdir().unwrap();
    assert_eq!(run(java("Cases").arg(cache.path())).success().stderr, "");
    assert!(cache.path().read_dir().unwrap().count() > 0);
}
