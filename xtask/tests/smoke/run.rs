//! `run`: one contract, which holds on every kind of machine.

use std::fs;
use std::process::Command;

use clforge_testkit::{Ran, run};

use crate::{Project, only_run};

const ARGUMENTS: [&str; 9] =
    ["", "a  b", "$(id)", "it's \"x\"", "two\nlines", "*", "--json", "--", "é\\"];

/// `attach` makes a command find the client for the machine `on`.
pub fn keeps_its_contract(on: &str, attach: &dyn Fn(&mut Command)) {
    let project = Project::empty();
    let command = |options: &[&str], program: &[&str]| {
        let mut command =
            project.clforge(&[&["run", "--on", on], options, &["--"], program].concat());
        attach(&mut command);
        command
    };
    let there = |options: &[&str], program: &[&str]| -> Ran { run(&mut command(options, program)) };

    project.script("show me", r#"printf '[%s]' "$@"; echo "$SAID" >&2; exit 255"#);
    let ran =
        there(&["--env", "SAID=a 'b'"], &[&["./show me"], &ARGUMENTS[..]].concat()).exits(255);
    assert_eq!(ran.stdout, ARGUMENTS.map(|word| format!("[{word}]")).concat());
    assert!(ran.stderr.ends_with("a 'b'\n"), "{ran:?}");
    let document = only_run(&there(&["--json"], &["./show me", "x"]).exits(255));
    assert_eq!((&document["exit_code"], &document["stdout"]), (&255.into(), &"[x]".into()));

    there(&[], &["sh", "-c", "kill -SEGV $$"]).exits(139).says("SIGSEGV");
    there(&["--timeout=1"], &["sleep", "600"]).exits(124).says("did not finish");
    there(&[], &["no-such-program"]).exits(127);
    there(&[], &["out/missing"]).exits(1).says("there is no program out/missing");

    let input = fs::File::open(project.write("input", "piped in")).unwrap();
    assert_eq!(command(&[], &["cat"]).stdin(input).output().unwrap().stdout, b"piped in");

    project.app_with_libraries();
    assert_eq!(there(&["-L", "out/libs"], &["out/app"]).success().stdout, "42\n");

    let far = project.write("far/a net", "1");
    project.write("games/deep/b", "2");
    let (far, join) = (far.to_str().unwrap(), r#"cat "$0" "a net" games/deep/b >joined"#);
    there(&["--push", far, "--push=games", "--pull=joined"], &["sh", "-c", join, far]).success();
    assert_eq!(fs::read_to_string(project.path("joined")).unwrap(), "112");
    there(&["--pull=joined"], &["true"]).exits(1).says("cannot pull joined");
    assert_eq!(fs::read_to_string(project.path("joined")).unwrap(), "112");
    there(&["--push=none"], &["true"]).exits(1).says("cannot read none");
    let two = "mkdir a b; printf 1 >a/joined; printf 2 >b/joined";
    there(&["--pull=a/joined", "--pull=b/joined"], &["sh", "-c", two]).success();
    let read = |name| fs::read_to_string(project.path(name)).unwrap();
    assert_eq!(["a/joined", "b/joined", "joined"].map(read), ["1", "2", "112"]);
    there(&["--pull=../joined"], &["true"]).exits(2).says("inside");
    fs::create_dir(project.path("hollow")).unwrap();
    there(&["--push=hollow"], &["true"]).exits(1).says("holds no file");
    project.assert_tidy();
}

#[test]
fn on_this_machine() {
    keeps_its_contract("local", &|_| {});
}

#[test]
fn a_local_program_stays_in_the_current_folder() {
    let project = Project::empty();
    project.script("tools/make", "echo made >result");
    project.run(&["run", "tools/make"]).success();
    assert!(project.path("result").is_file());
}

#[test]
fn under_nohup_a_hangup_ends_nothing() {
    let project = Project::empty();
    let mut command = Command::new("nohup");
    command.arg(&project.program).args(["run", "sh", "-c", "kill -HUP $PPID $$; echo alive"]);
    assert_eq!(run(&mut command).success().stdout, "alive\n");
}
