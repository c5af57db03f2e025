//! Devices that are listed, and then misbehave or mislead.

use clforge_testkit::provisioned;
use clforge_twin_library::DRIVER_VARIABLE;

use crate::world::{Said, World};

fn twin(profile: &str, faults: &str) -> Said {
    World::with_twin(profile, faults).doctor()
}

#[test]
#[ignore = "needs PoCL"]
fn fault_13_a_compiler_that_crashes_or_claims_low_memory() {
    twin("adreno-650", "crash:build").finds(
        "error[compiler-crash]",
        &["Adreno(TM) 650", "SIGSEGV in clBuildProgram", "twin.icd"],
    );
    twin("adreno-650", "fail:build,code=-6").finds("error[build-failed]", &["not low memory"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_14_the_kernels_own_limit_is_obeyed_and_reported() {
    twin("mali-g72", "kernel-limit=64").only(&[]).finds("info[kernel-limit]", &["384", "gets 64"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_15_a_driver_that_exits_in_a_launch() {
    let words = ["while running a kernel", "Resource deadlock avoided"];
    twin("adreno-650", "exit:finish,log=Resource deadlock avoided")
        .finds("error[device-crash]", &words);
    twin("adreno-650", "fail:context").finds("error[device-failed]", &["creating a context"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_16_a_name_without_a_model_and_an_absurd_clock() {
    twin("adreno-650", "")
        .finds("info[misleading-strings]", &["Adreno(TM) 650", "no model number"]);
    twin("mali-g72", "").finds("info[misleading-strings]", &["5 MHz"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_17_a_device_that_runs_and_is_wrong() {
    let said = twin("powervr-g6230", "nan:read");
    said.finds("error[wrong-results]", &["PowerVR", "16 of 16"])
        .finds("info[embedded-profile]", &[]);
    assert_eq!(said.devices("status"), ["fails"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_26_clover_is_named_with_its_build_log() {
    twin("mesa-clover", "fail:build,log=cannot open file navi22-amdgcn-mesa-mesa3d.bc")
        .finds("error[build-failed]", &["amdgcn-mesa-mesa3d.bc"])
        .finds("warning[clover]", &["rocm-opencl-icd", "twin.icd"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_28_a_rare_wrong_value_fails_a_card_and_its_name_does_not() {
    twin("gfx1010", "wrong:read=7n").finds("error[wrong-results]", &["2 of 16"]);
    twin("gfx1010", "").only(&[]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_29_a_macs_cpu_passes_and_its_limit_is_named() {
    let said = twin("apple-intel-cpu", "kernel-limit=1");
    said.finds("warning[narrow-work-groups]", &["1024x1x1"]);
    assert_eq!(said.devices("status"), ["works"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_31_creating_a_kernel_is_a_stage_of_its_own() {
    twin("apple-m1", "fail:kernel").finds("error[kernel-rejected]", &["Apple M1", "-48"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_32_an_abort_after_correct_work() {
    for (fault, when) in [("abort:release", "releasing"), ("abort:unload", "exited")] {
        let said = twin("intel-iris-6100", fault);
        said.finds("warning[cleanup-crash]", &["SIGABRT", when]);
        assert_eq!(said.devices("checks")[0][0]["status"], "pass");
    }
}

#[test]
#[ignore = "needs Intel's CPU runtime"]
fn fault_38_fp16_storage_and_arithmetic_are_tested_apart() {
    let intel = provisioned("intel-opencl/lib/intel-ocl-cpu/libintelocl.so");
    for (part, words) in [("storage", "stores fp16"), ("arithmetic", "computes in fp16")] {
        let world = World::with_twin("gfx1030", &format!("spoil-fp16={part}"));
        let said = world.env(DRIVER_VARIABLE, &intel).doctor();
        said.only(&["fp16-wrong"]).finds("error[fp16-wrong]", &[words]);
        assert_eq!(said.devices("status"), ["fp32-only"]);
    }
}

#[test]
#[ignore = "needs PoCL"]
fn fault_49_apples_platform_answers_invalid_value() {
    twin("apple-m1", "fail:devices,code=-30")
        .only(&["virtual-mac"])
        .finds("error[virtual-mac]", &["-30"]);
}
