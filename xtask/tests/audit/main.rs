//! `clforge audit`, on files that real linkers and Android's packager made. Each rule has a file
//! that trips it and one that differs only in not doing so.
#![cfg(target_os = "linux")]

mod android;
mod archives;
mod bionic;
mod damaged;
mod install;
mod linux;
mod macos;
mod packages;
mod windows;
mod workshop;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use clforge_testkit::{Ran, run};

fn audit(file: &Path, arguments: &str) -> Ran {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clforge"));
    run(command.arg("audit").arg(file).args(arguments.split_whitespace()))
}

/// Asserts that the findings are exactly `expected`, as in `error unsigned, warning build-path`.
#[track_caller]
fn finds(file: &Path, arguments: &str, expected: &str) -> Ran {
    let ran = audit(file, &format!("--json {arguments}"));
    let mut found = BTreeSet::new();
    for finding in ran.json()["findings"].as_array().unwrap() {
        let text = |key: &str| finding[key].as_str().unwrap();
        assert!(!text("summary").is_empty() && !text("fix").is_empty(), "{finding}");
        found.insert(format!("{} {}", text("severity"), text("id")));
    }
    let wanted = expected.split_terminator(", ").map(str::to_owned).collect();
    assert_eq!(found, wanted, "{}", ran.stdout);
    ran.exits(expected.contains("error ").into())
}

#[track_caller]
fn passes(file: &Path, arguments: &str) -> Ran {
    finds(file, arguments, "")
}

#[test]
fn the_rules_the_manual_and_these_tests_name_the_same_findings() {
    let ids = |pattern: &str, files: &str| {
        let pattern = regex_lite::Regex::new(pattern).unwrap();
        let files = clforge_testkit::workspace().join(files);
        let paths = glob::glob(files.to_str().unwrap()).unwrap();
        let text: String = paths.map(|path| fs::read_to_string(path.unwrap()).unwrap()).collect();
        pattern.captures_iter(&text).map(|found| found[1].to_owned()).collect::<BTreeSet<_>>()
    };
    let rules = ids(
        r#"(?:\.|Finding::)(?:finding|new|error|warning|info)\(\s*"([\w-]+)""#,
        "xtask/src/audit/**/*.rs",
    );
    assert!(rules.contains("page-alignment"));
    let cells = ids(r"\n\| `([a-z][^|]*)` \|", "docs/findings.md");
    assert_eq!(rules, cells.iter().flat_map(|it| it.split("`, `")).map(str::to_owned).collect());
    assert_eq!(rules, ids(r#"(?:"|, )(?:error|warning|info) ([\w-]+)"#, "xtask/tests/audit/*.rs"));
    for id in &rules {
        run(Command::new(env!("CARGO_BIN_EXE_clforge")).args(["doctor", "--explain", id]))
            .success();
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    for (arguments, message) in [
        ("--target andriod", "andriod"),
        ("--platform 9", "out of range"),
        ("--glibc new", "not a version"),
        ("-L absent", "not a folder"),
        ("--target android --glibc 2.17", "--glibc has no effect"),
        ("--target linux-arm64 --platform 24", "--platform has no effect"),
        ("--target host --macos-min 12", "--macos-min has no effect"),
    ] {
        audit(Path::new("file"), arguments).exits(2).says(message);
    }
}
