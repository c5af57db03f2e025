use std::process::Command;

use clforge_testkit::{run, write};

use crate::clforge;

fn verbs() -> Vec<String> {
    let help = run(clforge().arg("--help")).success().stdout;
    let list = help.split_once("Commands:\n").unwrap().1.lines().take_while(|it| !it.is_empty());
    let names = list.filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(str::to_owned).collect()
}

#[test]
fn every_verb_has_an_example_and_answers_wrong_usage_in_json() {
    assert!(verbs().len() > 10);
    for verb in verbs() {
        let help = run(clforge().args([&verb, "--help"])).success().stdout;
        assert!(help.split_once("Example").is_some_and(|(_, it)| it.contains(&verb)), "{help}");
        let report = run(clforge().args([&verb, "--json", "--no-such-flag"])).exits(2).json();
        assert!(report["schema"] == 1 && report["error"].is_string(), "{report}");
    }
}

#[test]
fn bash_completes_verbs_and_flags() {
    let folder = tempfile::tempdir().unwrap();
    let script = run(clforge().args(["completions", "bash"])).success().stdout;
    let script = write(folder.path().join("script"), script);
    let complete = r#". "$0"; COMP_WORDS=(clforge "$@") COMP_CWORD=$#
        _clforge clforge "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo -n "${COMPREPLY[*]}""#;
    for (typed, offered) in
        [("dist --mer", "--merge"), ("dist --js", "--json"), ("doc", "doctor"), ("prob", "")]
    {
        let mut bash = Command::new("bash");
        let ran = run(bash.args(["-c", complete]).arg(&script).args(typed.split(' ')));
        assert_eq!(ran.success().stdout, offered);
    }
}

#[test]
fn no_color_wins_over_forced_colour() {
    let has_colour = |no_color| {
        let mut command = clforge();
        command
            .args(["audit", "/no/such/file"])
            .env("CLICOLOR_FORCE", "1")
            .env("NO_COLOR", no_color);
        let ran = run(&mut command).exits(1);
        (ran.stdout + &ran.stderr).contains('\x1b')
    };
    assert_eq!([has_colour(""), has_colour("1")], [true, false]);
}
