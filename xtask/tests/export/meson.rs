use std::process::Command;

use clforge_testkit::{run, tool};

use crate::{audited, clforge, export, needs_opencl, project, scratch};

#[test]
#[ignore = "needs Meson"]
fn a_cache_whose_path_is_not_ascii_serves() {
    let folder = scratch();
    let mut env = clforge("env --format meson --out native.ini");
    run(env.env("CLFORGE_CACHE", "józef/cache").current_dir(&folder)).success();
    let meson = || Command::new(tool("meson"));
    let setup = ["setup", "--native-file", "native.ini", "build"];
    run(meson().args(setup).arg(project()).current_dir(&folder)).success();
    run(meson().args(["compile", "-C", "build"]).current_dir(&folder)).success();
}

#[test]
#[ignore = "needs Meson, and provisions each target's compiler"]
fn meson_finds_opencl_and_links_for_each_family() {
    for target in ["host", "android-armv7", "linux-arm64", "macos-arm64"] {
        let (folder, arguments) = (scratch(), format!("--target {target}"));
        export(&format!("--format meson {arguments}"), &folder.path().join("machine.ini"));
        let option = if target == "host" { "--native-file" } else { "--cross-file" };
        let mut setup = Command::new(tool("meson"));
        setup.args(["setup", "--prefix=/", option, "machine.ini", "build"]).arg(project());
        run(setup.current_dir(&folder)).success().says("dependency opencl found: YES 3.0");
        let install = ["install", "-C", "build", "--destdir", "../installed"];
        run(Command::new(tool("meson")).args(install).current_dir(&folder)).success();
        let binaries = audited(&folder.path().join("installed"), &arguments, &["opencl-linked"]);
        assert!(needs_opencl(&binaries[0]), "{target}");
    }
}
