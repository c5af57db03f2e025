//! Conan and vcpkg, building a library of the test's own with what `clforge env` gives them.

use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::{provisioned, run, write};

use crate::{audited, clforge, export, scratch};

/// Each with CMake's name for its system.
const TARGETS: [(&str, &str); 4] = [
    ("android-armv7", "Android"),
    ("linux-arm64", "Linux"),
    ("macos-arm64", "Darwin"),
    ("host", "Linux"),
];

#[test]
#[ignore = "needs zig"]
fn the_profile_and_the_triplet_name_the_target_and_its_minimum() {
    run(&mut clforge("env -t linux-arm64 --glibc 2.31 --format conan"))
        .success()
        .says("\nos=Linux\narch=armv8\ncompiler=clang\n")
        .says("user.clforge:toolchain=zig, glibc 2.31\n");
    run(&mut clforge("env -t macos-x86_64 --macos-min 12 --format vcpkg"))
        .success()
        .says("set(VCPKG_TARGET_ARCHITECTURE \"x64\")")
        .says("set(VCPKG_OSX_DEPLOYMENT_TARGET \"12.0\")");
}

mod slow {
    use super::*;

    /// A static library, and a program that proves that it links.
    fn library(folder: &Path) -> PathBuf {
        write(folder.join("twice.c"), "int twice(int n) { return 2 * n; }");
        write(folder.join("main.c"), "int twice(int);\nint main(void) { return twice(0); }");
        let cmake = "cmake_minimum_required(VERSION 3.20)\nproject(twice C)
            add_library(twice twice.c)\nadd_executable(main main.c)
            target_link_libraries(main twice)\ninstall(TARGETS twice)
            install(TARGETS main DESTINATION tools/${CMAKE_SYSTEM_NAME})";
        write(folder.join("CMakeLists.txt"), cmake);
        folder.to_owned()
    }

    #[test]
    #[ignore = "needs Conan, CMake and make"]
    fn conan_builds_a_recipe_for_each_kind_of_target() {
        let scratch = tempfile::tempdir().unwrap();
        let recipe = library(&scratch.path().join("recipe"));
        let text = "from conan import ConanFile\nfrom conan.tools.cmake import CMake\n\
            class Twice(ConanFile):\n  name, version = 'twice', '1.0'\n  exports_sources = '*'\n  \
            settings = 'os', 'arch', 'compiler', 'build_type'\n  generators = 'CMakeToolchain'\n  \
            def build(self):\n    CMake(self).configure()\n    CMake(self).build()\n  \
            def package(self):\n    CMake(self).install()\n";
        write(recipe.join("conanfile.py"), text);
        export("--format conan", &scratch.path().join("build"));
        for (target, system) in TARGETS {
            export(&format!("-t {target} --format conan"), &scratch.path().join(target));
            let mut conan = Command::new(provisioned("managers/bin/conan"));
            conan.args(["create", "recipe", "--no-remote", "--format=json", "-pr:b=./build"]);
            conan.arg(format!("-pr:h=./{target}")).env("CONAN_HOME", scratch.path().join("home"));
            let made = run(conan.current_dir(&scratch)).success().json();
            let package =
                Path::new(made["graph"]["nodes"]["1"]["package_folder"].as_str().unwrap());
            audited(&package.join("tools").join(system), &format!("-t {target}"), &["build-path"]);
        }
    }

    #[test]
    #[ignore = "needs vcpkg, CMake and Ninja"]
    fn vcpkg_builds_a_port_for_each_kind_of_target() {
        let scratch = scratch();
        let at = |name: &str| scratch.path().join(name);
        let port = library(&at("ports/twice"));
        write(port.join("vcpkg.json"), r#"{"name": "twice", "version": "1"}"#);
        let steps = "vcpkg_configure_cmake(SOURCE_PATH \"${CURRENT_PORT_DIR}\" PREFER_NINJA)
            vcpkg_install_cmake()\nset(VCPKG_POLICY_EMPTY_PACKAGE enabled)";
        write(port.join("portfile.cmake"), steps);
        // vcpkg tries the C++ compiler, which for Android needs bionic's headers.
        for (target, system) in TARGETS.into_iter().skip(1) {
            export(
                &format!("-t {target} --format vcpkg"),
                &at(&format!("triplets/{target}.cmake")),
            );
            let mut vcpkg = Command::new(provisioned("managers/bin/vcpkg"));
            vcpkg.args(["install", "twice", "--triplet", target, "--binarysource=clear"]);
            vcpkg.args(["--disable-metrics", "--no-downloads"]);
            for folder in ["overlay-ports", "overlay-triplets"] {
                vcpkg.arg(format!("--{folder}={}", at(&folder["overlay-".len()..]).display()));
            }
            for folder in ["downloads", "x-buildtrees", "x-install", "x-packages"] {
                vcpkg.arg(format!("--{folder}-root={}", at(folder).display()));
            }
            vcpkg.env("VCPKG_ROOT", provisioned("managers/share/vcpkg"));
            run(vcpkg.env("VCPKG_FORCE_SYSTEM_BINARIES", "1").current_dir(&scratch)).success();
            let programs = at(&format!("x-install/{target}/tools/{system}"));
            audited(&programs, &format!("-t {target}"), &["build-path"]);
        }
    }
}
