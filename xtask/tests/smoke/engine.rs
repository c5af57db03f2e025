//! The engine, built for each target that can run here.

#[path = "../../../engine/tests/common/cases.rs"]
mod cases;

use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_rigs::{Adb, Device, shim_root};
use clforge_testkit::{android_root, data, run, workspace};
use serde_json::Value;

use crate::{assert_detail, check, evidence, only_run, statuses};

const B6: &str = "nets/g170-b6c96-s175395328-d26788732.bin.gz";
const B10: &str = "nets/g170e-b10c128-s1141046784-d204142634.bin.gz";
const EMBEDDED: &str = "engine/src/formats/embedded/network.bin";
const ON_THE_CPU: &str = "audit:pass start:pass model-load:pass your-model-load:skip \
    cpu-answer:pass play:pass opencl-load:skip kernel-build:skip known-answer:skip tuning:skip \
    replay:skip network:skip your-network:skip clean-exit:pass";

pub fn clforge(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clforge"));
    command.args(arguments).current_dir(workspace()).env_remove("CLFORGE_DEVICE");
    command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cross"));
    command
}

fn smoke(arguments: &[&str]) -> Command {
    clforge(&[&["smoke", "--json"], arguments].concat())
}

pub fn qemu(root: &Path) -> String {
    format!("--on=qemu:{}", root.display())
}

#[track_caller]
fn assert_all_pass(run: &Value) {
    let expected =
        |row: &str| row.replace(":skip", if row.starts_with("your-") { ":skip" } else { ":pass" });
    let expected: Vec<_> = ON_THE_CPU.split(' ').map(expected).collect();
    assert_eq!(statuses(run), expected.join(" "), "{run:#}");
}

fn engine_for(target: &str) -> PathBuf {
    let built = run(&mut clforge(&["build", "--json", "--target", target])).success().json();
    let program = built["artifacts"].as_array().unwrap().iter().find(|it| it["kind"] == "bin");
    program.unwrap()["path"].as_str().unwrap().into()
}

/// Every `stride`th recorded case of each network, on the CPU backend in fp32.
fn gives_the_reference_answers(target: &str, on: &[&str], nets: &[&str], stride: usize) {
    let program = engine_for(target);
    let engine = || clforge(&[&["run"], on, &["--", program.to_str().unwrap()]].concat());
    for net in nets {
        cases::check(&engine, &data(net), &["--backend=cpu", "--precision=fp32"], stride);
    }
}

#[test]
#[ignore = "needs PoCL"]
fn on_pocl_every_check_passes_and_it_is_no_gpu() {
    let mut command = smoke(&["--require=driver"]);
    let passed = only_run(&run(command.env("OCL_ICD_VENDORS", "libpocl.so.2")).success());
    assert_all_pass(&passed);
    assert_eq!(evidence(&passed), "native cpu");
}

#[test]
#[ignore = "needs time for a release build"]
fn with_no_driver_the_opencl_checks_are_skipped() {
    let nothing = tempfile::tempdir().unwrap();
    let mut command = smoke(&[]);
    command.env("OCL_ICD_VENDORS", nothing.path()).env_remove("OCL_ICD_FILENAMES");
    assert_eq!(statuses(&only_run(&run(&mut command).success())), ON_THE_CPU);
    run(command.arg("--require=driver")).exits(1).says("no kernel ran");
}

#[test]
#[ignore = "needs qemu and the shim"]
fn arm64_passes_over_the_shim_and_armv7_is_checked_statically() {
    let ran = run(&mut smoke(&["--target=android", &qemu(&shim_root())])).success();
    let runs = &ran.json()["runs"];
    assert_eq!((&*statuses(&runs[0]), &*evidence(&runs[0])), (ON_THE_CPU, "emulated none"));
    assert!(runs[0]["caveats"][0].as_str().unwrap().contains("shim"));
    assert_eq!(
        (&check(&runs[1], "audit")["status"], &*evidence(&runs[1])),
        (&"pass".into(), "static none")
    );
    assert_detail(&runs[1], "start", "cannot run android-armv7");
}

#[test]
#[ignore = "needs adbd, qemu, the shim and user namespaces"]
fn arm64_passes_on_an_attached_phone_that_is_found_unasked() {
    let rig = Adb::start(&[Device::android(shim_root())]);
    let mut command = smoke(&["--target=android-arm64", "--require=run"]);
    let run = only_run(&run(rig.attach(&mut command)).success());
    assert_eq!((run["machine"].as_str(), &*statuses(&run)), (Some(&*rig.on(0)), ON_THE_CPU));
}

#[test]
#[ignore = "needs qemu and the shim"]
fn arm64_reads_a_model_as_the_host_does() {
    let ran = run(&mut smoke(&[&qemu(&shim_root()), "--model", EMBEDDED])).success();
    assert_detail(&only_run(&ran), "your-model-load", "the same as on the host");
}

#[test]
#[ignore = "needs qemu and the shim"]
fn arm64_computes_in_fp16_only_where_the_core_has_it() {
    let program = engine_for("android-arm64");
    let beside = |name| Path::new(EMBEDDED).with_file_name(name);
    let recorded = std::fs::read(workspace().join(beside("katago.json"))).unwrap();
    let recorded = serde_json::from_slice(&recorded).unwrap();
    for (core, precision) in [("cortex-a76", "fp16"), ("cortex-a53", "fp32")] {
        let mut eval = clforge(&["run", &qemu(&shim_root()), "--", program.to_str().unwrap()]);
        eval.args(["eval", "--json", "--model", EMBEDDED, "--sgf"]).arg(beside("game.sgf"));
        let answer = run(eval.env("QEMU_CPU", core)).success().json();
        assert_eq!(answer["precision"], precision, "{core}");
        assert_eq!(cases::compare::disagreement(&answer, &recorded), None, "{core}");
    }
}

#[test]
#[ignore = "needs PoCL, adbd and user namespaces"]
fn a_host_with_no_driver_tunes_a_device_and_the_file_can_be_imported() {
    let (rig, scratch) = (Adb::start(&[Device::linux()]), tempfile::tempdir().unwrap());
    let (file, engine) = (scratch.path().join("tuning.json"), engine_for("host"));
    let mut tune = clforge(&["tune", "--on=adb", "--target=host", "--model", EMBEDDED, "--out"]);
    tune.arg(&file).args(["--", "--seconds=1", "--batch=1"]).env("OCL_ICD_VENDORS", scratch.path());
    run(rig.attach(&mut tune)).success();

    let with_cache = |arguments: &[&str]| {
        let mut command = Command::new(&engine);
        command.args(arguments).env("CLFORGE_ENGINE_CACHE", scratch.path().join("cache"));
        run(command.env("OCL_ICD_VENDORS", "libpocl.so.2"))
    };
    with_cache(&["selftest", "replay"]).exits(1);
    with_cache(&["tune", "--import", file.to_str().unwrap()]).success();
    with_cache(&["selftest", "replay"]).success().says("tuned");
}

mod with_data {
    use super::*;

    #[test]
    #[ignore = "needs qemu, the shim and the reference material"]
    fn android_arm64_gives_the_reference_answers_over_the_shim() {
        gives_the_reference_answers("android-arm64", &[&qemu(&shim_root())], &[B6], 17);
    }

    mod slow {
        use super::*;

        #[test]
        #[ignore = "needs qemu and the reference material"]
        fn linux_arm64_gives_the_reference_answers() {
            gives_the_reference_answers("linux-arm64", &[], &[B6], 17);
        }
    }
}

mod with_android_root {
    use super::*;

    #[test]
    #[ignore = "needs qemu and an Android root"]
    fn both_arm_abis_pass_on_real_bionic() {
        let mut command = smoke(&["--target=android", "--require=run", &qemu(&android_root())]);
        let document = run(&mut command).success().json();
        for (index, target) in ["android-arm64", "android-armv7"].into_iter().enumerate() {
            let run = &document["runs"][index];
            assert_eq!((run["target"].as_str(), &*statuses(run)), (Some(target), ON_THE_CPU));
        }
    }

    mod with_data {
        use super::*;

        #[test]
        #[ignore = "needs qemu, an Android root and the reference material"]
        fn both_arm_abis_give_the_reference_answers_on_real_bionic() {
            for target in ["android-arm64", "android-armv7"] {
                gives_the_reference_answers(target, &[&qemu(&android_root())], &[B6, B10], 17);
            }
        }
    }
}

mod slow {
    use clforge_rigs::ArmPocl;

    use super::*;

    #[test]
    #[ignore = "needs ARM PoCL, qemu and user namespaces"]
    fn an_android_build_tunes_and_evaluates_on_arm_pocl() {
        let rig = ArmPocl::start();
        let mut command = smoke(&["--on", &rig.on(), "--require=driver"]);
        // A kernel compiles for many seconds here, so once must do for every size of work-group.
        command
            .args(["--env=POCL_WORK_GROUP_SPECIALIZATION=0", "--env=CLFORGE_DRIVER_DEADLINE=900"]);
        let run = only_run(&run(rig.attach(&mut command)).success());
        assert_all_pass(&run);
        assert_eq!(
            (run["target"].as_str(), &*evidence(&run)),
            (Some("android-arm64"), "emulated cpu")
        );
    }
}
