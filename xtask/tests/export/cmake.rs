use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_targets::Target;
use clforge_testkit::{Ran, run, tool, write};

use crate::{audited, clforge, export, needs_opencl, project, scratch};

/// Configures `source` into `folder/build`.
fn configure(source: &Path, folder: &Path, definitions: &[(&str, &Path)]) -> Ran {
    let mut command = Command::new(tool("cmake"));
    command.args(["-G", "Ninja", "-S"]).arg(source).arg("-B").arg(folder.join("build"));
    command.args(definitions.iter().map(|(name, value)| format!("-D{name}={}", value.display())));
    run(&mut command)
}

fn install(folder: &Path) -> PathBuf {
    let cmake = |arguments: &[&str]| {
        let mut command = Command::new(tool("cmake"));
        // CMake would keep an installed file whose time is within a second of the new one's.
        run(command.args(arguments).current_dir(folder).env("CMAKE_INSTALL_ALWAYS", "1"))
    };
    cmake(&["--build", "build"]).success();
    cmake(&["--install", "build", "--prefix", "installed"]).success();
    folder.join("installed")
}

fn build(arguments: &str, folder: &Path) -> PathBuf {
    let file = folder.join("toolchain.cmake");
    export(&format!("--format cmake {arguments}"), &file);
    configure(&project(), folder, &[("CMAKE_TOOLCHAIN_FILE", &file)]).success();
    install(folder)
}

#[test]
#[ignore = "needs CMake, and provisions each target's compiler"]
fn a_freestanding_project_finds_opencl_and_links_for_every_target() {
    // The slow tests link for Windows.
    for target in Target::all().iter().filter(|it| it.family != clforge_targets::Family::Windows) {
        let (folder, arguments) = (scratch(), format!("--target {target}"));
        let installed = build(&arguments, folder.path());
        let binaries = audited(&installed, &arguments, &["opencl-linked"]);
        assert!(binaries.len() == 3 && binaries.iter().all(needs_opencl), "{target}: {binaries:?}");
        audited(&folder.path().join("build/platforms"), &arguments, &["opencl-linked"]);
    }
}

#[test]
#[ignore = "needs CMake and a driver, and provisions a compiler"]
fn the_forwarder_takes_the_librarys_place_and_a_new_plan_takes_effect() {
    let folder = scratch();
    let installed = build("--target android-arm64 --platform 24", folder.path());
    assert!(audited(&installed, "", &["opencl-linked"]).iter().all(needs_opencl));
    build("--target android-arm64 --platform 28 --forwarder", folder.path());
    assert_eq!(audited(&installed.join("bin/platforms"), "", &[])[0]["api_level"], 28);

    let folder = scratch();
    let program = build("--target linux-x86_64 --forwarder", folder.path()).join("bin/platforms");
    assert!(!needs_opencl(&audited(&program, "--target linux-x86_64", &[])[0]));
    if cfg!(target_arch = "x86_64") {
        run(&mut Command::new(&program)).success();
        run(Command::new(&program).env("CLFORGE_OPENCL_LIBRARY", "absent.so")).exits(3);
    }
}

/// As Gradle's does, it brings its own compiler and confines searches to its own root.
fn foreign_toolchain(folder: &Path, target: &str) -> PathBuf {
    let tools =
        &run(&mut clforge(&format!("env --json --target {target}"))).success().json()["tools"];
    let compiler = format!("exec '{}' \"$@\"", tools["cc"].as_str().unwrap());
    let compiler = clforge_testkit::fake_program(folder.join("foreign-cc"), &compiler);
    let text = format!(
        "set(CMAKE_SYSTEM_NAME Android)\nset(CMAKE_SYSTEM_VERSION 1)\nset(CMAKE_C_COMPILER {compiler:?})
         list(APPEND CMAKE_FIND_ROOT_PATH {folder:?})
         set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)\nset(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)\n"
    );
    write(folder.join("foreign.cmake"), text)
}

#[test]
#[ignore = "needs CMake, and provisions a compiler"]
fn one_file_serves_each_abi_under_another_toolchain_file() {
    let folder = scratch();
    let file = folder.path().join("opencl.cmake");
    export("--format cmake --target android", &file);
    let under_foreign = |abi: &str, target, included: &Path| {
        let own = folder.path().join(abi);
        let toolchain = foreign_toolchain(&own, target);
        let definitions = [
            ("CMAKE_TOOLCHAIN_FILE", &*toolchain),
            ("CMAKE_PROJECT_INCLUDE", included),
            ("ANDROID_ABI", Path::new(abi)),
        ];
        configure(&project(), &own, &definitions)
    };
    let nothing = write(folder.path().join("empty.cmake"), "");
    under_foreign("without", "android-arm64", &nothing).exits(1).says("Could NOT find OpenCL");
    for abi in ["arm64-v8a", "armeabi-v7a"] {
        under_foreign(abi, abi, &file).success().says("foreign-cc").says("libOpenCL.stub");
        audited(&install(&folder.path().join(abi)), &format!("--target {abi}"), &["opencl-linked"]);
    }
    under_foreign("x86_64", "android-x86_64", &file).exits(1).says("abiFilters");
}

#[test]
#[ignore = "needs CMake, and provisions a compiler and zlib"]
fn zlib_is_found_unasked_and_the_users_own_comes_first() {
    let folder = scratch();
    let at = |name: &str| folder.path().join(name);
    export("--format cmake --target linux-arm64", &at("toolchain.cmake"));
    let script = "cmake_minimum_required(VERSION 3.16)\nproject(finds C)\n\
        find_package(ZLIB REQUIRED)\nmessage(\"<${ZLIB_INCLUDE_DIR} ${ZLIB_LIBRARY}>\")\n\
        message(\"version ${ZLIB_VERSION_STRING}.\")\n\
        find_file(LATER include/zlib.h PATHS / NO_CACHE)\nmessage(\"later: ${LATER}\")";
    write(at("CMakeLists.txt"), script);
    write(at("mine/include/zlib.h"), "#define ZLIB_VERSION \"1.2.13\"");
    write(at("mine/lib/libz.a"), "");
    let mine = at("mine").display().to_string();
    let find = |prepare: &dyn Fn(&mut Command)| {
        let _ = std::fs::remove_file(at("build/CMakeCache.txt"));
        let mut cmake = Command::new(tool("cmake"));
        cmake.args(["-G", "Ninja", "-B", "build", "--toolchain", "toolchain.cmake"]);
        prepare(cmake.current_dir(&folder));
        run(&mut cmake).success()
    };
    // The machine's own prefix holds nothing for the target.
    for usr in ["/usr", "//usr/."] {
        let found = find(&|cmake| _ = cmake.env("CMAKE_PREFIX_PATH", usr));
        let said = found.says("/runtimes/zlib-aarch64").stderr;
        let version = said.lines().find_map(|it| it.strip_prefix("version ")).unwrap();
        assert!(["1.4.", "1.4.0."].contains(&version), "{version}");
    }
    let expected = format!("<{mine}/include {mine}/lib/libz.a>");
    for name in ["CMAKE_PREFIX_PATH", "ZLIB_ROOT"] {
        find(&|cmake| _ = cmake.env(name, &mine)).says(&expected);
        let found = find(&|cmake| _ = cmake.arg(format!("-D{name}={mine}"))).says(&expected);
        // A package's root serves no other search.
        assert_eq!(found.stderr.contains(&format!("later: {mine}")), name != "ZLIB_ROOT");
    }
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs CLBlast's source and CMake"]
    fn clblast_builds_for_linux_arm64() {
        let folder = scratch();
        let file = folder.path().join("toolchain.cmake");
        export("--format cmake --target linux-arm64", &file);
        let definitions = [
            ("CMAKE_TOOLCHAIN_FILE", &*file),
            ("TUNERS", Path::new("OFF")),
            // Unoptimised, it compiles sooner.
            ("CMAKE_BUILD_TYPE", Path::new("Debug")),
            ("CMAKE_CXX_FLAGS_DEBUG", Path::new("-O0 -g0")),
        ];
        configure(&clforge_testkit::provisioned("clblast"), folder.path(), &definitions).success();
        let library = install(folder.path()).join("lib/libclblast.so");
        let binaries = audited(&library, "--target linux-arm64", &["opencl-linked"]);
        assert!(binaries[0]["machine"] == "arm64" && needs_opencl(&binaries[0]), "{binaries:?}");
    }
}
