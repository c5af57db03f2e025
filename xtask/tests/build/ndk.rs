//! The NDK's route, on a laid-out NDK whose tools record their arguments. They hand the work to
//! the generated sysroot's tools, so the artifacts are real.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::server::{Reply, Server};
use clforge_testkit::{fake_program, run, write};

use crate::{Built, Project, inspect, shared_target_dir};

const VERSION: &str = "27.3.13750724";

struct Ndk {
    sdk: PathBuf,
    prebuilt: PathBuf,
    log: PathBuf,
}

impl Ndk {
    fn lay_out(project: &Project) -> Self {
        let tools = &project.run("env -t arm64-v8a -P 24 --format json").success().json()["tools"];
        let [cc, ar] = ["cc", "ar"].map(|name| tools[name].as_str().unwrap());
        let (sdk, log) = (project.beside("Android SDK"), project.beside("calls"));
        let root = sdk.join("ndk").join(VERSION);
        let prebuilt = root.join("toolchains/llvm/prebuilt/linux-x86_64");
        write(root.join("source.properties"), format!("Pkg.Revision = {VERSION}\n"));
        let builtins = "lib/clang/18/lib/linux/libclang_rt.builtins-aarch64-android.a";
        write(prebuilt.join(builtins), "!<arch>\n");
        let libraries = prebuilt.join("sysroot/usr/lib/aarch64-linux-android");
        for level in ["21", "24"] {
            write(libraries.join(level).join("libc.so"), "");
        }
        let new = write(project.beside("new.c"), "void *_Znwm(unsigned long size) { return 0; }");
        let cxx = libraries.join("libc++_shared.so");
        run(Command::new(cc).arg("-shared").arg(new).arg("-o").arg(&cxx)).success();
        for (name, real) in [("clang", cc), ("clang++", cc), ("llvm-ar", ar)] {
            let script = format!(
                "echo \"{name} $* level=$CARGO_NDK_ANDROID_PLATFORM abi=$ANDROID_ABI\" >>{log:?}
                 for word; do
                     shift
                     if [ \"$word\" = -lc++_shared ]; then word={cxx:?}; fi
                     set -- \"$@\" \"$word\"
                 done
                 exec {real:?} \"$@\""
            );
            fake_program(prebuilt.join("bin").join(name), &script);
        }
        Self { sdk, prebuilt, log }
    }

    /// The last call that has all of `parts`.
    #[track_caller]
    fn call(&self, parts: &[&str]) -> String {
        let log = fs::read_to_string(&self.log).unwrap();
        let found = log.lines().rev().find(|line| parts.iter().all(|part| line.contains(part)));
        found.unwrap_or_else(|| panic!("no call has {parts:?}:\n{log}")).to_owned()
    }
}

#[test]
#[ignore = "needs Rust's Android targets and the cc crate"]
fn cargo_ndks_command_line_builds_with_the_ndk_and_fills_jni_libs() {
    let project = Project::fixture("cxx");
    let ndk = Ndk::lay_out(&project);
    let mut command = project.clforge("--json -t arm64-v8a -o jniLibs build --profile dev");
    command.env("ANDROID_HOME", &ndk.sdk).env("CARGO_NDK_PLATFORM", "24");
    let built = Built::by(command.env("CARGO_TARGET_DIR", shared_target_dir()));

    let toolchain = &built.artifacts()[0]["toolchain"];
    assert_eq!((&toolchain["route"], &toolchain["ndk"]), (&"ndk".into(), &VERSION.into()));
    let sysroot = format!("--sysroot={}", ndk.prebuilt.join("sysroot").display());
    let level = "--target=aarch64-linux-android24 ";
    let compile = ndk.call(&["clang++ ", "boxed.cpp", level, &sysroot, "level=24 abi=arm64-v8a"]);
    assert_eq!(compile.matches("--target").count(), 1, "{compile}");
    ndk.call(&["llvm-ar ", "libboxed.a"]);
    let link =
        ndk.call(&["clang ", "-shared", level, &sysroot, "size=16384", "libclang_rt.builtins"]);
    assert!(!link.contains("start_library.o"), "{link}");

    let abi = project.path("jniLibs/arm64-v8a");
    inspect("readelf -d", &abi.join("libwith_cxx.so")).says("library: [libc++_shared.so]");
    inspect("readelf -d", &abi.join("libc++_shared.so")).says("soname: [libc++_shared.so]");
    assert_eq!(fs::read_dir(&abi).unwrap().count(), 2);
    project.run("audit --deny-warnings jniLibs").success();
}

#[test]
#[ignore = "needs Rust's Android targets"]
fn the_cxx_library_is_copied_only_when_it_is_needed() {
    let project = Project::fixture("runtime");
    let ndk = Ndk::lay_out(&project);
    let mut command = project.clforge("build --lib");
    command.env("CARGO_NDK_TARGET", "arm64-v8a").env("CARGO_NDK_OUTPUT_PATH", "out");
    run(command.env("ANDROID_NDK_HOME", ndk.sdk.join("ndk")).env("CARGO_NDK_PLATFORM", "24"))
        .success();
    let copied = fs::read_dir(project.path("out/arm64-v8a")).unwrap();
    assert_eq!(copied.map(|it| it.unwrap().file_name()).collect::<Vec<_>>(), ["libruntime.so"]);

    let mut command = project.clforge("build -t arm64-v8a -P 30");
    run(command.env("ANDROID_HOME", &ndk.sdk)).exits(1).says("choose --platform from 21, 24");
}

#[test]
#[ignore = "needs Rust's Android targets and CMake"]
fn the_projects_own_ndk_gives_its_lowest_level_and_that_levels_libraries() {
    let project = Project::program("fn main() {}");
    let ndk = Ndk::lay_out(&project);
    let libraries = ndk.prebuilt.join("sysroot/usr/lib/aarch64-linux-android");
    fs::remove_dir_all(libraries.join("21")).unwrap();
    for name in ["libz.a", "24/libz.so"] {
        write(libraries.join(name), "");
    }
    project.write("local.properties", &format!("sdk.dir={}", ndk.sdk.display()));
    let mut command = project.clforge("env -t arm64-v8a --format cmake --out a.cmake --json");
    command.arg("--manifest-path").arg(project.path("")).current_dir(project.beside(""));
    let plan = run(&mut command).success().json()["plan"].take();
    assert_eq!((&plan["route"], &plan["api_level"]), (&"ndk".into(), &24.into()));

    write(project.beside("CMakeLists.txt"), "project(a C)\nfind_library(Z z)\nmessage(${Z})");
    let mut cmake = Command::new("cmake");
    cmake.args(["-B", "build", "--toolchain", "a.cmake"]).current_dir(project.beside(""));
    run(&mut cmake).success().says("24/libz.so");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs curl"]
fn the_ndk_is_fetched_only_with_consent_and_kept_only_if_it_is_googles() {
    let project = Project::empty();
    let server = Server::start(|_| Reply::File(b"another file".to_vec()));
    let ndk = |line| {
        let mut command = project.clforge(line);
        command
            .env("CLFORGE_NDK_MIRROR", &server.url)
            .env("CLFORGE_CACHE", project.beside("cache"));
        command
    };
    run(&mut ndk("ndk")).exits(1).says("studio/terms").says("add --accept-licence");
    run(&mut ndk("ndk --accept-licence --offline")).exits(1).says("curl --fail");
    let own = project.beside("own");
    write(own.join("source.properties"), format!("Pkg.Revision = {VERSION}"));
    write(own.join("toolchains/llvm/prebuilt/linux-x86_64/bin/clang"), "");
    let found = run(ndk("ndk --accept-licence").env("NDK_HOME", &own)).success();
    assert_eq!((Path::new(found.stdout.trim_end()), server.requests().len()), (&*own, 0));

    run(&mut ndk("ndk --accept-licence")).exits(1).says("not 22105e410cf29afcf163760cc9");
    assert_eq!(server.requests()[0].path, "/android-ndk-r27d-linux.zip");
    assert!(!project.beside("cache/ndk/r27d").exists());
}

#[test]
fn a_variable_that_names_no_ndk_is_an_error() {
    let project = Project::program("fn main() {}");
    let wrong =
        |line| run(project.clforge(line).env("ANDROID_NDK_HOME", Path::new("/no/such/ndk")));
    wrong("build -t android").exits(1).says("ANDROID_NDK_HOME names /no/such/ndk");
    let listed = wrong("targets --json").success().json();
    let ready = |name| {
        listed["targets"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()["ready"]
            == true
    };
    assert!(ready("host") && !ready("android-arm64"));
}
