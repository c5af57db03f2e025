//! Each injected fault does what it says, when it says.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use crate::{COUNT, Program, context, evaluate};

const RIGHT: &str = "[0.0, 1.0, 2.0, 3.0]";

/// Three rounds of build, launch and read, on 4, 8 and 12 work-items.
fn rounds() -> Program {
    Program::new(|| {
        let context = context()?;
        println!("driver {:?}", context.device().describe().driver_version.unwrap());
        for round in 1..=3 {
            let mut kernel = context.build(COUNT, &format!("-DROUND={round}"))?.kernel("count")?;
            println!("round {round} {:?}", evaluate(&context, &mut kernel, 4 * round)?);
        }
        Ok(())
    })
}

fn right_rounds(stdout: &str) -> Vec<usize> {
    (1..=3).filter(|round| stdout.contains(&format!("round {round} {RIGHT}"))).collect()
}

#[test]
#[ignore = "needs PoCL"]
fn the_process_ends_in_the_chosen_call() {
    let program = rounds();
    for (fault, signal, code, finished) in [
        ("", None, Some(0), 3),
        ("abort:load", Some(6), None, 0),
        ("crash:build=2", Some(11), None, 1),
        ("crash:build,match=-DROUND=3", Some(11), None, 2),
        ("abort:launch=3", Some(6), None, 2),
        ("exit:launch=2,code=7", None, Some(7), 1),
        ("exit:finish,above=8", None, Some(1), 2),
        ("crash:launch,kernel=another", None, Some(0), 3),
        ("abort:release", Some(6), None, 3),
        ("abort:unload", Some(6), None, 3),
    ] {
        let output = program.command("real", fault).output().unwrap();
        let rounds = right_rounds(&String::from_utf8_lossy(&output.stdout)).len();
        let seen = (output.status.signal(), output.status.code(), rounds);
        assert_eq!(seen, (signal, code, finished), "{fault}: {output:?}");
    }
}

#[test]
#[ignore = "needs PoCL"]
fn calls_fail_with_the_chosen_code_and_log() {
    let program = rounds();
    for (fault, said) in [
        ("fail:load", "has no platform"),
        ("fail:devices,code=-30", "no device"),
        ("fail:context", "clCreateContext failed with CL_DEVICE_NOT_AVAILABLE"),
        ("fail:buffer,above=40", "clCreateBuffer failed with CL_MEM_OBJECT_ALLOCATION_FAILURE"),
        ("fail:build,code=-6,log=NumConstRegsError", "CL_OUT_OF_HOST_MEMORY (-6):\nNumConstRegs"),
        ("fail:kernel", "clCreateKernel failed with CL_INVALID_KERNEL (-48)"),
        ("fail:launch=2", "clEnqueueNDRangeKernel failed with CL_OUT_OF_RESOURCES"),
        ("fail:finish", "clFinish failed"),
        ("fail:read", "clEnqueueReadBuffer failed"),
        ("driver-version=r99", "driver \"r99\""),
    ] {
        program.run("mali-g72", fault).success().says(said);
    }
}

#[test]
#[ignore = "needs PoCL"]
fn only_the_chosen_reads_are_wrong() {
    let program = rounds();
    for (fault, right, shown) in [
        ("wrong:read=2n", &[1, 3][..], "[-1.0, 1.0, 2.0, 3.0]"),
        ("garbage:read=2+", &[1], "[-1.0, -2.0, -3.0, -4.0]"),
        ("nan:launch,match=-DROUND=1", &[2, 3], "[NaN, 1.0, 2.0, 3.0]"),
    ] {
        let ran = program.run("real", fault).says(shown).says(&format!("injecting {fault}"));
        assert_eq!(right_rounds(&ran.stdout), right, "{fault}");
    }
}

#[test]
#[ignore = "needs PoCL"]
fn a_fault_with_a_marker_fires_in_only_one_process() {
    let program = rounds();
    let folder = tempfile::tempdir().unwrap();
    let fault = format!("exit:build,code=9,once={}", folder.path().join("fired").display());
    program.run("real", &fault).exits(9);
    program.run("real", &fault).success().says("done");
}

#[test]
#[ignore = "needs PoCL"]
fn a_hang_does_not_end() {
    let mut command = rounds().command("real", "hang:launch,above=4");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(stderr.any(|line| line.unwrap().contains("injecting hang")));
    thread::sleep(Duration::from_secs(1));
    child.kill().unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.signal(), Some(9));
    assert_eq!(right_rounds(&String::from_utf8_lossy(&output.stdout)), [1]);
}

#[test]
#[ignore = "needs PoCL"]
fn bad_settings_give_no_platform_and_say_why() {
    let program = rounds();
    program.run("mali-g999", "").says("no device profile is named").says("has no platform");
    let mut command = program.command("real", "");
    command.env(clforge_twin_library::DRIVER_VARIABLE, clforge_twin_library::path());
    clforge_testkit::run(&mut command).says("cannot wrap a twin");
}
