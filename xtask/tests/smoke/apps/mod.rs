//! Android beyond adb's shell. `--as-app` runs on a device whose `pm` and `am` are scripts, and in bionic's real namespaces.

mod device;
mod termux;
mod with_android_root;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use clforge_testkit::run;

use crate::Project;

const SOLVER: &str = include_str!("solver.c");

/// With the machine's cache, which has the toolchain.
fn clforge(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.interruptible(arguments);
    match std::env::var_os("CLFORGE_CACHE") {
        Some(cache) => command.env("CLFORGE_CACHE", cache),
        None => command.env_remove("CLFORGE_CACHE"),
    };
    command
}

fn compiler(target: &str) -> PathBuf {
    let project = Project::empty();
    let plan = run(&mut clforge(&project, &["env", "--format=json", "--target", target])).success();
    plan.json()["tools"]["cc"].as_str().unwrap().into()
}

static ARM64: LazyLock<PathBuf> = LazyLock::new(|| compiler("android-arm64"));

fn compile(cc: &Path, project: &Project, output: &str, source: &str, flags: &[&str]) {
    let (source, output) = (project.write("source.c", source), project.write(output, ""));
    let mut command = Command::new(cc);
    run(command.arg(source).arg("-o").arg(output).args(flags).current_dir(project.path("")))
        .success();
}

/// `solver` and the library that it links, under the settings `smoke`.
fn solver(cc: &Path, smoke: &str) -> Project {
    let project = Project::new(smoke);
    compile(cc, &project, "lib/libanswer.so", "int answer(void) { return 42; }", &["-shared"]);
    let flags = ["-g", "-Llib", "-lanswer", "-Wl,-rpath,$ORIGIN/lib"];
    compile(cc, &project, "solver", SOLVER, &flags);
    project
}

#[test]
fn an_app_is_refused_where_there_can_be_none_and_a_shell_is_no_app() {
    let project = Project::new(r#"checks = [{ name = "a", run = "true" }]"#);
    project.run(&["smoke", "--as-app"]).exits(2).says("--target android");
    project.run(&["smoke", "--require=app"]).exits(1).says("did not run in an app");
    project.run(&["doctor", "--as-app", "--on=local"]).exits(2).says("only Android has apps");
}
