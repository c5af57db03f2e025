//! `--from` on the error lines that people paste.

use std::fs;

use clforge_testkit::{run, workspace};

use crate::files::pasted;
use crate::world::{World, clforge};

const HEALTHY: &str = "Number of platforms   1
  Platform Name   NVIDIA CUDA
  Platform Name   NVIDIA CUDA
Number of devices   1
  Device Name   GeForce
  Device Type   GPU
  Error Correction support   No
  Local memory size   49152 (48KiB)
";

/// A line, the finding that it gives, and words of that finding.
const LINES: &str = r#"
./go: error while loading shared libraries: libOpenCL.so.1: cannot open shared object file | no-loader | ocl-icd-libopencl1
OSError: libOpenCL.so: cannot open shared object file | program-no-loader | ocl-icd-opencl-dev
/usr/lib/x86_64-linux-gnu/a.so: libtinfo.so.5: cannot open shared object file | program-dependency | apt install libtinfo5
./go: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by ./go) | glibc-too-new | --glibc
./go: /opt/libOpenCL.so.1: version `OPENCL_2.1' not found | program-needs-newer | VERSION=120
./go: symbol lookup error: ./go: undefined symbol: clCreateBufferWithProperties | program-needs-newer | VERSION=120
./go: symbol lookup error: ./libx.so: undefined symbol: close_all | unresolved-import | LD_LIBRARY_PATH
libOpenCL.so.1: wrong ELF class: ELFCLASS32 | wrong-architecture | audit
CANNOT LINK EXECUTABLE "./go": library "libOpenCL.so" not found | android-driver-name | --forwarder
CANNOT LINK EXECUTABLE "/data/data/com.termux/go": library "libOpenCL.so" not found | android-driver-name | pkg install
java.lang.UnsatisfiedLinkError: dlopen failed: library "libcutils.so" not found | opencl-shipped | Ship no
java.lang.UnsatisfiedLinkError: dlopen failed: library "libc++_shared.so" not found | program-dependency | each ABI
E linker: library "/vendor/lib64/libOpenCL.so" is not accessible for the namespace "x" | android-app-blocked | bare name
dlopen failed: cannot locate symbol "getrandom" referenced by "libgo.so" | unresolved-import | newer Android
dlopen failed: "/data/app/libgo.so" is 32-bit instead of 64-bit | wrong-architecture | audit
dlopen failed: "libgo.so" has text relocations | load-refused | audit
dyld[71]: Library not loaded: @rpath/libzip.5.dylib | program-dependency | @rpath
dyld: Symbol not found: _clCreateCommandQueueWithProperties | program-needs-newer | VERSION=120
The code execution cannot proceed because OpenCL.dll was not found. | no-loader | GPU's driver from its maker
The program can't start because MSVCP140.dll is missing from your computer. | program-dependency | Redistributable
/usr/bin/ld: cannot find -lOpenCL: No such file or directory | link-failed | ocl-icd-opencl-dev
aarch64-linux-android-ld.lld: error: unable to find library -lOpenCL | link-failed | --target android
/usr/bin/ld: -lOpenCL kann nicht gefunden werden | link-failed | ocl-icd-opencl-dev
ld: library not found for -lOpenCL | link-failed | -framework OpenCL
LINK : fatal error LNK1181: cannot open input file 'OpenCL.lib' | link-failed | SDK
Could NOT find OpenCL (missing: OpenCL_LIBRARY OpenCL_INCLUDE_DIR) | link-failed | opencl-headers
a.c:(.text+0x1f): undefined reference to `clGetPlatformIDs' | link-failed | after the files
a.c:1:10: fatal error: CL/cl.h: No such file or directory | headers-missing | opencl-headers
what(): OpenCL error at /home/a/b.cpp, line 9, error CL_PLATFORM_NOT_FOUND_KHR | no-driver | pocl-opencl-icd
pyopencl._cl.LogicError: clGetPlatformIDs failed: PLATFORM_NOT_FOUND_KHR | no-driver | GPU's maker
C:\go\go.exe: clGetPlatformIDs returned -1001 | no-driver | Windows Update
clEnqueueNDRangeKernel failed (-54) | kernel-limit | CL_INVALID_WORK_GROUP_SIZE
clSetKernelArg: -51 | opencl-error | CL_INVALID_ARG_SIZE
Error creating OpenCL context: clCreateContext: 999 | opencl-error | clforge doctor
"#;

fn rows() -> impl Iterator<Item = [&'static str; 3]> {
    LINES.trim().lines().map(|row| Vec::from_iter(row.split(" | ")).try_into().unwrap())
}

#[test]
fn an_error_line_alone_gets_the_advice_of_its_cause_and_system() {
    for [line, id, words] in rows() {
        pasted(line).only(&[id]).finds(&format!("error[{id}]"), &[line, words]);
    }
}

#[test]
fn no_error_line_is_lost_wherever_it_stands_in_a_listing() {
    let mut random = fastrand::Rng::with_seed(7);
    let unknown = ["main:12: ask the moon : error -77", "Killed", "HSA exception: queue is gone"];
    for line in rows().map(|[line, ..]| line).chain(unknown) {
        let mut lines: Vec<_> = HEALTHY.lines().collect();
        lines.truncate(random.usize(1..=lines.len()));
        lines.insert(random.usize(..=lines.len()), line);
        let said = pasted(lines.join(["\n", "\r\n", "\n> "][random.usize(..3)]));
        let worst = &said.json["findings"][0];
        let is_shown = worst["evidence"][0].as_str().is_some_and(|it| it.starts_with(line));
        assert!(is_shown && worst["severity"] != "info", "{lines:#?} {worst:#}");
    }
}

#[test]
fn the_line_on_which_clinfo_stopped_is_an_error() {
    let amd =
        fs::read_to_string(workspace().join("toolchains/devices/tests/clinfo/fixtures/amd.txt"));
    pasted(amd.unwrap() + "ERROR: clBuildProgram(-11)").only(&["build-failed"]);
    pasted(
        "Number of platforms 1\nPlatform Name ARM Platform\ngather:9: number of devices : error -6",
    )
    .finds("error[platform-empty]", &["CL_OUT_OF_HOST_MEMORY"]);
    for (step, id) in [("create context", "device-failed"), ("create kernel", "kernel-rejected")] {
        let line =
            format!("Preferred work group size multiple   <getWGsizes:9: {step} : error -6>\n");
        pasted(format!("{HEALTHY}{line}"))
            .only(&[id])
            .finds(&format!("error[{id}]"), &[step, "nvidia_uvm"]);
    }
    let log: String = (0..30).map(|line| format!("note {line}\n")).collect();
    let failed = "Preferred work group size multiple   <getWGsizes:9: build program : error -11>\n";
    pasted(format!("{HEALTHY}=== CL_PROGRAM_BUILD_LOG ===\n{log}{failed}"))
        .finds("error[build-failed]", &["note 0", "error -11"]);
}

#[test]
fn no_platform_gets_the_advice_of_the_system_that_was_pasted() {
    for (prompt, words) in [
        ("u0_a7@localhost ~> clinfo", "pkg install opencl-vendor-driver"),
        ("panther:/data/local/tmp $ ./clinfo", "--on adb"),
        (r"PS C:\tools> .\clinfo", "Windows Update"),
        ("kim@MacBook-Air ~ % clinfo", "OpenCL.framework"),
        ("[kim@archlinux ~/src]$ clinfo", "sudo pacman -S pocl"),
        ("[kim@fedora ~]$ clinfo", "sudo dnf install pocl"),
        ("$ clinfo", "GPU's maker"),
    ] {
        let said = pasted(format!("{prompt}\nNumber of platforms   0\n"));
        said.only(&["no-driver"]).finds("error[no-driver]", &[words]);
        assert!(!said.fix("no-driver").contains("apt"), "{prompt}");
    }
    pasted(format!("{HEALTHY}$ clinfo\nNumber of platforms   0\n")).only(&["program-sees-less"]);
}

#[test]
fn a_healthy_listing_is_no_verdict() {
    let optional =
        "  Max sub-groups   <printDeviceInfo:7: get CL_DEVICE_MAX_NUM_SUB_GROUPS : error -30>\n";
    pasted(format!("I get this error:\n{HEALTHY}{optional}")).only(&[]);
    let world = World::empty();
    let ran = run(clforge().args(["doctor", "--from"]).arg(world.write("paste", HEALTHY)));
    assert!(!ran.success().says("info[device-untested]").stdout.contains("No fault"));
}
