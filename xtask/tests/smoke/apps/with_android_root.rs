//! The activity itself, under bionic's real linker.

use std::os::unix::fs::symlink;
use std::process::Command;

use clforge_rigs::{Adb, Device};
use clforge_testkit::{Ran, android_root, fake_program, run, write};
use serde_json::{Value, json};

use super::{ARM64, clforge, compile, compiler, solver};
use crate::{Project, assert_detail, evidence, only_run, statuses};

const DRIVER: &str = include_str!("driver.c");
const PUBLIC: &str = "root/vendor/etc/public.libraries.txt";

/// Runs a verb on the project's own root, which has the system of the real one.
fn on_root(project: &Project, arguments: &[&str]) -> Ran {
    let _ = symlink(android_root().join("system"), project.path("root/system"));
    run(clforge(project, arguments).arg("--on=qemu:root"))
}

#[test]
#[ignore = "needs qemu, zig and an Android system root"]
fn fault_05_an_app_finds_the_driver_only_once_it_is_public_and_declared() {
    const CHECK: &str =
        r#"checks = [{ name = "find", run = "./solver find libOpenCL.so", opencl = true }]"#;
    for (target, lib) in [("android-arm64", "lib64"), ("android-armv7", "lib")] {
        let cc = compiler(target);
        let project = solver(&cc, CHECK);
        compile(&cc, &project, &format!("root/vendor/{lib}/libOpenCL.so"), DRIVER, &["-shared"]);
        let smoke = |more: &[&str]| {
            only_run(&on_root(&project, &[&["smoke", "--json", "-t", target], more].concat()))
        };
        project.write(PUBLIC, "libadsprpc.so\n");
        assert_eq!(evidence(&smoke(&[])), "emulated gpu");
        let hidden = smoke(&["--as-app"]);
        assert_eq!(evidence(&hidden), "emulated none");
        assert_detail(&hidden, "find", "public.libraries.txt lacks libOpenCL.so");

        project.write(PUBLIC, "# ours\r\nlibOpenCL.so\r\n");
        let public = smoke(&["--as-app"]);
        assert_eq!(
            [&evidence(&public), "app"],
            ["emulated gpu", public["evidence"]["context"].as_str().unwrap()]
        );
        assert!(public["caveats"][0].as_str().unwrap().contains("was emulated"));

        project.write("clforge.toml", &format!("[smoke]\n{CHECK}\napp.native-libraries = []"));
        assert_detail(&smoke(&["--as-app"]), "find", "does not declare libOpenCL.so");
    }
}

#[test]
#[ignore = "needs qemu, an Android system root and Rust's standard library for Android"]
fn doctor_observes_both_verdicts() {
    let project = Project::empty();
    let driver = |flags| compile(&ARM64, &project, "root/vendor/lib64/libOpenCL.so", DRIVER, flags);
    let doctor = || {
        let said = on_root(&project, &["doctor", "--json", "--as-app", "--save=saved.json"]).json();
        let verdicts =
            ["shell", "app", "app_basis"].map(|key| &said["machines"][0]["android"][key]);
        (json!(verdicts), said["findings"].to_string())
    };
    driver(&["-shared"]);
    project.write(PUBLIC, "");
    let (verdicts, findings) = doctor();
    assert_eq!(verdicts, json!([true, false, "emulated"]), "{findings}");
    assert_eq!(findings.matches("android-app-blocked").count(), 1, "{findings}");
    assert!(findings.contains("dlopen failed") && findings.contains("lacks libOpenCL.so"));
    project.run(&["doctor", "--from=saved.json"]).success().says("in an emulated namespace");

    project.write(PUBLIC, "libOpenCL.so");
    assert_eq!(doctor().0, json!([true, true, "emulated"]));

    driver(&["-shared", "-DPICKY"]);
    let (verdicts, findings) = doctor();
    assert_eq!(verdicts, json!([true, false, "emulated"]));
    assert!(findings.contains("android-app-failed") && findings.contains("clGetPlatformIDs"));
}

#[test]
#[ignore = "needs qemu, zig and an Android system root"]
fn require_app_is_not_met_where_the_driver_is_hidden() {
    let checks = r#"checks = [{ name = "plain", run = "./solver show text a" },
        { name = "find", run = "./solver exit", opencl = true }]"#;
    let project = solver(&ARM64, &format!("files = [\"text\"]\n{checks}"));
    project.write("text", "read");
    let smoke = || on_root(&project, &["smoke", "--as-app", "--require=app"]);
    project.write(PUBLIC, "");
    smoke().success();
    compile(&ARM64, &project, "root/vendor/lib64/libOpenCL.so", DRIVER, &["-shared"]);
    smoke().exits(1).says("`find`: the machine hides its driver from the app");
}

const ALL_KINDS: &str = r#"files = ["lib/libanswer.so", "lib/libprivate.so", "it's data"]
env.GREETING = "a=b\n'c'"
checks = [
    { name = "show", run = ["./solver", "show", "{folder}/it's data/text", "é $(id) 3:"] },
    { name = "exit", run = "./solver exit" },
    { name = "private", run = "./solver find /system/lib64/libc++.so" },
    { name = "crash", run = "./solver crash" },
    { name = "script", run = "sh -c true" },
    { name = "tls", run = "./tls" },
]"#;

fn all_kinds() -> Project {
    let project = solver(&ARM64, ALL_KINDS);
    project.write("it's data/text", "read");
    let private = android_root().join("system/lib64/libicuuc.so");
    let flags = ["-shared", "-Wl,--no-as-needed", private.to_str().unwrap()];
    compile(&ARM64, &project, "lib/libprivate.so", "", &flags);
    let tls = "__thread int own; int main(void) { return own; }";
    compile(&ARM64, &project, "tls", tls, &["-fno-emulated-tls"]);
    project
}

#[track_caller]
fn assert_all_kinds(run: &Value) {
    let expected = "audit:fail load libanswer.so:pass load libprivate.so:fail show:pass exit:skip \
        private:fail crash:fail script:skip tls:skip";
    assert_eq!(statuses(run), expected, "{run:#}");
    assert_detail(run, "load libprivate.so", "\"libicuuc.so\" not found");
    assert_detail(run, "show", "'c'|42");
    assert_detail(run, "exit", "unflushed");
    assert_detail(run, "private", "needed or dlopened by");
    assert_detail(run, "crash", "was ended by signal 5");
    assert_detail(run, "script", "cannot run in an app");
    assert_detail(run, "tls", "-femulated-tls");
}

#[test]
#[ignore = "needs qemu, zig and an Android system root"]
fn a_programs_main_runs_as_a_library() {
    let project = all_kinds();
    project.write(PUBLIC, "");
    assert_all_kinds(&only_run(&on_root(&project, &["smoke", "--json", "--as-app"])));
    assert_detail(&only_run(&on_root(&project, &["smoke", "--json"])), "crash", "by signal 5");
    let checks = r#"checks = [
        { name = "show", run = ["./solver", "show", "it's data/text", "é $(id) 3:"] },
        { name = "hang", run = "./solver hang" }]"#;
    project.write("clforge.toml", &format!("[smoke]\nfiles = [\"it's data\"]\n{checks}"));
    let hung = only_run(&on_root(&project, &["smoke", "--json", "--as-app", "--timeout=5"]));
    assert_detail(&hung, "show", "read|é $(id) 3:|(null)|42");
    assert_detail(&hung, "hang", "did not finish");
}

#[test]
#[ignore = "needs adbd, aapt, zig and an Android system root"]
fn what_the_apk_holds_runs_on_a_device() {
    let (rig, project) = (Adb::start(&[Device::android(android_root())]), all_kinds());
    compile(&ARM64, &project, "zygote", include_str!("../../../src/helper/app/zygote.c"), &[]);
    run(Command::new("cp").arg(project.path("zygote")).arg(rig.file(0, "rig"))).success();
    let launch = r#"exec /rig/zygote "$1" "$2" libc.so:libm.so:libdl.so '' libclforge_activity.so"#;
    fake_program(rig.file(0, "rig/launch"), launch);
    let mut smoke = clforge(&project, &["smoke", "--json", "--on=adb", "--as-app"]);
    assert_all_kinds(&only_run(&run(rig.attach(&mut smoke))));

    let mut doctor = clforge(&project, &["doctor", "--json", "--on=adb", "--as-app"]);
    let said = run(rig.attach(&mut doctor)).json();
    assert_eq!(said["machines"][0]["android"]["app_basis"], "observed", "{said:#}");
    write(rig.file(0, "rig/refusal"), "INSTALL_FAILED_INSUFFICIENT_STORAGE");
    run(&mut doctor).says("android-app-not-run").says("Free some").says("\"inferred\"");
}
