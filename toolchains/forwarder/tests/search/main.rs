//! The search for a driver exists twice, in clforge-opencl and in the forwarder's C. Both meet
//! the same machines here.

#![cfg(target_os = "linux")]

mod machine;

use std::path::PathBuf;
use std::process::Command;

use clforge_opencl::{FUNCTIONS, LIBRARY_VARIABLE, System};
use clforge_testkit::{run, write};

use crate::machine::{Machine, loader, pocl};

const SQUARES: &str = include_str!("c/squares.c");
const ANSWER: &str = "[0, 1, 4, 9]";

fn both(machine: &Machine) -> [Command; 2] {
    [machine.rust_program(), machine.c_program(System::Linux, SQUARES)]
}

#[track_caller]
fn all_say(programs: &mut [Command], text: &str) {
    for program in programs {
        run(program).success().says(text);
    }
}

/// A library with one device of this `cl_device_type`, which is named after it.
fn lister(machine: &Machine, name: &str, platforms: u32, device_type: u32) -> PathBuf {
    let flags = format!(r#"-DNAME="{name}" -DPLATFORMS={platforms} -DTYPE={device_type}"#);
    machine.library(name, include_str!("c/lister.c"), &flags.split(' ').collect::<Vec<_>>())
}

#[test]
#[ignore = "needs PoCL and the OpenCL headers"]
fn fault_03_a_kernel_runs_through_a_driver_of_any_known_name() {
    let machine = Machine::new();
    let mut programs = both(&machine);
    for name in ["libOpenCL.so", "libGLES_mali.so", "libmali.so", "libPVROCL.so"] {
        machine.install(&[(name, &loader())]);
        all_say(&mut programs, ANSWER);
    }
}

#[test]
#[ignore = "needs PoCL and the OpenCL headers"]
fn fault_03_the_forwarder_for_android_finds_the_vendors_folders_of_its_own_width() {
    let machine = Machine::new();
    for (system, own, other) in
        [(System::Android64, "lib64", "lib"), (System::Android32, "lib", "lib64")]
    {
        let mut program = [machine.c_program(system, SQUARES)];
        for path in [
            "/vendor/LIB/libOpenCL.so",
            "/vendor/LIB/egl/libGLES_mali.so",
            "/system/vendor/LIB/libPVROCL.so",
            "/system/LIB/egl/libGLES_mali.so",
        ] {
            machine.install(&[(&path.replace("LIB", own), &loader())]);
            all_say(&mut program, ANSWER);
            machine.install(&[(&path.replace("LIB", other), &loader())]);
            all_say(&mut program, "-1001");
        }
    }
}

#[test]
#[ignore = "needs PoCL and the OpenCL headers"]
fn fault_04_a_kernel_runs_through_pixels_gate() {
    let machine = Machine::new();
    let hidden = machine.path("behind-the-gate");
    std::os::unix::fs::symlink(loader(), &hidden).unwrap();
    let flag = format!("-DLOADER={hidden:?}");
    let gate = machine.library("gate", include_str!("c/gate.c"), &[&flag]);
    let [rust, linux] = both(&machine);
    let mut programs = [rust, linux, machine.c_program(System::Android64, SQUARES)];
    for name in ["libOpenCL-pixel.so", "libOpenCL-car.so"] {
        machine.install(&[(name, &gate)]);
        all_say(&mut programs, ANSWER);
    }
}

#[test]
#[ignore = "needs PoCL and the OpenCL headers"]
fn fault_37_the_versioned_name_is_enough() {
    let machine = Machine::new();
    machine.install(&[("libOpenCL.so.1", &loader())]);
    all_say(&mut both(&machine), ANSWER);
}

#[test]
#[ignore = "needs PoCL and the OpenCL headers"]
fn a_driver_that_is_meant_for_a_loader_works_without_one() {
    let machine = Machine::new();
    for mut program in both(&machine) {
        run(program.env(LIBRARY_VARIABLE, pocl())).success().says(ANSWER);
    }
}

#[test]
#[ignore = "needs PoCL and the OpenCL headers"]
fn fault_43_the_library_that_offers_most_is_chosen_wherever_it_stands() {
    let machine = Machine::new();
    let mut programs = both(&machine);
    let worst_first = [
        write(machine.path("damaged"), "not a library"),
        machine.library("unrelated", "int unrelated;", &[]),
        lister(&machine, "no-platform", 0, 0),
        lister(&machine, "no-device", 1, 0),
        lister(&machine, "cpu", 1, 2),
        lister(&machine, "gpu", 1, 4),
    ];
    for (best, name) in [(4, "device cpu;"), (5, "device gpu;")] {
        for worse in &worst_first[..best] {
            for [first, second] in [[worse, &worst_first[best]], [&worst_first[best], worse]] {
                machine.install(&[("libOpenCL.so.1", first), ("libOpenCL.so", second)]);
                all_say(&mut programs, name);
            }
        }
    }
}

#[test]
#[ignore = "needs PoCL and the OpenCL headers"]
fn the_variable_replaces_the_search() {
    let machine = Machine::new();
    machine.install(&[("libOpenCL.so.1", &lister(&machine, "gpu", 1, 4))]);
    let cpu = lister(&machine, "cpu", 1, 2);
    for (mut program, failure) in both(&machine).into_iter().zip(["absent was not found", "-1001"])
    {
        run(program.env(LIBRARY_VARIABLE, &cpu)).success().says("device cpu;");
        run(program.env(LIBRARY_VARIABLE, "")).success().says("device gpu;");
        run(program.env(LIBRARY_VARIABLE, machine.path("absent"))).success().says(failure);
    }
}

#[test]
#[ignore = "needs PoCL and the OpenCL headers"]
fn no_driver_and_a_missing_function_are_errors() {
    let machine = Machine::new();
    let [mut rust, mut c] = both(&machine);
    run(&mut rust).success().says("no OpenCL driver: found neither libOpenCL.so.1 nor");
    run(&mut c).success().says("clGetPlatformIDs(1, &platform, NULL): -1001");
    machine.install(&[("libOpenCL.so", &machine.library("unrelated", "int unrelated;", &[]))]);
    run(&mut rust).success().says("libOpenCL.so does not export clGetPlatformIDs");
    machine.install(&[("libOpenCL.so", &lister(&machine, "gpu", 1, 4))]);
    run(&mut rust).success().says("the OpenCL library lacks clCreateContext");
    run(&mut c).success().says("clCreateContext(NULL, 1, &device, NULL, NULL, &error): -59");
}

#[test]
#[ignore = "needs PoCL"]
fn every_function_can_be_called_where_there_is_no_driver() {
    let machine = Machine::new();
    // More zeros than any function has parameters. It is the caller who takes them off the stack.
    let (types, zeros) = (["long"; 16].join(", "), ["0"; 16].join(", "));
    let call =
        |name| format!("{{ int {name}({types}); printf(\"{name} %d\\n\", {name}({zeros})); }}");
    let calls: String = FUNCTIONS.iter().map(|function| call(function.name)).collect();
    let source = format!("#include <stdio.h>\nint main(void) {{ {calls} }}");
    let ran = run(&mut machine.c_program(System::Linux, &source)).success();
    assert_eq!(ran.stdout.lines().count(), FUNCTIONS.len());
    ran.says("clFinish -1001\n").says("clCreateBufferWithProperties 0\n");
}
