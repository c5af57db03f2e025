//! The C example, and the cases of `api.c`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::{Ran, run, tool, write};
use tempfile::TempDir;

use crate::example::{assert_answers_as_katago, inputs};
use crate::{libraries, source};

enum Linkage {
    Shared,
    Static,
}

struct Program {
    file: PathBuf,
    folder: TempDir,
}

impl Program {
    fn compile(code: &Path, linkage: Linkage) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("program");
        let mut cc = Command::new(tool("cc"));
        cc.args(["-std=c11", "-g", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I"]);
        cc.arg(source("include")).arg(code).arg("-o").arg(&file);
        match linkage {
            Linkage::Shared => cc.arg(libraries().join("libclfengine.so")),
            Linkage::Static => cc.arg(libraries().join("libclfengine.a")).arg("-Wl,--gc-sections"),
        };
        run(cc.args(["-lm", "-ldl", "-lpthread"])).success();
        Self { file, folder }
    }

    fn example(linkage: Linkage) -> Self {
        Self::compile(&source("examples/evaluate.c"), linkage)
    }

    fn cases() -> Self {
        Self::compile(&source("tests/embedding/api.c"), Linkage::Shared)
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.file);
        command.args(inputs()).current_dir(&self.folder);
        command
    }

    /// Any bad access or leak makes it fail.
    fn under_valgrind(&self) -> Command {
        let mut command = Command::new(tool("valgrind"));
        command.args(["--quiet", "--leak-check=full", "--error-exitcode=99", "--fair-sched=yes"]);
        command.arg(&self.file).args(inputs());
        command
    }
}

/// The cases print only when they fail, and the library never does.
#[track_caller]
fn assert_silent(ran: Ran) {
    let ran = ran.success();
    assert_eq!([ran.stdout, ran.stderr], ["", ""]);
}

#[test]
#[ignore = "needs valgrind"]
fn the_example_is_clean_under_valgrind() {
    let program = Program::example(Linkage::Shared);
    let ran = run(program.under_valgrind().args(["backend", "cpu", "threads", "2"]));
    assert_answers_as_katago(&ran.success().says("backend cpu"));
}

#[test]
#[ignore = "needs a C compiler"]
fn the_example_links_statically_and_reports_a_failure() {
    let program = Program::example(Linkage::Static);
    assert_answers_as_katago(&run(program.command().args(["backend", "cpu"])).success());
    run(program.command().args(["backend", "cuda"])).exits(1).says("auto, cpu or opencl");
}

#[test]
#[ignore = "needs valgrind"]
fn positions_errors_and_missing_arguments_are_clean_under_valgrind() {
    let program = Program::cases();
    assert_silent(run(program.under_valgrind().args(["answers", "errors", "nulls"])));
}

#[test]
#[ignore = "needs valgrind"]
fn streams_searches_and_sessions_are_clean_under_valgrind() {
    let program = Program::cases();
    // Rust's standard library keeps one record of a C program's main thread to the end.
    let rule =
        "{\nmain thread\nMemcheck:Leak\nmatch-leak-kinds: possible\n...\nfun:*init_current*\n}\n";
    let rule = write(program.folder.path().join("std.supp"), rule);
    let mut valgrind = program.under_valgrind();
    valgrind.env("VALGRIND_OPTS", format!("--suppressions={}", rule.display()));
    assert_silent(run(valgrind.args(["streams", "searches", "sessions"])));
}

#[test]
#[ignore = "needs a C compiler"]
fn the_example_that_plays_ends_with_a_board_and_a_count() {
    let program = Program::compile(&source("examples/play.c"), Linkage::Shared);
    let ran = run(Command::new(&program.file).arg(&inputs()[0]).arg("2")).success();
    let lines = Vec::from_iter(ran.stdout.lines());
    assert!(lines.len() == 12 && lines[1].contains(" wins ") && lines[2].len() == 9, "{ran:?}");
    assert!(["B+", "W+", "Draw"].iter().any(|start| lines[11].starts_with(start)), "{ran:?}");
}

#[test]
#[ignore = "needs a C compiler"]
fn threads_share_every_handle() {
    assert_silent(run(Program::cases().command().arg("threads")));
}

#[test]
#[ignore = "needs PoCL"]
fn tuning_reports_cancels_and_gives_a_file_that_imports() {
    let program = Program::cases();
    let tuning_file = |cache: &str| {
        let mut files = fs::read_dir(program.folder.path().join(cache)).unwrap();
        let is_json = |file: &PathBuf| file.extension().is_some_and(|ending| ending == "json");
        files.find_map(|entry| Some(entry.unwrap().path()).filter(is_json)).unwrap()
    };
    assert_silent(run(program.command().arg("tuning")));
    fs::copy(tuning_file("tuned"), program.folder.path().join("tuning.json")).unwrap();
    assert_silent(run(program.command().arg("importing")));
    assert_eq!(tuning_file("imported").file_name(), tuning_file("tuned").file_name());
}

#[test]
#[ignore = "needs PoCL"]
fn nothing_is_released_as_the_process_ends() {
    let program = Program::cases();
    let run_case = |case| {
        write(program.folder.path().join("calm"), "");
        let twin = clforge_twin_library::environment("mali-g72", "abort:release,once=calm");
        run(program.command().arg(case).envs(twin))
    };
    assert_silent(run_case("exit-with-a-live-evaluator"));
    assert_eq!(run_case("exit-after-freeing").code, None, "this driver aborts at a release");
}
