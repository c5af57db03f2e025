//! `--on`, through a real adb, adbd and sshd, from a copy of the program with no checkout around it.

use std::process::Command;

use clforge_rigs::{Adb, Device, Ssh};
use clforge_testkit::{fake_program, run};

use crate::world::{Said, World, clforge};

/// As `cargo install` leaves it: one file, run from a folder that is no project.
fn installed(world: &World, on: &str) -> Command {
    let program = world.path("clforge");
    if !program.exists() {
        run(Command::new("cp").arg(clforge().get_program()).arg(&program)).success();
    }
    let mut command = Command::new(program);
    command.current_dir(world.path(""));
    // The host needs no OpenCL.
    command.env("OCL_ICD_VENDORS", world.path("none"));
    command.args(["doctor", "--json", "--timeout", "300", "--on", on]);
    command
}

#[test]
#[ignore = "needs sshd and PoCL"]
fn a_machine_is_examined_over_ssh() {
    let (rig, world) = (Ssh::start(), World::empty());
    let said = Said::of(rig.attach(&mut installed(&world, &rig.on())));
    assert_eq!(said.devices("status"), ["works"]);
    assert_eq!(said.devices("machine"), [rig.on()]);
    run(rig.attach(installed(&world, &rig.on()).args(["--target", "android"])))
        .exits(2)
        .says("cannot run android");
    Said::of(rig.attach(&mut installed(&world, &rig.on_closed_port())))
        .only(&["machine-unreachable"]);
}

#[test]
#[ignore = "needs adbd and PoCL"]
fn of_several_devices_one_that_is_offline_fails_alone() {
    let (rig, world) = (Adb::start(&[Device::linux(), Device::linux()]), World::empty());
    let on = |on: &str| Said::of(rig.attach(&mut installed(&world, on)));
    on("adb").finds("error[adb-several-devices]", &[&rig.on(0), &rig.on(1)]);
    rig.unplug(1);
    let said = on("all");
    said.finds("error[adb-offline]", &["adb reconnect"]);
    assert_eq!(said.devices("machine"), [rig.on(0)]);
    assert_eq!(said.devices("status"), ["works"], "{:#}", said.json["findings"]);
}

#[test]
fn no_device_and_an_unauthorized_one_have_their_own_messages() {
    let world = World::empty();
    for (rows, label) in
        [("", "error[adb-no-device]"), ("R58\tunauthorized", "error[adb-unauthorized]")]
    {
        let adb = fake_program(world.path("bin/adb"), &format!("echo 'List of devices\n{rows}'"));
        let mut command = clforge();
        command.env("PATH", adb.parent().unwrap()).env_remove("ANDROID_SERIAL");
        Said::of(command.args(["doctor", "--json", "--on", "adb"]))
            .finds(label, &["USB debugging"]);
    }
}

#[test]
fn a_device_that_cannot_be_examined_does_not_hide_the_others() {
    let world = World::empty();
    let script = "if [ $1 = devices ]; then printf 'A\\tdevice\\nB\\toffline\\n'; \
        else echo kernel=Plan9; echo @clforge-status=0; fi";
    let adb = fake_program(world.path("bin/adb"), script);
    let mut command = clforge();
    command.env("PATH", adb.parent().unwrap()).args(["doctor", "--json", "--on", "all"]);
    Said::of(&mut command)
        .finds("error[probe-failed]", &["cannot examine adb:A"])
        .finds("error[adb-offline]", &["device B"]);
}

#[test]
#[ignore = "needs adbd, qemu and Rust's standard library for Android"]
fn a_phone_gets_a_probe_of_its_own_abi() {
    let phone = Device::android(clforge_rigs::shim_root()).property("ro.product.model", "Rig");
    let (rig, world) = (Adb::start(&[phone]), World::empty());
    let said = Said::of(rig.attach(installed(&world, "adb").args(["--save", "phone.json"])));
    said.only(&["android-no-driver"])
        .finds("error[android-no-driver]", &["Rig has no", &rig.on(0)]);
    assert_eq!(said.json["machines"][0]["system"], "Rig, API level 28, android, aarch64");
    assert!(world.path("phone.json").is_file());

    // A library that loads and has no OpenCL in it shows that the probe's children run there.
    let library = std::fs::read(clforge_rigs::shim_root().join("lib/liblog.so")).unwrap();
    clforge_testkit::write(rig.file(0, "vendor/lib64/mt6895/libOpenCL.so"), library);
    let said = Said::of(rig.attach(&mut installed(&world, &rig.on(0))));
    said.finds("error[driver-unloadable]", &["does not export clGetPlatformIDs"]);
    assert_eq!(said.json["machines"][0]["android"]["shell"], false);
}

mod with_android_root {
    use super::*;

    #[test]
    #[ignore = "needs qemu and an Android system root"]
    fn the_probe_and_its_children_run_on_real_bionic() {
        let (root, world) = (clforge_testkit::android_root(), World::empty());
        let on = format!("qemu:{}", root.display());
        for (target, arch) in [("android-arm64", "aarch64"), ("android-armv7", "arm")] {
            // Any library of the phone's will do as a driver that loads and has no OpenCL in it.
            let lib = if arch == "arm" { "lib" } else { "lib64" };
            world.write(
                &format!("phone/vendor/{lib}/libOpenCL.so"),
                std::fs::read(root.join(format!("system/{lib}/libm.so"))).unwrap(),
            );
            let said =
                Said::of(installed(&world, &on).args(["--root", "phone", "--target", target]));
            said.only(&["driver-unloadable"]);
            said.finds(
                "error[driver-unloadable]",
                &[&format!("vendor/{lib}/"), "does not export clGetPlatformIDs"],
            );
            assert!(said.json["machines"][0]["system"].as_str().unwrap().ends_with(arch));
        }
    }
}
