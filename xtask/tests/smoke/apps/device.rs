//! The steps over adb. A script stands for the app's process, so no Android root is needed.

use std::fs;
use std::process::{Command, Stdio};

use clforge_rigs::{Adb, Device, shim_root};
use clforge_testkit::{Ran, fake_program, run, tool, write};

use super::{ARM64, clforge, solver};
use crate::{Project, assert_detail, check, eventually, names_in, only_run, statuses};

const SETTINGS: &str = r#"
checks = [{ name = "a", run = "./solver" }, { name = "b", run = "./solver" }]
app = { target-sdk = 34, native-libraries = ["libOpenCL.so", "libmine.so"] }"#;

/// With an app of somebody's, and one that a lost connection left.
fn phone() -> Adb {
    let rig = Adb::start(&[Device::android(shim_root())]);
    for package in ["clforge.check.runner", "clforge.check.run0123456789abcdef"] {
        write(rig.file(0, &format!("data/app/{package}/badging")), "");
    }
    rig
}

/// The app's process takes its job, and then does `script`.
fn launches(rig: &Adb, script: &str) {
    let begin = r#"cd "$1" && mv .job .taken && echo $$ >.pid
        log() { printf '01-02 03:04:05.678 %5d %5d F %s\n' "$1" "$1" "$2" >>/rig/log; }"#;
    fake_program(rig.file(0, "rig/launch"), &format!("{begin}\n{script}"));
}

fn smoke(rig: &Adb, project: &Project, more: &[&str]) -> Ran {
    let mut command = clforge(project, &["smoke", "--json", "--on=adb", "--as-app"]);
    let ran = run(rig.attach(command.args(more)));
    assert!(!ran.stderr.contains("adb uninstall"), "{}", ran.stderr);
    assert_tidy(rig);
    ran
}

#[track_caller]
fn assert_tidy(rig: &Adb) {
    assert_eq!(names_in(&rig.file(0, "data/app")), ["clforge.check.runner"]);
    assert_eq!(names_in(&rig.file(0, "data/local/tmp/clforge/runs")), [""; 0]);
    assert!(!fs::read_to_string(rig.file(0, "rig/calls")).unwrap().contains("runner"));
}

#[test]
#[ignore = "needs adbd, zig, aapt, apksigner, dexdump and zipalign"]
fn the_apk_is_sound_and_is_installed_started_and_removed() {
    let (rig, project) = (phone(), solver(&ARM64, SETTINGS));
    // A signature covers a file in chunks of 1 MiB.
    let padded = [fs::read(project.path("solver")).unwrap(), vec![7; 2 << 20]].concat();
    fs::write(project.path("solver"), padded).unwrap();
    launches(&rig, r#"ls "$2" | xargs >.stdout; echo 0 >.status"#);
    let passed = only_run(&smoke(&rig, &project, &["--require=app"]).success());
    assert_eq!(statuses(&passed), "audit:pass a:pass b:pass");
    assert_detail(&passed, "a", "libanswer.so libclforge_activity.so libsolver.");
    assert_eq!(passed["evidence"]["context"], "app");

    let apk = rig.file(0, "rig/installed.apk");
    let judge = |name: &str, words: &[&str]| run(Command::new(tool(name)).args(words).arg(&apk));
    judge("apksigner", &["verify", "-v"]).success().says("Scheme v2): true");
    judge("zipalign", &["-c", "-p", "4"]).success();
    // It verifies the code as ART does. Without any, Android ignores the declarations.
    judge("dexdump", &[]).success().says("Lclforge/Empty;");
    let badging = judge("aapt", &["dump", "badging"]).success();
    badging.says("sdkVersion:'24'").says("targetSdkVersion:'34'").says("native-code: 'arm64-v8a'");
    let tree = judge("aapt2", &["dump", "xmltree", "--file", "AndroidManifest.xml"]).success();
    let tree = tree.says("E: uses-native-library").says("\"libmine.so\"");
    tree.says("required(0x0101028e)=false").says("\"clforge_activity\"");
    let audit = run(clforge(&project, &["audit", "--json"]).arg(&apk)).success().json();
    assert_eq!(audit["findings"], serde_json::json!([]));
}

#[test]
#[ignore = "needs adbd, zig and aapt"]
fn a_library_that_loads_stands_for_no_check_and_an_app_that_stays_is_named() {
    let settings = r#"files = ["lib/libanswer.so"]
        checks = [{ name = "a", run = "./solver {model}" }]"#;
    let (rig, project) = (phone(), solver(&ARM64, settings));
    launches(&rig, "echo 0 >.status");
    write(rig.file(0, "rig/stuck"), "");
    let mut command = clforge(&project, &["smoke", "--json", "--on=adb", "--as-app"]);
    let ran = run(rig.attach(command.arg("--require=app"))).exits(1).says("no check shows it");
    assert_eq!(statuses(&only_run(&ran)), "audit:pass load libanswer.so:pass a:skip");
    ran.says("`adb uninstall clforge.check.run");
}

#[test]
#[ignore = "needs adbd, zig and aapt"]
fn a_refused_install_and_a_locked_screen_each_say_what_to_do() {
    let (rig, project) = (phone(), solver(&ARM64, SETTINGS));
    let refusal = "INSTALL_FAILED_USER_RESTRICTED: Install canceled by user";
    let file = write(rig.file(0, "rig/refusal"), refusal);
    let refused = only_run(&smoke(&rig, &project, &[]).exits(1));
    assert_detail(&refused, "deliver", refusal);
    assert_eq!(refused["evidence"]["context"], "shell");
    let log = fs::read_to_string(check(&refused, "deliver")["log"].as_str().unwrap()).unwrap();
    assert!(log.contains("Install via USB"), "{log}");

    fs::rename(file, rig.file(0, "rig/locked")).unwrap();
    assert_detail(&only_run(&smoke(&rig, &project, &[]).exits(1)), "deliver", "has been locked");

    // `am` agrees, and no process follows.
    fs::remove_file(rig.file(0, "rig/locked")).unwrap();
    let unstarted = only_run(&smoke(&rig, &project, &["--timeout=1"]).exits(1));
    assert_eq!(statuses(&unstarted), "audit:pass a:fail b:skip");
    assert_detail(&unstarted, "a", "unlock the screen");
}

#[test]
#[ignore = "needs adbd, zig, aapt and LLVM's tools"]
fn a_kill_has_its_reason_and_a_crash_its_source_line() {
    let (rig, project) = (phone(), solver(&ARM64, SETTINGS));
    let symbols = run(Command::new(tool("nm")).arg(project.path("solver"))).success().stdout;
    let address = symbols.lines().find_map(|line| line.strip_suffix(" T stumble")).unwrap();
    let script = format!(
        r#"log 700 "chat: somebody's secret"
        if mkdir killed; then log 3 "lowmemorykiller: Kill '$3' ($$), to free memory"; kill -KILL $$; fi
        log $$ "libc    : Fatal signal 4 (SIGILL), code 1 (ILL_ILLOPC)"
        log 9 "DEBUG   : pid: $$, tid: $$, name: a  >>> $3 <<<"
        log 9 "DEBUG   :     #00 pc {address}  $(ls "$2"/libsolver*)"
        kill -ILL $$"#
    );
    launches(&rig, &script);
    let died = only_run(&smoke(&rig, &project, &[]).exits(1));
    assert_detail(&died, "a", "was killed with SIGKILL: Kill 'clforge.check.run");
    assert_detail(&died, "b", "crashed with SIGILL: in stumble at ");
    let log = fs::read_to_string(check(&died, "b")["log"].as_str().unwrap()).unwrap();
    assert!(log.contains("source.c:8") && log.contains("ILL_ILLOPC"), "{log}");
    assert!(!log.contains("secret") && !log.contains("to free memory"), "{log}");
}

#[test]
#[ignore = "needs adbd, zig and aapt"]
fn a_hung_app_is_removed_at_its_deadline_and_at_an_interruption() {
    let (rig, project) = (phone(), solver(&ARM64, SETTINGS));
    launches(&rig, "touch /tmp/began; exec sleep 601");
    let mut command = clforge(&project, &["smoke", "--on=adb", "--as-app"]);
    let mut child =
        rig.attach(&mut command).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually(|| rig.file(0, "tmp/began").exists());
    run(Command::new("kill").args(["-TERM", &child.id().to_string()])).success();
    assert!(!child.wait().unwrap().success());
    assert_tidy(&rig);

    let hung = only_run(&smoke(&rig, &project, &["--timeout=3"]).exits(1));
    assert_detail(&hung, "a", "did not finish");
    eventually(|| !rig.processes().contains("sleep 601"));
}
