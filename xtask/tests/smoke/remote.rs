//! Real adbd and sshd.

use std::fs;
use std::process::Stdio;

use clforge_rigs::{Adb, Device, Ssh};
use clforge_testkit::{run, write};
use serde_json::Value;

use crate::proofs::{each_project_has_its_own_cache, private_files_stay_private};
use crate::run::keeps_its_contract;
use crate::{Project, assert_detail, eventually, names_in, only_run, statuses};

const HOME: &str = "data/local/tmp/clforge";

#[test]
#[ignore = "needs adbd and user namespaces"]
fn run_over_adb() {
    let rig = Adb::start(&[Device::linux()]);
    keeps_its_contract(&rig.on(0), &|command| _ = rig.attach(command));
    private_files_stay_private(&rig.on(0), &|command| _ = rig.attach(command));
    assert_eq!(names_in(&rig.file(0, HOME).join("runs")), [""; 0]);
    eventually(|| !rig.processes().contains("sleep 600"));
}

#[test]
#[ignore = "needs sshd and user namespaces"]
fn run_over_ssh() {
    let rig = Ssh::start();
    keeps_its_contract(&rig.on(), &|command| _ = rig.attach(command));
    private_files_stay_private(&rig.on(), &|command| _ = rig.attach(command));
    each_project_has_its_own_cache(&rig.on(), &|command| _ = rig.attach(command));
    assert_eq!(names_in(&rig.home().join(".cache/clforge/delivered/runs")), [""; 0]);
    let mut closed = Project::empty().clforge(&["run", "--on", &rig.on_closed_port(), "true"]);
    run(rig.attach(closed.current_dir("/"))).exits(1).says("cannot reach ssh:closed");
}

#[test]
#[ignore = "needs adbd and user namespaces"]
fn only_what_changed_is_pushed() {
    let rig = Adb::start(&[Device::linux()]);
    let project = Project::new(
        r#"files = ["a", "b"]
        checks = [{ name = "read", run = ["sh", "-c", "cat a b; echo spoilt >a"] }]"#,
    );
    let pushed = |expected: &str| {
        let ran = run(rig.attach(&mut project.clforge(&["smoke", "--json", "--on=adb"]))).success();
        assert_detail(&only_run(&ran), "read", expected);
        let names = ran.stderr.lines().filter_map(|line| line.trim().strip_prefix("Pushing "));
        names.map(|rest| &rest[..1]).collect::<String>()
    };
    project.write("a", "1");
    project.write("b", "2");
    assert_eq!([pushed("12"), pushed("12")], ["ab", ""]);
    project.write("b", "3");
    assert_eq!(pushed("13"), "b");
    assert_eq!(names_in(&rig.file(0, HOME).join("store")).len(), 2);
    assert_eq!(names_in(&rig.file(0, HOME).join("runs")), [""; 0]);
}

/// Three devices each begin a check that waits for the test, which only works in parallel.
fn lose_two_of_three(lose: impl Fn(&Adb), options: &[&str]) -> Vec<Value> {
    let rig = Adb::start(&[Device::linux(), Device::linux(), Device::linux()]);
    let project = Project::new(
        r#"checks = [
        { name = "wait", run = ["sh", "-c", "touch /tmp/began; until [ -e /tmp/go ]; do sleep 0.1; done"] },
        { name = "next", run = "true" },
    ]"#,
    );
    let mut command = project.clforge(&[&["smoke", "--json", "--on=all"], options].concat());
    let child = rig.attach(&mut command).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    eventually(|| (0..3).all(|device| rig.file(device, "tmp/began").exists()));
    write(rig.file(0, "tmp/go"), "");
    lose(&rig);
    let output = child.unwrap().wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    let document: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut runs = document["runs"].as_array().unwrap().clone();
    runs.sort_by_key(|run| run["machine"].to_string());
    let lost = "audit:skip wait:fail next:skip";
    assert_eq!(
        runs.iter().map(statuses).collect::<Vec<_>>(),
        ["audit:skip wait:pass next:pass", lost, lost]
    );
    runs
}

#[test]
#[ignore = "needs adbd and user namespaces"]
fn an_unplugged_device_fails_its_own_run_alone() {
    let runs = lose_two_of_three(|rig| (1..3).for_each(|device| rig.unplug(device)), &[]);
    assert_detail(&runs[1], "wait", "the connection was lost");
}

#[test]
#[ignore = "needs adbd and user namespaces"]
fn an_offline_device_and_a_missing_abi_each_get_their_reason() {
    let rig = Adb::start(&[Device::linux(), Device::linux()]);
    rig.unplug(1);
    let project = Project::new(r#"checks = [{ name = "a", run = "true" }]"#);
    let mut command = project.clforge(&["smoke", "--json", "--target=android-armv7"]);
    let ran = run(rig.attach(command.args(["--on", &rig.on(0), "--on", &rig.on(1)]))).exits(1);
    let runs = &ran.json()["runs"];
    assert_eq!([statuses(&runs[0]), statuses(&runs[1])], ["audit:skip a:skip", "connect:fail"]);
    assert_detail(&runs[0], "a", "cannot run android-armv7");
    assert_detail(&runs[1], "connect", "offline");
}

#[test]
#[ignore = "needs adbd and user namespaces"]
fn tuning_goes_on_where_it_stopped_and_each_device_gives_a_file() {
    let rig = Adb::start(&[Device::linux(), Device::linux()]);
    let project = Project::new(r#"tune = { run = "./tuner {cache} {output}", output = "t.json" }"#);
    project.script(
        "tuner",
        r#"mkdir -p "$1"; echo step >>"$1/journal"; cp "$1/journal" "$2"; exit $3"#,
    );
    run(rig.attach(&mut project.clforge(&["tune", "--on", &rig.on(1), "--", "9"]))).exits(1);
    let ran = run(rig.attach(&mut project.clforge(&["tune", "--json", "--on=all", "--", "0"])));
    let read = |file: &Value| fs::read_to_string(file.as_str().unwrap()).unwrap();
    let mut files: Vec<_> =
        ran.success().json()["files"].as_array().unwrap().iter().map(read).collect();
    files.sort();
    assert_eq!(files, ["step\n", "step\nstep\n"]);

    let mut pull = project.clforge(&["run", "--json", "--on=all", "--pull=x", "touch", "x"]);
    let pulled = &run(rig.attach(&mut pull)).success().json()["files"];
    assert!(pulled[1].is_string() && pulled[0] != pulled[1], "{pulled}");
}

#[test]
#[ignore = "needs adbd and user namespaces"]
fn fault_01_weights_that_differ_from_the_hosts_fail() {
    let rig = Adb::start(&[Device::linux()]);
    let project = Project::new(
        r#"checks = [{ name = "load", run = "./load {model}", same-as-host = true }]"#,
    );
    project.script(
        "load",
        r#"echo "$1"; od -An -tx4 --endian="$(cat /rig/order || echo little)" "$1""#,
    );
    project.write("net", "\u{1}\u{2}\u{3}\u{4}");
    let mut command = project.clforge(&["smoke", "--json", "--on=adb", "--model=net"]);
    assert_detail(
        &only_run(&run(rig.attach(&mut command)).success()),
        "load",
        "same as on the host",
    );
    write(rig.file(0, "rig/order"), "big");
    let swapped = only_run(&run(&mut command).exits(1));
    assert_detail(&swapped, "load", "01020304");
    assert_detail(&swapped, "load", "04030201");
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs adbd and user namespaces"]
    fn a_hung_device_fails_its_own_run_alone() {
        let freeze = |rig: &Adb| (1..3).for_each(|device| rig.freeze(device));
        assert_detail(&lose_two_of_three(freeze, &["--timeout=20"])[1], "wait", "did not finish");
    }
}
