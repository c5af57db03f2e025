//! `smoke` and `tune` on this machine, for projects that have only a `clforge.toml`.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use clforge_testkit::run;
use quick_xml::events::Event;
use serde_json::json;

use crate::{Project, assert_detail, check, eventually, evidence, only_run, statuses};

#[test]
fn each_way_of_ending_has_its_status_and_a_failure_keeps_its_log() {
    let project = Project::new(
        r#"checks = [
            { name = "good", run = "./t 'echo all well'" },
            { name = "later", run = "./t 'echo no camera >&2; exit 77'" },
            { name = "bad", run = "./t 'echo first; echo off by one >&2; exit 3'" },
            { name = "crash", run = "./t 'kill -SEGV $$'" },
            { name = "after", run = "./t true" },
        ]"#,
    );
    project.script("t", r#"eval "$1""#);
    let ran = project.run(&["smoke", "--json"]).exits(1).says("bad, crash failed");
    let run = only_run(&ran);
    assert_eq!(statuses(&run), "audit:skip good:pass later:skip bad:fail crash:fail after:pass");
    assert_detail(&run, "later", "no camera");
    assert_detail(&run, "bad", "exited with status 3: off by one");
    assert_detail(&run, "crash", "SIGSEGV");
    let shown = json!({
        "execution": "native", "driver": "none", "device": null, "twin": null, "context": "shell"
    });
    assert_eq!((&run["target"], &run["evidence"]), (&json!("host"), &shown));
    let log = fs::read_to_string(check(&run, "bad")["log"].as_str().unwrap()).unwrap();
    assert!(log.contains("first\noff by one"), "{log}");
    assert!(check(&run, "good").get("log").is_none());
    project.run(&["smoke"]).says("| off by one").says("2 passed, 2 failed, 2 skipped");
    project.assert_tidy();
}

#[test]
fn checks_share_a_folder_with_the_listed_files_and_variables() {
    let project = Project::new(
        r#"files = ["data/*.txt"]
        env = { WHERE = "{target}", WHO = "project" }
        checks = [
            { name = "write", run = ["sh", "-c", "cat data/a.txt > made; test ! -e data/b.bin"] },
            { name = "read", run = ["sh", "-c", "echo $(cat made) $WHERE $WHO $CLFORGE_DEVICE"] },
        ]"#,
    );
    project.write("data/a.txt", "text");
    project.write("data/b.bin", "");
    let mut command = project.clforge(&["smoke", "--json", "--device", "gpu"]);
    assert_detail(&only_run(&run(&mut command).success()), "read", "text host project gpu");
    assert_detail(&only_run(&run(command.env("WHO", "shell"))), "read", "project");
    assert_detail(&only_run(&run(command.arg("--env=WHO=flag"))), "read", "flag");
    assert!(!project.path("made").exists());
}

#[test]
fn a_c_project_is_built_audited_and_given_its_libraries() {
    let project = Project::new(
        r#"library-dirs = ["out/libs"]
        checks = [{ name = "answer", run = "out/app" }]"#,
    );
    let run = only_run(&project.run(&["smoke", "--json"]).exits(1));
    assert_detail(&run, "build", "there is no program");
    project.app_with_libraries();
    let run = only_run(&project.run(&["smoke", "--json"]).success());
    assert_eq!(statuses(&run), "audit:pass answer:pass");
    assert_detail(&run, "answer", "42");

    let ran = project.run(&["smoke", "--json", "--target", "macos-arm64"]).exits(1);
    assert_eq!(statuses(&only_run(&ran)), "audit:fail answer:skip");
    assert_eq!(evidence(&only_run(&ran)), "static none");
}

#[test]
#[ignore = "needs qemu, and may provision a compiler and the OpenCL headers"]
fn a_build_command_gets_the_targets_toolchain() {
    let project = Project::new(
        r#"build = ["sh", "-c", '"$CC" main.c -o {target}']
        checks = [{ name = "cpu", run = "./{target}" }]"#,
    );
    let source = "#include <stdio.h>\nint main(void) { printf(\"char is %d\\n\", (char)-1); }";
    project.write("main.c", source);
    let mut command = project.clforge(&["smoke", "--json", "--target=linux-arm64"]);
    let runs = &run(command.env_remove("CLFORGE_CACHE")).success().json()["runs"];
    assert_eq!(
        (&*statuses(&runs[0]), &*evidence(&runs[0])),
        ("audit:pass cpu:pass", "emulated none")
    );
    assert_detail(&runs[0], "cpu", "char is 255");
}

/// This machine runs it, and it is not `host`.
pub fn own_linux() -> String {
    format!("--target=linux-{}", std::env::consts::ARCH.replace("aarch64", "arm64"))
}

#[test]
#[ignore = "may provision a compiler and the OpenCL headers"]
fn a_program_that_a_later_build_replaced_is_not_run() {
    let project = Project::new(
        r#"build = ["sh", "-c", '"$CC" main.c -o app']
        checks = [{ name = "a", run = "./app" }]"#,
    );
    project.write("main.c", "int main(void) { return 0; }");
    let mut command = project.clforge(&["smoke", "--json", "--target=linux-arm64,linux-x86_64"]);
    let runs = &run(command.env_remove("CLFORGE_CACHE")).exits(1).json()["runs"];
    assert_detail(&runs[0], "build", "the build for linux-x86_64 replaced");
    assert_eq!(check(&runs[1], "audit")["status"], "pass");
}

#[test]
fn a_comparison_with_the_host_can_always_fail() {
    let project = Project::new(
        r#"checks = [
            { name = "same", run = "echo 1", same-as-host = true },
            { name = "other", run = "echo {target}", same-as-host = true },
            { name = "silent", run = "true", same-as-host = true },
            { name = "bytes", run = ["printf", '\377'], same-as-host = true },
        ]"#,
    );
    let run = only_run(&project.run(&["smoke", "--json", &own_linux()]).exits(1));
    assert_eq!(statuses(&run), "audit:skip same:pass other:fail silent:fail bytes:fail");
    assert_detail(&run, "bytes", "only text");
}

#[test]
fn a_misnamed_variable_is_an_error_and_no_skip() {
    let project = Project::new("env = { A-B = '1' }\nchecks = [{ name = 'a', run = 'true' }]");
    project.run(&["smoke"]).exits(1).says("in `smoke.env`: `A-B` cannot");
}

#[test]
fn a_skip_is_never_a_pass() {
    let project = Project::new(r#"checks = [{ name = "here", run = "sh -c true" }]"#);
    let ran = project.run(&["smoke", "--target", "macos"]).success();
    ran.says("macos-x86_64: static checks only").says("nothing here runs macos-arm64");
    project.run(&["smoke", "--target", "macos", "--require", "run"]).exits(1).says("did not run");
    project.run(&["smoke", "--require", "run"]).success();
    project.run(&["smoke", "--require", "driver"]).exits(1).says("no kernel ran");
}

#[test]
fn a_twin_that_the_caller_set_up_does_not_pass_for_a_gpu() {
    let project = Project::new(r#"checks = [{ name = "k", run = "./k" }]"#);
    project.script("k", r#"echo '{"driver": "gpu", "device": "Mali-G72"}'"#);
    let mut command = project.clforge(&["smoke", "--json", "--require", "gpu"]);
    assert_eq!(evidence(&only_run(&run(&mut command).success())), "native gpu");
    let run = only_run(&run(command.env("CLFORGE_TWIN", "mali-g72")).exits(1));
    assert_eq!((&*evidence(&run), &run["evidence"]["twin"]), ("native cpu", &json!("mali-g72")));
}

fn is_alive(file: &Path) -> bool {
    let stat = format!("/proc/{}/stat", fs::read_to_string(file).unwrap().trim());
    fs::read_to_string(stat).is_ok_and(|stat| !stat.contains(") Z "))
}

const HANGS: &str = r#"checks = [
    { name = "hang", run = ["sh", "-c", "sleep 600 & echo $! >\"$ID\"; wait"], timeout = 3 },
    { name = "next", run = "true" },
]"#;

#[test]
fn a_hung_check_is_ended_with_its_children() {
    let project = Project::new(HANGS);
    let ran = run(project.clforge(&["smoke", "--json"]).env("ID", project.path("id"))).exits(1);
    assert_eq!(statuses(&only_run(&ran)), "audit:skip hang:fail next:skip");
    assert_detail(&only_run(&ran), "hang", "did not finish within 3s");
    eventually(|| !is_alive(&project.path("id")));
}

#[test]
#[ignore = "needs pgrep"]
fn a_program_that_times_out_is_ended_with_its_children() {
    let project = Project::empty();
    let script = "(sleep 600 & echo $! >id; wait) >/dev/null 2>&1; true";
    project.run(&["run", "--timeout=3", "sh", "-c", script]).exits(124);
    eventually(|| !is_alive(&project.path("id")));
}

#[test]
fn an_interruption_leaves_nothing_behind() {
    let project = Project::new(HANGS);
    let mut command = project.interruptible(&["smoke", "--timeout=600", "--junit=report.xml"]);
    command.env("ID", project.path("id")).stderr(Stdio::null()).stdout(Stdio::null());
    let mut child = command.spawn().unwrap();
    eventually(|| fs::read_to_string(project.path("id")).is_ok_and(|id| id.ends_with('\n')));
    run(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())])).success();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    eventually(|| !is_alive(&project.path("id")));
    project.assert_tidy();
    assert!(fs::read_to_string(project.path("report.xml")).unwrap().contains("interrupted"));
}

#[test]
fn junit_holds_any_output_as_text() {
    let project = Project::new(
        r#"checks = [
            { name = "<a> & \"b\"", run = ["sh", "-c", "printf '</failure>]]>\\001\\377&'; exit 1"] },
            { name = "later", run = "sh -c 'exit 77'" },
        ]"#,
    );
    project.run(&["smoke", "--require=driver", "--junit=new/report.xml"]).exits(1);
    let xml = fs::read_to_string(project.path("new/report.xml")).unwrap();
    let (mut reader, mut elements) = (quick_xml::Reader::from_str(&xml), Vec::new());
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) | Event::Empty(tag) => elements.push(tag.into_owned()),
            Event::Eof => break,
            _ => {}
        }
    }
    let count = |name: &str| elements.iter().filter(|tag| tag.name().as_ref() == name).count();
    assert_eq!(["testsuite", "testcase", "failure", "skipped"].map(count), [1, 4, 2, 2], "{xml}");
    assert!(xml.contains(r#"tests="4" failures="2""#) && !xml.contains('\u{1}'), "{xml}");
    assert!(xml.contains(r#"name="&lt;a&gt; &amp; &quot;b&quot;""#), "{xml}");
}

#[test]
fn a_model_adds_the_checks_that_take_one() {
    let project = Project::new(
        r#"checks = [{ name = "a", run = "true" }, { name = "yours", run = "cat {model}" }]"#,
    );
    project.write("my $(net).bin", "weights");
    assert_eq!(
        statuses(&only_run(&project.run(&["smoke", "--json"]))),
        "audit:skip a:pass yours:skip"
    );
    let ran = project.run(&["smoke", "--json", "--model", "my $(net).bin"]).success();
    assert_detail(&only_run(&ran), "yours", "weights");
}

#[test]
fn bad_input_is_refused_by_name() {
    let project = Project::new(r#"checks = [{ name = "a", run = "true" }]"#);
    for (arguments, status, message) in [
        ("smoke --model=none.bin", 1, "cannot read none.bin"),
        ("smoke --model=clforge.toml", 1, "no check of the project takes {model}"),
        ("smoke --like=mali-g9", 1, "mali-g72"),
        ("smoke --target=andriod", 2, "android-arm64"),
        ("smoke --env=A-B=1", 2, "`A-B` cannot"),
        ("smoke --on=phone", 2, "adb:SERIAL"),
        ("smoke --on=qemu:.", 1, "connect failed"),
        ("smoke --require=phone", 2, "driver"),
        ("smoke --junit=clforge.toml/x", 1, "cannot write"),
        ("smoke --archive=clforge.toml", 1, "no .tar.gz or .zip file"),
        ("tune --model=clforge.toml", 1, "names no tuner"),
        ("test", 1, "Cargo.toml"),
    ] {
        let arguments: Vec<_> = arguments.split(' ').chain(["--json"]).collect();
        let document = project.run(&arguments).exits(status).json();
        assert!(document["error"].as_str().unwrap().contains(message), "{document}");
    }
}

#[test]
fn a_failed_tuner_leaves_the_earlier_result_whole() {
    let project = Project::new(r#"tune = { run = "./tuner {model} {output}", output = "t.json" }"#);
    project.script("tuner", r#"echo "$(cat "$1") $3" >"$2"; exit $3"#);
    project.write("net", "tuned");
    project.run(&["tune"]).exits(2).says("--model");
    project.run(&["tune", "--model=net", "--out=./net"]).exits(2).says("overwrite the input");
    let document = project.run(&["tune", "--json", "--model=net", "--", "0"]).success().json();
    assert_eq!(document["files"], json!([project.path("t.json")]));
    project.run(&["tune", "--model=net", "--", "9"]).exits(1);
    assert_eq!(fs::read_to_string(project.path("t.json")).unwrap(), "tuned 0\n");
    project.assert_tidy();
}
