//! Android with no NDK.

use std::fs;
use std::process::Command;

use clforge_testkit::{compile_c, run, write};

use crate::{Built, Project, emulate, inspect};

#[test]
#[ignore = "needs Rust's Android targets"]
fn every_abi_gets_files_that_its_loader_accepts() {
    let project = Project::fixture("runtime");
    let built = Built::by(&mut project.clforge("build --json -t android,x86_64"));
    assert_eq!(built.artifacts().len(), 6);
    for (target, machine, linker, alignment) in [
        ("android-arm64", "AArch64", "linker64]", "0x4000"),
        ("android-armv7", "ARM", "linker]", "0x1000"),
        ("android-x86_64", "X86-64", "linker64]", "0x4000"),
    ] {
        let program = inspect("readelf -Whl", &built.file(target, "runtime"));
        let program = program.says(machine).says(&format!("/system/bin/{linker}"));
        let mut loads = program.stdout.lines().filter(|line| line.contains(" LOAD "));
        assert!(loads.all(|line| line.contains(alignment)), "{}", program.stdout);
        inspect("readelf -dn", &built.file(target, "libruntime.so"))
            .says("soname: [libruntime.so]")
            .says("Build ID");
    }
    let built = Built::by(&mut project.clforge("build --json -t arm64-v8a --bin runtime"));
    assert_eq!(built.artifacts().len(), 1);
    let program = built.file("android-arm64", "runtime");
    emulate("qemu-aarch64", &clforge_rigs::shim_root(), &program).says("dropped 2");
}

#[test]
#[ignore = "needs Rust's Android targets"]
fn the_artifact_follows_the_api_level_there_and_back() {
    let project = Project::program("fn main() {}");
    let at = |level: u32| {
        let built =
            Built::by(&mut project.clforge(&format!("build --json -t arm64-v8a -P {level}")));
        assert_eq!(built.artifacts()[0]["minimum_os"], format!("API level {level}"));
        let file = built.file("android-arm64", "app");
        let audit = run(project.clforge("audit --json").arg(&file)).success().json();
        assert_eq!(audit["binaries"][0]["api_level"], level);
        fs::read(file).unwrap()
    };
    let (first, second, third) = (at(21), at(28), at(21));
    assert!(first != second && first == third);
    let again = project.run("build -t arm64-v8a").success();
    assert!(!again.stderr.contains("Compiling"), "{}", again.stderr);
}

#[test]
#[ignore = "needs Rust's Android targets"]
fn a_function_of_a_later_level_links_only_from_that_level() {
    let project = Project::program(
        "unsafe extern \"C\" { safe fn getentropy(to: usize, size: usize) -> i32; }
         fn main() { getentropy(0, 0); }",
    );
    project
        .run("build -t arm64-v8a -P 27")
        .exits(1)
        .says("undefined symbol: getentropy")
        .says("--platform");
    project.run("build -t arm64-v8a -P 28").success();
}

#[test]
#[ignore = "needs Rust's Android targets"]
fn an_artifact_that_would_not_load_fails_the_build_each_time() {
    let project = Project::program("fn main() {}");
    for _ in 0..2 {
        let mut command = project.clforge("build --json -t arm64-v8a");
        command.env("RUSTFLAGS", "-Clink-arg=-Wl,-z,max-page-size=4096");
        let report = run(&mut command).exits(1).says("16 KiB").json();
        assert_eq!(report["findings"][0]["severity"], "error");
        assert_eq!(report["artifacts"], serde_json::json!([]));
    }
}

#[test]
#[ignore = "needs Rust's Android targets and clinfo"]
fn fault_34_a_cross_build_never_opens_the_hosts_opencl() {
    let project = Project::program("fn main() {}");
    let mark = project.beside("opened");
    let source = format!(
        "int creat(const char *, int);
         __attribute__((constructor)) static void opened(void) {{ creat({mark:?}, 0600); }}"
    );
    let driver = compile_c(project.beside("driver.so"), &source, &["-shared", "-fPIC"]);
    write(project.beside("vendors/tripwire.icd"), driver.to_str().unwrap());
    let vendors = project.beside("vendors");
    run(project.clforge("build -t arm64-v8a").env("OCL_ICD_VENDORS", &vendors)).success();
    assert!(!mark.exists());
    run(Command::new("clinfo").env("OCL_ICD_VENDORS", &vendors));
    assert!(mark.exists());
}

#[test]
#[ignore = "needs zig and LLVM's tools"]
fn c_gets_the_compilers_routines_and_bionics_own_functions() {
    let project = Project::empty();
    // On armv7 a direct call may become one of `__aeabi_memcpy`.
    let source = "double sin(double); void *memcpy(void *, const void *, __SIZE_TYPE__);
        volatile long double wide = 1.5; volatile long long count = 7;
        void *(*volatile copy)(void *, const void *, __SIZE_TYPE__) = memcpy;
        int main(int given, char **words) {
            copy(words[0], words[1], given - 1);
            return wide * wide + count / given + sin(given);
        }";
    let (source, program) = (project.write("a.c", source), project.path("a"));
    for abi in ["arm64-v8a", "armeabi-v7a", "x86_64"] {
        let env = project.run(&format!("env --json -t {abi}")).success().json();
        let mut cc = Command::new(env["tools"]["cc"].as_str().unwrap());
        run(cc.arg(&source).args(["-lm", "-o"]).arg(&program)).success();
        inspect("llvm-nm-15 -Du", &program).says("U memcpy@").says("U sin@");
        run(project.clforge("audit --deny-warnings").arg(&program)).success();
    }
}

mod with_android_root {
    use super::*;

    #[test]
    #[ignore = "needs qemu and an Android system root"]
    fn threads_unwinding_and_backtraces_work_on_bionic() {
        let project = Project::fixture("runtime");
        for level in [21, 28] {
            let built =
                Built::by(&mut project.clforge(&format!("build --json -t android -P{level}")));
            for (target, qemu) in [("android-arm64", "qemu-aarch64"), ("android-armv7", "qemu-arm")]
            {
                let program = built.file(target, "runtime");
                emulate(qemu, &clforge_testkit::android_root(), &program).says("dropped 2");
            }
        }
    }
}
