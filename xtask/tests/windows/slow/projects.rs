//! Small projects, through each build system.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use clforge_testkit::{run, tool, workspace, write};
use tempfile::TempDir;

use crate::{built, clforge, wine};

const CHECK: &str = "smoke.checks = [{ name = 'kernel', run = 'doubler --verify' }]";

fn scratch() -> TempDir {
    tempfile::Builder::new().prefix("é z").tempdir().unwrap()
}

fn fixture(name: &str) -> TempDir {
    let (folder, from) = (scratch(), workspace().join("xtask/tests").join(name).join("."));
    run(Command::new("cp").arg("-R").arg(from).arg(folder.path())).success();
    folder
}

/// The names in a release's zip file, below its one folder.
fn names(file: &Path) -> Vec<String> {
    let mut zip = zip::ZipArchive::new(File::open(file).unwrap()).unwrap();
    let name = |index| String::from_utf8(zip.by_index(index).unwrap().name_raw().into()).unwrap();
    let count = zip::ZipArchive::new(File::open(file).unwrap()).unwrap().len();
    (0..count).map(name).map(|it| it.split_once('/').unwrap().1.to_owned()).collect()
}

fn read(file: &Path, flag: &str) -> String {
    run(Command::new(tool("llvm-readobj-15")).arg(flag).arg(file)).success().stdout
}

fn with_opencl() -> TempDir {
    let folder = scratch();
    let manifest = "[package]\nname = 'app'\nversion = '1.0.0'\nedition = '2024'\n\
        [lib]\nname = 'counter'\ncrate-type = ['cdylib', 'staticlib', 'rlib']\n[workspace]";
    write(folder.path().join("Cargo.toml"), manifest);
    let library = r#"#[link(name = "OpenCL")]
        unsafe extern "system" { safe fn clGetPlatformIDs(room: u32, to: usize, count: &mut u32) -> i32; }
        #[unsafe(no_mangle)]
        pub extern "C" fn count() -> i32 {
            let mut count = 0;
            match clGetPlatformIDs(0, 0, &mut count) { 0 => count as i32, error => error }
        }"#;
    write(folder.path().join("src/lib.rs"), library);
    write(folder.path().join("src/main.rs"), r#"fn main() { print!("{}", counter::count()); }"#);
    folder
}

#[test]
#[ignore = "needs zig and wine"]
fn rusts_threads_unwinding_and_backtraces_work() {
    let project = fixture("build/fixtures/runtime");
    let program = built(&mut clforge(project.path(), "build --json -t windows"), "runtime.exe");
    run(&mut wine(&program)).success().says("dropped 2");
}

#[test]
#[ignore = "needs zig, wine and PoCL"]
fn a_crate_reaches_opencl_by_its_imports_or_by_the_forwarder() {
    let project = with_opencl();
    for (flag, without) in [("", "1"), ("--forwarder", "-1001")] {
        let line = format!("build --json -t windows {flag}");
        let program = built(&mut clforge(project.path(), &line), "app.exe");
        assert_eq!(read(&program, "--coff-imports").contains("OpenCL.dll"), flag.is_empty());
        assert_eq!(run(&mut wine(&program)).success().stdout, "1");
        let ran = run(wine(&program).env("CLFORGE_OPENCL_LIBRARY", "absent.dll")).success();
        assert_eq!(ran.stdout, without);
    }
}

#[test]
#[ignore = "needs zig, wine and LLVM's tools"]
fn a_release_is_the_same_zip_from_any_folder_and_its_symbols_name_the_source() {
    let [(first, report), (second, _)] = [with_opencl(), with_opencl()].map(|project| {
        let line = "dist --json -t windows --require run --out out";
        let report = run(&mut clforge(project.path(), line)).success().json();
        (project, report)
    });
    let sums = |project: &TempDir| fs::read_to_string(project.path().join("out/SHA256SUMS"));
    assert_eq!(sums(&first).unwrap(), sums(&second).unwrap());
    let archive = &report["artifacts"][1];
    assert_eq!(archive["evidence"][0]["execution"], "emulated");
    assert_eq!(archive["minimum_os"], "Windows 10");

    let zip = Path::new(archive["path"].as_str().unwrap());
    let code = ["bin/app.exe", "bin/counter.dll", "lib/libcounter.a", "lib/libcounter.dll.a"];
    assert_eq!(Vec::from_iter(names(zip).into_iter().filter(|it| it.contains('/'))), code);
    run(clforge(first.path(), "audit -t windows --deny-warnings").arg(zip)).success();
    let mut smoke = clforge(first.path(), "smoke --require gpu --archive");
    run(smoke.arg(zip)).exits(1).says("This was wine");

    let manifest = fs::read(first.path().join("out/manifest.json")).unwrap();
    let manifest: serde_json::Value = serde_json::from_slice(&manifest).unwrap();
    let (folder, rest) =
        manifest["artifacts"][1]["build_ids"]["bin/app.exe"][0].as_str().unwrap().split_at(2);
    let debug = File::open(report["artifacts"][0]["path"].as_str().unwrap()).unwrap();
    zip::ZipArchive::new(debug).unwrap().extract(second.path()).unwrap();
    let symbols = format!("app-1.0.0-windows-x86_64-debug/.build-id/{folder}/{rest}.debug");
    let mut dump = Command::new(tool("llvm-dwarfdump-15"));
    run(dump.arg("--name=main").arg(second.path().join(symbols))).success().says("src/main.rs");
}

#[test]
#[ignore = "needs zig, wine, PoCL, CMake and Meson"]
fn cmake_and_meson_release_and_test_a_dll_that_has_no_dllexport() {
    for (system, other, resource) in [
        (
            "CMakeLists.txt",
            "meson.build",
            "enable_language(RC)\ntarget_sources(doubler PRIVATE about.rc)",
        ),
        (
            "meson.build",
            "CMakeLists.txt",
            "executable('about', 'main.c', import('windows').compile_resources('about.rc'), link_with: scale)",
        ),
    ] {
        let project = fixture("builders/project");
        let at = |name: &str| project.path().join(name);
        [other, "Makefile"].iter().for_each(|name| fs::remove_file(at(name)).unwrap());
        write(at(system), fs::read_to_string(at(system)).unwrap() + resource);
        write(at("about.rc"), "#include <windows.h>\n1 VERSIONINFO\nFILEOS VOS_NT\nBEGIN\nEND\n");
        write(at("clforge.toml"), CHECK);
        let builds = scratch();
        let verb = |line: &str| {
            let mut command = clforge(project.path(), line);
            command.args(["-t", "windows", "--build-dir"]).arg(builds.path());
            command
        };

        let program = if system == "meson.build" { "about.exe" } else { "doubler.exe" };
        let program = built(&mut verb("build --json"), program);
        assert!(read(&program, "--coff-resources").contains("VERSIONINFO"), "{system}");
        let dll = if system == "meson.build" { "libscale-1.dll" } else { "libscale.dll" };
        let exports = read(&program.with_file_name(dll), "--coff-exports");
        let exports = exports.lines().filter_map(|it| it.trim().strip_prefix("Name: "));
        assert_eq!(Vec::from_iter(exports), ["factor", "scale"], "{system}");

        run(&mut verb("dist --require run")).success();
        let names = names(&at("dist/doubler-1.2.3-windows-x86_64.zip"));
        for name in ["bin/doubler.exe", &format!("bin/{dll}"), "lib/libscale.dll.a"] {
            assert!(names.iter().any(|it| it == name), "{system}: {names:?}");
        }
        run(&mut verb("test")).success().says("Ran 2 tests");
    }
}

#[test]
#[ignore = "needs zig, wine and CMake"]
fn cxx_has_its_library_and_an_exception_leaves_a_dll() {
    let project = fixture("build/fixtures/native");
    let build = || {
        let mut command = clforge(project.path(), "build --json -t windows --build-dir");
        command.arg(project.path().join("builds"));
        command
    };
    let answer = run(wine(&built(&mut build(), "native.exe")).arg(project.path())).success().stdout;
    assert_eq!(answer, "caught no 1 0, threads 12 10 3, wide 1.125, file 5, zlib 8\r\n");

    // A thread-local variable cannot leave a DLL.
    let main = r#"#include <iostream>
        #include "thrower.h"
        int main() { try { refuse("no"); } catch (const Refusal &it) { std::cout << it.what(); } }"#;
    write(project.path().join("main.cpp"), main);
    let program = built(build().args(["--", "-DBUILD_SHARED_LIBS=ON"]), "native.exe");
    assert_eq!(run(&mut wine(&program)).success().stdout, "no");
}

#[test]
#[ignore = "needs zig, wine and CMake"]
fn windows_own_libraries_link_by_the_names_of_its_sdk() {
    let project = scratch();
    let lists = "cmake_minimum_required(VERSION 3.22)\nproject(names C)\nadd_executable(names names.c)\n\
        target_link_libraries(names Shlwapi runtimeobject.lib synchronization vfw32 wbemuuid)";
    write(project.path().join("CMakeLists.txt"), lists);
    let source = "#include <windows.h>\n#include <shlwapi.h>\n#include <winstring.h>\n\
        int main(int count) { WakeByAddressAll(&count); return StrToIntA(\"7\") + WindowsGetStringLen(0); }";
    write(project.path().join("names.c"), source);
    let mut build = clforge(project.path(), "build --json -t windows --build-dir builds");
    run(&mut wine(&built(&mut build, "names.exe"))).exits(7);
}

#[test]
#[ignore = "needs zig and wine"]
fn a_crash_is_no_expected_failure_and_a_script_cannot_run() {
    let project = scratch();
    let lists = "cmake_minimum_required(VERSION 3.22)\nproject(crash C)\nenable_testing()\n\
        add_executable(crash crash.c)\nforeach(way page stack fast abort exit)\n\
        add_test(NAME ${way} COMMAND crash ${way})\n\
        set_tests_properties(${way} PROPERTIES WILL_FAIL TRUE)\nendforeach()";
    write(project.path().join("CMakeLists.txt"), lists);
    let source = r#"#include <stdlib.h>
        int main(int count, char **words) {
            if (*words[1] == 'p') *(volatile int *)8 = 1;
            while (*words[1] == 's') __asm__ volatile("push %rax");
            if (*words[1] == 'f') __asm__ volatile("mov $7, %ecx; int $0x29");
            if (*words[1] == 'a') abort();
            return 1;
        }"#;
    write(project.path().join("crash.c"), source);
    let ran = run(&mut clforge(project.path(), "test --json --on wine --build-dir builds"));
    assert_ne!(ran.code, Some(0));
    let report = ran.json();
    let runs = report["runs"].as_array().unwrap();
    let passed = runs.iter().filter(|it| it["status"] == "pass").map(|it| &it["program"]);
    assert_eq!(runs.len(), 5);
    assert_eq!(Vec::from_iter(passed), ["exit"]);
    let script = write(project.path().join("script.sh"), "#!/bin/sh\n");
    run(&mut wine(&script)).exits(1).says("no Windows program");
}

#[test]
#[ignore = "needs wine"]
fn a_batch_file_runs_apart_from_the_users_home_and_its_children_end_with_it() {
    let folder = scratch();
    let lines = "@echo [%~1]\r\n@dir /b \"%USERPROFILE%\\Documents\"\r\n@exit /b 3\r\n";
    let mut batch = wine(&write(folder.path().join("a check.bat"), lines));
    let ran = run(batch.arg("a b").env("WINEARCH", "win32")).exits(3);
    assert_eq!(ran.stdout.trim(), "[a b]");

    let mark = format!("mark{}", std::process::id());
    let line = format!("run --on wine --timeout 10 -- cmd /c cmd /c pause {mark}");
    let mut waiting = clforge(folder.path(), &line).stdin(Stdio::piped()).spawn().unwrap();
    let _input = waiting.stdin.take();
    assert_eq!(waiting.wait().unwrap().code(), Some(124));
    run(Command::new("pgrep").args(["-f", &mark])).exits(1);
}
