//! Crates whose build scripts use cc, bindgen and CMake, and one that links `-lOpenCL`.

use std::process::Command;
use std::sync::Mutex;

use clforge_testkit::run;

use crate::{Built, Project, emulate, inspect, on_arm_linux, shared_target_dir};

/// The builds write the same files, so each test has them to itself while `check` runs.
fn with_built(arguments: &str, check: impl FnOnce(&Built)) {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let project = Project::fixture("scripts");
    let mut command = project.clforge(&format!("build --json --profile dev {arguments}"));
    command.env("CARGO_TARGET_DIR", shared_target_dir());
    // By itself bindgen would take the newest libclang, and the headers of the clang on PATH.
    let clang = clforge_testkit::tool("clang").canonicalize().unwrap();
    command.env("LIBCLANG_PATH", clang.with_file_name("../lib").canonicalize().unwrap());
    check(&Built::by(command.env("BINDGEN_EXTRA_CLANG_ARGS", "-DFROM_THE_USER=7")));
}

const ANSWERS: [(&str, &str); 2] = [("with-cc", "41 41 42\n"), ("with-cmake", "16\n")];

#[test]
#[ignore = "needs every target's toolchain, libclang, CMake and the crates"]
fn they_link_for_each_family() {
    with_built("-t android,linux-arm64,macos-arm64", |built| {
        assert_eq!(built.artifacts().len(), 4 * 4);
        for (name, answer) in ANSWERS.into_iter().chain([("with-bindgen", "28 4\n")]) {
            assert_eq!(on_arm_linux(&built.file("linux-arm64", name)).stdout, answer);
        }
        let linked = |target| built.file(target, "with-opencl");
        inspect("readelf -d", &linked("android-arm64")).says("[libOpenCL.so]");
        inspect("readelf -d", &linked("linux-arm64")).says("[libOpenCL.so.1]");
        inspect("llvm-otool-15 -L", &linked("macos-arm64")).says("OpenCL.framework");

        let findings = built.0["findings"].as_array().unwrap().iter();
        let warnings: Vec<_> = findings.filter(|it| it["severity"] == "warning").collect();
        assert_eq!(warnings.len(), 2, "{warnings:?}");
        assert!(
            warnings.iter().all(|it| it["summary"].as_str().unwrap().contains("before `main`"))
        );
    });
}

#[test]
#[ignore = "needs every target's toolchain, PoCL and cl-sys"]
fn the_forwarder_takes_the_place_of_the_link() {
    with_built("--forwarder -p with-opencl -t host,arm64-v8a,linux-arm64,macos-arm64", |built| {
        assert_eq!(built.0["findings"], serde_json::json!([]));
        let linked = |target| built.file(target, "with-opencl");
        run(&mut Command::new(linked("host"))).success().says("status 0");
        on_arm_linux(&linked("linux-arm64")).says("status -1001");
        let shim = clforge_rigs::shim_root();
        emulate("qemu-aarch64", &shim, &linked("android-arm64")).says("status -1001");
        assert!(!inspect("llvm-otool-15 -L", &linked("macos-arm64")).stdout.contains("OpenCL"));
    });
}

#[test]
#[ignore = "needs Rust's Android targets, pkg-config and its crate"]
fn the_pkg_config_crate_finds_the_targets_opencl_and_nothing_of_the_hosts() {
    let project = Project::program(
        "unsafe extern \"C\" { safe fn clFinish(queue: usize) -> i32; } fn main() { clFinish(0); }",
    );
    let manifest = std::fs::read_to_string(project.path("Cargo.toml")).unwrap();
    project.write("Cargo.toml", &(manifest + "[build-dependencies]\npkg-config = '0.3'\n"));
    project.write(
        "build.rs",
        r#"fn main() {
            pkg_config::probe_library("OpenCL").unwrap();
            pkg_config::probe_library("hosts").unwrap_err();
        }"#,
    );
    project.write("hosts.pc", "Name: hosts\nDescription: for this machine\nVersion: 1\n");
    let mut command = project.clforge("build --json -t arm64-v8a --profile dev");
    let built = Built::by(command.env("PKG_CONFIG_PATH", project.path("")));
    inspect("readelf -d", &built.file("android-arm64", "app")).says("[libOpenCL.so]");
}

mod with_android_root {
    use super::*;

    #[test]
    #[ignore = "needs qemu and an Android system root"]
    fn c_and_its_thread_local_variables_work_on_bionic() {
        with_built("-t android -p with-cc", |built| {
            for (target, qemu) in [("android-arm64", "qemu-aarch64"), ("android-armv7", "qemu-arm")]
            {
                let (name, answer) = ANSWERS[0];
                let ran =
                    emulate(qemu, &clforge_testkit::android_root(), &built.file(target, name));
                assert_eq!(ran.stdout, answer);
            }
        });
    }
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs every target's toolchain, libclang, CMake and the crates"]
    fn they_link_for_every_target() {
        with_built("-t all", |built| {
            assert_eq!(built.artifacts().len(), 4 * 11);
            for target in ["host", "linux-x86_64", "linux-rocm"] {
                for (name, answer) in ANSWERS.into_iter().chain([("with-opencl", "status 0\n")]) {
                    let ran = run(&mut Command::new(built.file(target, name)));
                    assert_eq!(ran.success().stdout, answer);
                }
            }
        });
    }
}
