//! Libraries from conda-forge, here from a channel of the test's own.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use clforge_testkit::{compile_c, conda_channel, run, write};

use crate::{CMAKE, MAKE, MESON, Project, files};

const MAIN: &str = "#include <outer.h>\nint main(void) { return outer() != 42; }";
const PACKAGE_FILE: &str = "prefix=/placeholder\nName: outer\nDescription: -\nVersion: 1.0\n\
    Cflags: -I${prefix}/include/outer\nLibs: -L${prefix}/lib -louter";
const CONFIG: &str = "add_library(outer SHARED IMPORTED)\nset_target_properties(outer PROPERTIES \
    IMPORTED_LOCATION \"/placeholder/lib/libouter.so\" \
    INTERFACE_INCLUDE_DIRECTORIES \"/placeholder/include/outer\")";
const CARGO: &str = "Cargo.toml";

/// `outer` needs the library of `inner`, and nothing of `idle`.
fn channel(folder: PathBuf) -> PathBuf {
    fs::create_dir(&folder).unwrap();
    let library = |name: &str, source: &str, more: &[&str]| {
        let own = format!("-Wl,-soname,lib{name}.so");
        let flags = [&["-shared", "-fPIC", "-nostdlib", "-Wl,-rpath,$ORIGIN", &own], more].concat();
        fs::read(compile_c(folder.join(format!("lib{name}.so")), source, &flags)).unwrap()
    };
    let inner = library("inner", "int inner(void) { return 21; }", &[]);
    let source = "int inner(void);\nint outer(void) { return 2 * inner(); }";
    let outer = library("outer", source, &["-L", folder.to_str().unwrap(), "-linner"]);
    let outer = [
        ("lib/libouter.so", outer),
        ("include/outer/outer.h", "int outer(void);".into()),
        ("lib/pkgconfig/outer.pc", PACKAGE_FILE.into()),
        ("lib/cmake/outer/outer-config.cmake", CONFIG.into()),
    ];
    let idle = [("lib/libidle.so", inner.clone())];
    let inner = [("lib/libinner.so", inner)];
    conda_channel(
        &folder,
        &[("outer", &["inner", "idle"], &outer), ("inner", &[], &inner), ("idle", &[], &idle)],
    );
    folder
}

/// A program called `user`, which finds `outer` in the way of `system`.
fn user(system: &'static str) -> Project {
    let scratch = tempfile::tempdir().unwrap();
    let project = Project { folder: scratch.path().join("user"), scratch, system };
    let mut settings = "conda-forge = ['outer=1.0']\n[project]\nversion = '1'\n".to_owned();
    let text = match system {
        CMAKE => {
            "cmake_minimum_required(VERSION 3.20)\nproject(user C)\nfind_package(outer REQUIRED)
            add_executable(user main.c)\ntarget_link_libraries(user outer)
            enable_testing()\nadd_test(user user)"
        }
        MESON => {
            "project('user', 'c')
            test('user', executable('user', 'main.c', dependencies: dependency('outer')))"
        }
        MAKE => {
            settings += "[build]\ncommand = 'make'\noutputs = ['user']\ntests = ['./user']";
            "user: main.c\n\t$(CC) $< -o $@ $(shell pkg-config --cflags --libs outer)"
        }
        _ => {
            let main = "#[link(name = \"outer\")] unsafe extern \"C\" { safe fn outer() -> i32; }
                fn main() { assert_eq!(outer(), 42) }\n#[test] fn runs() { main() }";
            write(project.folder.join("src/main.rs"), main);
            "[package]\nname = 'user'\nversion = '1.0.0'\nedition = '2024'\n\
             metadata.clforge.conda-forge = ['outer=1.0']\n[workspace]"
        }
    };
    write(project.folder.join(system), text);
    if system != CARGO {
        write(project.folder.join("main.c"), MAIN);
        write(project.folder.join("clforge.toml"), settings);
    }
    project
}

#[test]
#[ignore = "needs micromamba, curl, CMake, Meson, make and zig"]
fn a_listed_package_is_found_tested_and_released_with_what_it_needs() {
    let served = tempfile::tempdir().unwrap();
    let mirror = format!("file://{}", channel(served.path().join("channel")).display());
    for system in [CMAKE, MESON, MAKE, CARGO] {
        let project = user(system);
        let clforge = |line| run(project.clforge(line).env("CLFORGE_CONDA_MIRROR", &mirror));
        clforge("build --offline").exits(1).says("needs outer=1.0 from conda-forge");
        clforge("test").success();
        clforge("dist -t linux-x86_64 --out ../dist --require run").success();

        let (dist, unpacked) = (project.scratch.path().join("dist"), tempfile::tempdir().unwrap());
        let archive = files(&dist).into_keys().find(|it| it.ends_with("x86_64.tar.gz")).unwrap();
        let mut tar = Command::new("tar");
        tar.args(["--strip-components=1", "-xf"]).arg(dist.join(&archive)).current_dir(&unpacked);
        run(&mut tar).success();
        let inside = files(unpacked.path());
        let libraries: Vec<_> = inside.keys().filter(|it| it.starts_with("lib/")).collect();
        assert_eq!(libraries, ["lib/libinner.so", "lib/libouter.so"], "{system}");
        let program = unpacked.path().join("bin/user");
        run(&mut Command::new(&program)).success();
        let linked = run(Command::new("readelf").arg("-d").arg(&program)).stdout;
        assert!(!linked.contains("libraries/"), "{system} names the cache: {linked}");

        let notices = String::from_utf8_lossy(&inside["THIRD-PARTY-NOTICES.txt"]).into_owned();
        let bill = fs::read_to_string(dist.join("sbom.cdx.json")).unwrap();
        for (name, is_shipped) in [("outer", true), ("inner", true), ("idle", false)] {
            assert_eq!(notices.contains(&format!("The terms of {name}.")), is_shipped, "{system}");
            assert_eq!(bill.contains(&format!("pkg:conda/{name}@1.0")), is_shipped, "{system}");
        }
        // The lock file has made the choice, so nothing is asked of any server.
        project.run("build --offline -t linux-x86_64").success();
    }
}

#[test]
#[ignore = "needs micromamba, curl, CMake and zig"]
fn beside_a_package_a_shared_library_may_leave_nothing_undefined() {
    let project = user(CMAKE);
    let mirror = format!("file://{}", channel(project.scratch.path().join("channel")).display());
    let script =
        "cmake_minimum_required(VERSION 3.20)\nproject(user C)\nadd_library(user SHARED main.c)";
    write(project.folder.join(CMAKE), script);
    write(project.folder.join("main.c"), "int absent(void);\nint f(void) { return absent(); }");
    let mut build = project.clforge("build -t linux-x86_64");
    run(build.env("CLFORGE_CONDA_MIRROR", mirror)).exits(1).says("undefined symbol: absent");
}

#[test]
#[ignore = "needs Meson, pkg-config and zig"]
fn meson_finds_a_header_library_below_cmake_prefix_path() {
    let project = Project::with(MESON, "executable('a', 'main.c', dependencies: dependency('v'))");
    let prefix = project.scratch.path().join("prefix");
    write(
        prefix.join("share/pkgconfig/v.pc"),
        "Name: v\nDescription: -\nVersion: 1\nCflags: -DV=5",
    );
    let mut build = project.clforge("build --json -t linux-x86_64");
    let built = run(build.env("CMAKE_PREFIX_PATH", prefix)).success().json();
    assert_eq!(run(&mut Command::new(built["artifacts"][0]["path"].as_str().unwrap())).stdout, "5");
}

#[test]
fn a_word_that_is_no_package_is_refused() {
    let project = Project::new(CMAKE);
    for word in ["--channel=other", "other::zlib", "https://example.org/a.conda", "a.yml", ""] {
        project.settings(&format!("conda-forge = [{word:?}]"));
        project.run("build --dry-run").exits(1).says("is no package's name");
    }
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs conda-forge and CMake"]
    fn conda_forges_zstd_is_released_for_linux_and_both_kinds_of_mac() {
        let project = user(CMAKE);
        write(project.folder.join("clforge.toml"), "conda-forge = ['zstd=1.5.7']");
        let main = "#include <zstd.h>\nint main(void) { return ZSTD_versionNumber() != 10507; }";
        write(project.folder.join("main.c"), main);
        let cmake = "cmake_minimum_required(VERSION 3.20)\nproject(user VERSION 1 LANGUAGES C)
            find_package(zstd REQUIRED)\nadd_executable(user main.c)
            target_link_libraries(user zstd::libzstd_shared)";
        write(project.folder.join(CMAKE), cmake);
        project.run("dist -t linux-x86_64 -t macos --out ../dist").success();
        let archive = project.scratch.path().join("dist/user-1-macos.tar.gz");
        let mut audit = Command::new(env!("CARGO_BIN_EXE_clforge"));
        let audited = run(audit.args(["audit", "--json"]).arg(archive)).success().json();
        let binaries = audited["binaries"].as_array().unwrap();
        assert_eq!(binaries.len(), 4, "a program and a library, each for two processors");
    }
}
