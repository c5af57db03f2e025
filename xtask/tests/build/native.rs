//! C and C++ with their libraries, for targets whose SDK the machine lacks.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use clforge_testkit::{Ran, android_root, run, tool};

use crate::{Built, Project, inspect, shared_target_dir};

const ANSWER: &str = "caught no 1 0, threads 12 10 3, wide 1.125, file 5, zlib 8\n";

/// Under `--full`, a home that starts empty and whose only program is curl.
static BARE_HOME: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    std::env::var_os("CLFORGE_TEST_FULL")?;
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("bare-home");
    let _ = fs::remove_dir_all(&home);
    fs::create_dir(&home).unwrap();
    symlink(tool("curl"), home.join("curl")).unwrap();
    Some(home)
});

/// Builds the fixture with its library `shared` or not, and gives `check` the program.
fn with_native(target: &str, shared: bool, check: impl FnOnce(&Path)) {
    let project = Project::fixture("native");
    let line = format!("build --json -t {target} -- -DBUILD_SHARED_LIBS={shared}");
    let mut build = project.clforge(&line);
    if let Some(home) = &*BARE_HOME {
        crate::provisioning::confine(&mut build, home);
    }
    let built = Built::by(&mut build);
    let findings = built.0["findings"].as_array().unwrap();
    assert!(findings.iter().all(|it| it["severity"] != "error"), "{findings:?}");
    check(&built.file(target, "native"));
}

/// `emulator` is qemu and its root.
fn answer(program: &Path, emulator: Option<(&str, &Path)>) -> String {
    let mut command = Command::new(emulator.map_or(program, |it| it.0.as_ref()));
    if let Some((_, root)) = emulator {
        let libraries = format!("LD_LIBRARY_PATH={}", program.with_file_name("../lib").display());
        command.arg("-L").arg(root).args(["-E", &libraries]).arg(program);
    }
    run(command.arg(tempfile::tempdir().unwrap().path())).success().stdout
}

/// The shared libraries that `file` needs, and that have `c++` in their name.
fn cxx_libraries(file: &Path) -> Vec<String> {
    let Ran { stdout, .. } = inspect("readelf -d", file);
    let names =
        stdout.lines().filter_map(|line| line.split_once("library: [")?.1.strip_suffix(']'));
    names.filter(|name| name.contains("c++")).map(str::to_owned).collect()
}

fn on_linux(target: &str, emulator: Option<(&str, &Path)>) {
    for shared in [true, false] {
        with_native(target, shared, |program| {
            assert_eq!(answer(program, emulator), ANSWER);
            assert_eq!(
                cxx_libraries(program),
                Vec::from_iter(shared.then_some("libc++_clforge.so"))
            );
        });
    }
}

fn on_mac(target: &str) {
    with_native(target, true, |program| {
        inspect("llvm-otool-15 -L", program).says("/usr/lib/libc++.1.dylib");
        // macOS 11 has neither, and the headers must know it.
        let imports = inspect("llvm-nm-15 -uC", program).says("std::__1::cout").stdout;
        assert!(
            !imports.contains("verbose_abort") && !imports.contains("basic_filebuf"),
            "{imports}"
        );
    });
}

fn on_android(target: &str, qemu: Option<&str>) {
    for shared in [true, false] {
        with_native(target, shared, |program| {
            assert_eq!(
                cxx_libraries(program),
                Vec::from_iter(shared.then_some("libc++_shared.so"))
            );
            let text = String::from_utf8_lossy(&fs::read(program).unwrap()).into_owned();
            let bionic = std::env::var("CLFORGE_BIONIC").unwrap();
            assert!(text.contains("/zig/libcxx/include"), "it has no debug information");
            assert!(!text.contains("/lib/zig") && !text.contains(&format!("{bionic}/libc")));
            if let Some(qemu) = qemu {
                assert_eq!(answer(program, Some((qemu, &android_root()))), ANSWER);
            }
        });
    }
}

/// Compiles and links `source` with the C compiler that `env` gives.
fn compile(project: &Project, env: &mut Command, source: &str, flags: &[&str]) -> Ran {
    let plan = run(env).success().json();
    let mut cc = Command::new(plan["tools"]["cc"].as_str().unwrap());
    cc.envs(env.get_envs().filter_map(|(name, value)| Some((name, value?))));
    run(cc.arg(project.write("a.c", source)).args(flags).arg("-o").arg(project.path("a")))
}

#[test]
#[ignore = "needs zig and CMake"]
fn cxx_runs_on_linux_with_no_library_of_the_machines() {
    on_linux("linux-x86_64", None);
}

#[test]
#[ignore = "needs zig and CMake"]
fn a_library_that_is_not_found_gets_a_note() {
    let project = Project::empty();
    project.write("CMakeLists.txt", "project(needs NONE)\nfind_package(PNG REQUIRED)");
    project.run("build -t linux-arm64").exits(1).says("name its folder with CMAKE_PREFIX_PATH");
}

#[test]
#[ignore = "needs zig"]
fn optimised_code_keeps_its_assertions() {
    let project = Project::empty();
    let mut env = project.clforge("env --json -t linux-x86_64");
    let source = "#include <assert.h>\nint main(int count, char **words) { assert(count == 7); }";
    compile(&project, &mut env, source, &["-O2"]).success();
    run(&mut Command::new(project.path("a"))).says("count == 7");
    compile(&project, &mut env, source, &["-O2", "-DNDEBUG"]).success();
    run(&mut Command::new(project.path("a"))).success();
}

#[test]
#[ignore = "needs zig, and the headers of this machine's Linux"]
fn the_environment_brings_the_users_headers_and_none_of_this_machines() {
    let project = Project::empty();
    let own = project.write("own/own.h", "").with_file_name("");
    let source = "#include <own.h>\n#if __has_include(<linux/fs.h>)\n#error\n#endif";
    assert!(Path::new("/usr/include/linux/fs.h").exists());
    for name in ["CPATH", "C_INCLUDE_PATH"] {
        let mut env = project.clforge("env --json -t macos-arm64");
        env.env(name, format!("/usr/include/.:{}", own.display()));
        compile(&project, &mut env, source, &["-c"]).success();
        // What bindgen reads.
        assert_eq!(run(&mut env).json()["environment"][name], own.to_str().unwrap());
    }
}

#[test]
#[ignore = "needs zig"]
fn a_static_link_of_what_is_only_shared_gets_one_note() {
    let project = Project::empty();
    for (target, flags) in [
        ("android-arm64", &["-static", "-ffreestanding", "-lm", "-llog"][..]),
        ("linux-x86_64", &["-static"]),
        ("linux-x86_64", &["-Wl,-Bstatic", "-lOpenCL"]),
        ("macos-arm64", &["-static"]),
    ] {
        let mut env = project.clforge(&format!("env --json -t {target}"));
        let refused = compile(&project, &mut env, "int main(void) { return 0; }", flags).exits(1);
        assert_eq!(refused.says("without -static").stderr.matches("note:").count(), 1, "{target}");
    }
}

#[test]
#[ignore = "needs zig and Khronos's headers"]
fn code_that_was_written_for_apples_opencl_compiles() {
    let project = Project::empty();
    let mut env = project.clforge("env --json -t macos-arm64");
    let source = "#define CL_TARGET_OPENCL_VERSION 300
        #include <OpenCL/opencl.h>
        #include <zlib.h>
        #if defined(CL_VERSION_2_0) || defined(CL_PLATFORM_ICD_SUFFIX_KHR) \\
            || defined(CL_PLATFORM_NOT_FOUND_KHR)
        #error
        #endif
        int main(void) {
            cl_context context = clCreateContext(0, 0, 0, clLogMessagesToStderrAPPLE, 0, 0);
            return clCreateCommandQueue(context, 0, 0, 0) && zlibVersion();
        }";
    compile(&project, &mut env, source, &["-g", "-Werror", "-lz", "-framework", "OpenCL"])
        .success();
    compile(&project, &mut env, "#include <Metal/Metal.h>", &[]).exits(1).says("Metal.framework");
}

#[test]
#[ignore = "needs zig"]
fn without_bionics_headers_only_freestanding_c_builds() {
    let project = Project::empty();
    let mut env = project.clforge("env --json -t android-arm64");
    // Headers that an earlier download left would be taken.
    let cache = project.beside("cache");
    fs::create_dir(&cache).unwrap();
    symlink(crate::desktop::usual_cache().join("conda"), cache.join("conda")).unwrap();
    let mirror = project.beside("mirror");
    env.env("CLFORGE_CACHE", cache).env("CLFORGE_BIONIC", "");
    env.env("CLFORGE_AOSP_MIRROR", format!("file://{}", mirror.display()));
    let archive = mirror.join("platform/bionic/+archive/731631f300090436d7f5df80d50b6275c8c60a93");
    clforge_testkit::write(archive.join("include/stdio.h"), "/* not the pinned one */");
    run(Command::new("tar").args(["czf", "libc.tar.gz", "include"]).current_dir(archive)).success();

    compile(&project, &mut env, "#include <stdint.h>\nint main(void) { return 0; }", &[]).success();
    let refused = compile(&project, &mut env, "#include <stdio.h>", &[]).exits(1);
    refused.says("CLFORGE_BIONIC can name").says("not the pinned file");
    run(env.env("CLFORGE_BIONIC", &mirror)).exits(1).says("has no libc/include/stdio.h");
}

mod with_android_root {
    use super::*;

    #[test]
    #[ignore = "needs zig, qemu and an Android system root"]
    fn the_compilers_memory_routines_work_on_32_bit_arm() {
        let project = Project::empty();
        let source = "int main(int count, char **words) {
            char text[] = \"abcdefgh\";
            __builtin_memmove(text + 1, text, count);
            __builtin_memcpy(text + 3, text + 6, count);
            __builtin_memset(text + 4, 'x', count);
            __builtin_memset(text + 6, 0, count);
            return __builtin_memcmp(text, \"aabgxx\\0\", 8) != 0;
        }";
        compile(&project, &mut project.clforge("env --json -t android-armv7"), source, &[])
            .success();
        answer(&project.path("a"), Some(("qemu-arm", &android_root())));
    }
}

mod with_bionic {
    use super::*;

    #[test]
    #[ignore = "needs zig and bionic's headers"]
    fn the_rest_of_the_platform_is_left_to_the_ndk() {
        let project = Project::empty();
        let mut env = project.clforge("env --json -t android-arm64");
        let source = "#include <stdio.h>\nint main(void) { puts(\"\"); }";
        compile(&project, &mut env, source, &["-I/usr/include"]).success();
        compile(&project, &mut env, source, &["-lEGL"]).exits(1).says("`clforge ndk`");
    }

    mod with_android_root {
        use super::*;

        #[test]
        #[ignore = "needs zig, CMake, qemu, bionic's headers and an Android system root"]
        fn cxx_runs_on_bionic() {
            on_android("android-arm64", Some("qemu-aarch64"));
        }

        mod slow {
            #[test]
            #[ignore = "needs zig, CMake, qemu, bionic's headers and an Android system root"]
            fn cxx_runs_on_32_bit_bionic() {
                super::on_android("android-armv7", Some("qemu-arm"));
            }
        }
    }

    mod slow {
        use super::*;

        #[test]
        #[ignore = "needs zig, CMake and bionic's headers"]
        fn cxx_links_for_every_abi() {
            for target in ["android-arm64", "android-armv7", "android-x86_64"] {
                on_android(target, None);
            }
        }

        #[test]
        #[ignore = "needs every target's toolchain, the cxx crate and bionic's headers"]
        fn a_crate_with_a_cxx_bridge_builds_for_each_family() {
            let project = Project::fixture("bridge");
            let mut command =
                project.clforge("build --json --profile dev -t linux-x86_64,arm64-v8a,macos-arm64");
            let built = Built::by(command.env("CARGO_TARGET_DIR", shared_target_dir()));
            let program = built.file("linux-x86_64", "bridge");
            assert_eq!(answer(&program, None), "refused: the bridge\n");
            let program = built.file("android-arm64", "bridge");
            assert_eq!(cxx_libraries(&program), ["libc++_shared.so"]);
            assert!(program.with_file_name("libc++_shared.so").is_file());
            inspect("llvm-otool-15 -L", &built.file("macos-arm64", "bridge")).says("libc++.1");
        }

        #[test]
        #[ignore = "needs Rust's Android targets, the cc crate and bionic's headers"]
        fn a_crate_with_cxx_ships_the_shared_library() {
            let project = Project::fixture("cxx");
            let mut command =
                project.clforge("build -t arm64-v8a -o jniLibs --profile dev -F headers");
            run(command.env("CARGO_TARGET_DIR", shared_target_dir())).success();
            let library = project.path("jniLibs/arm64-v8a/libwith_cxx.so");
            assert_eq!(cxx_libraries(&library), ["libc++_shared.so"]);
            project.run("audit --deny-warnings jniLibs").success();
        }
    }
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs zig, CMake and qemu"]
    fn cxx_runs_on_the_other_linux_targets() {
        on_linux("linux-rocm", None);
        on_linux("linux-arm64", Some(("qemu-aarch64", Path::new("/usr/aarch64-linux-gnu"))));
    }

    #[test]
    #[ignore = "needs zig, CMake and LLVM's tools"]
    fn cxx_takes_a_macs_own_library() {
        ["macos-arm64", "macos-x86_64"].into_iter().for_each(on_mac);
    }
}
