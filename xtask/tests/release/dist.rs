use std::fs;
use std::process::Command;

use clforge_testkit::{fake_program, run};

use crate::fixture::{Crate, METADATA, assert_valid_sbom, each, json, sums, unpack};

const HOST: &str = "count-1.2.3-host.tar.gz";

#[test]
#[ignore = "needs binutils, PoCL and CycloneDX's schema"]
fn a_release_holds_what_its_records_say() {
    let project = Crate::new("count", METADATA);
    let report = project.dist(&["--require", "run", "--tag", "v1.2.3"]).success().json();
    assert_eq!(each(&report["artifacts"], "kind"), ["debug", "archive"]);
    let out = project.out();
    let checked = run(Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(&out));
    assert_eq!(checked.success().stdout.lines().count(), sums(&out).len() - 1);

    let listing = run(Command::new("tar").arg("-tf").arg(out.join(HOST))).success().stdout;
    let names: Vec<_> =
        listing.lines().map(|it| it.strip_prefix("count-1.2.3-host/").unwrap()).collect();
    let expected = "LICENSE THIRD-PARTY-NOTICES.txt bin/count clforge.toml greeting.txt \
        include/count.h lib/libcount.a lib/libcount.so manual/use.md";
    assert_eq!(names.join(" "), expected);

    let unpacked = unpack(&out.join(HOST));
    let notices = fs::read_to_string(unpacked.path().join("THIRD-PARTY-NOTICES.txt")).unwrap();
    assert!(
        notices.contains("helper 0.1.0: MIT OR Zlib") && notices.contains("The terms of helper.")
    );
    assert!(!notices.contains("tester"), "a dev-dependency is not shipped");
    assert_valid_sbom(&out);
    let sbom = json(out.join("sbom.cdx.json"));
    assert_eq!(each(&sbom["components"], "name"), ["count", "helper", "rust-std"]);
    assert_eq!(sbom["dependencies"][0]["dependsOn"][0], "pkg:cargo/helper@0.1.0");

    let entry = &json(out.join("manifest.json"))["artifacts"][1];
    assert_eq!(entry["sha256"], sums(&out)[HOST]);
    assert_eq!(entry["toolchain"]["rustc"], run(Command::new("rustc").arg("-V")).stdout.trim());
    let evidence = json(out.join("evidence/count-1.2.3-host.json"));
    assert_eq!(evidence["runs"][0]["evidence"]["execution"], "native");

    // The library has no line tables, and the file that its build id names has.
    let id = entry["build_ids"]["lib/libcount.so"][0].as_str().unwrap();
    let library = unpacked.path().join("lib/libcount.so");
    let headers = run(Command::new("readelf").args(["-nSW"]).arg(&library)).success().says(id);
    assert!(!headers.stdout.contains(".debug_") && !headers.stdout.contains(".symtab"));
    let debug = unpack(&out.join("count-1.2.3-host-debug.tar.gz"));
    let symbols = debug.path().join(format!(".build-id/{}/{}.debug", &id[..2], &id[2..]));
    let exported = run(Command::new("nm").arg("-D").arg(&library)).success().stdout;
    let line = exported.lines().find(|line| line.ends_with(" count_platforms")).unwrap();
    let mut addr2line = Command::new("addr2line");
    run(addr2line.arg("-ie").arg(symbols).arg(line.split(' ').next().unwrap())).says("src/lib.rs:");

    // The static library is still one that a C program can link.
    let program = "unsigned count_platforms(void); int main(void) { return !count_platforms(); }";
    let archive = unpacked.path().join("lib/libcount.a");
    let flags = [archive.to_str().unwrap(), "-l:libOpenCL.so.1"];
    run(&mut Command::new(clforge_testkit::compile_c(debug.path().join("c"), program, &flags)))
        .success();
}

#[test]
fn a_refused_release_leaves_the_previous_one_whole() {
    let project = Crate::new("count", METADATA);
    project.dist(&[]).success();
    let before = sums(&project.out());
    let killer = fake_program(project.folder.join("killer"), "kill -KILL $PPID");
    assert_eq!(project.dist(&["--sign", killer.to_str().unwrap()]).code, None);
    project.write("manual/use.md", "Changed.");
    project.dist(&["--require", "gpu"]).exits(1).says("no kernel ran");
    project.dist(&["--tag", "v1.2.4"]).exits(1).says("has version 1.2.3");
    project.dist(&["--sign", "false"]).exits(1).says("the signing command failed");
    project.dist(&["--sign", "truncate -s0"]).exits(1).says("the signing command ruined");
    project.dist(&["--model", "count.h"]).exits(1).says("--model would go unused");
    project.write("greeting.txt", "goodbye");
    project.dist(&[]).exits(1).says("is not fit to release");
    project.write("greeting.txt", "hello");
    fs::rename(project.folder.join("count.h"), project.folder.join("moved.h")).unwrap();
    project.dist(&[]).exits(1).says("cannot release `count.h`");
    fs::rename(project.folder.join("moved.h"), project.folder.join("count.h")).unwrap();
    for name in ["notes.txt", "evidence/notes.txt"] {
        project.write(&format!("out/{name}"), "mine");
        project.dist(&[]).exits(1).says(&format!("holds {name}, which is no part of a release"));
        fs::remove_file(project.out().join(name)).unwrap();
    }
    assert_eq!(sums(&project.out()), before);

    project.dist(&[]).success();
    assert_ne!(sums(&project.out())[HOST], before[HOST]);
    assert_eq!(sums(&project.out().join("earlier/1.2.3-1")), before);
    assert!(!project.folder.join(".out.clforge").exists());
}

#[test]
fn a_check_that_is_a_script_travels_with_the_archive() {
    let metadata = METADATA.replace("count greeting.txt", "tools/check greeting.txt");
    let project = Crate::new("count", &metadata);
    fake_program(project.folder.join("tools/check"), r#"grep hello "$1""#);
    project.dist(&[]).success();
    assert!(unpack(&project.out().join(HOST)).path().join("tools/check").is_file());
}

#[test]
fn a_check_that_takes_a_model_can_meet_a_requirement() {
    let check = "smoke.checks = [{ name = 'net', run = 'cat {model}', opencl = true }]";
    let project = Crate::tiny("1.0.0", check);
    project.write("net", r#"{"driver": "cpu"}"#);
    project.dist(&["--require=driver"]).exits(1).says("it needs --model");
    project.dist(&["--require=driver", "--model=net"]).success();
}

/// A program that links `lib/libf.so`, which `compiler` has built.
fn with_a_prebuilt_library(compiler: &str) -> Crate {
    let project = Crate::tiny("1.0.0", "dist.files = ['lib']");
    project.write("f.c", "int f(void) { return 0; }");
    fs::create_dir(project.folder.join("lib")).unwrap();
    let line = format!("{compiler} -shared -fPIC -Wl,-soname,libf.so f.c -o lib/libf.so");
    run(Command::new("sh").args(["-c", &line]).current_dir(&project.folder)).success();
    let search = r#"println!("cargo:rustc-link-search={}/lib", env!("CARGO_MANIFEST_DIR"))"#;
    project.write("build.rs", &format!("fn main() {{ {search} }}"));
    let declared = r#"#[link(name = "f")] extern "C" { fn f() -> i32; }"#;
    project.write(
        "src/main.rs",
        &format!("{declared} fn main() {{ std::process::exit(unsafe {{ f() }}) }}"),
    );
    project
}

#[test]
fn a_program_finds_the_libraries_of_its_archive() {
    let project = with_a_prebuilt_library("cc");
    project.dist(&["--require=run"]).success();
    let unpacked = unpack(&project.out().join("tiny-1.0.0-host.tar.gz"));
    run(&mut Command::new(unpacked.path().join("bin/tiny"))).success();
}

mod with_android_root {
    use super::*;

    #[test]
    #[ignore = "needs clang, lld, qemu and the cross toolchains"]
    fn a_run_path_takes_api_level_24() {
        let compiler = "clang-15 --target=aarch64-linux-android21 -nostdlib -fuse-ld=lld \
        -Wl,-z,max-page-size=16384,--hash-style=both";
        let project = with_a_prebuilt_library(compiler);
        let on = format!("--on=qemu:{}", clforge_testkit::android_root().display());
        let report = project.dist(&["-tandroid-arm64", "--require=run", &on]).success().json();
        assert_eq!(report["artifacts"][1]["minimum_os"], "API level 24");
        let archive = project.out().join("tiny-1.0.0-android-arm64.tar.gz");
        run(crate::clforge().arg("audit").arg(archive)).success();
        project.dist(&["-tandroid-arm64", "-P23", &on]).exits(1).says("Android ignores the path");
    }
}

#[test]
fn what_is_signed_is_what_is_shipped() {
    let project = Crate::new("count", METADATA);
    let signer =
        fake_program(project.folder.join("sign it"), r#"printf '%s' "$1 $CLFORGE_TARGET" >>"$2""#);
    project.dist(&["--sign", &format!("'{}' '$(id)'", signer.display())]).success();
    let unpacked = unpack(&project.out().join(HOST));
    for name in ["bin/count", "lib/libcount.so"] {
        assert!(fs::read(unpacked.path().join(name)).unwrap().ends_with(b"$(id) host"), "{name}");
    }
}

#[test]
#[ignore = "needs the cross toolchains"]
fn every_target_gives_the_same_bytes_from_any_folder() {
    let [first, second] = ["a", "with a space/b"].map(|folder| Crate::new(folder, METADATA));
    // The slow tests release for Windows.
    let targets = "--target=host,android,x86_64,linux-x86_64,linux-arm64,linux-rocm,macos";
    let report = first.dist(&[targets]).success().json();
    second.dist(&[targets]).success();
    assert_eq!(sums(&first.out()), sums(&second.out()));

    let manifest = json(first.out().join("manifest.json"));
    assert_eq!(report["artifacts"][0]["toolchain"], manifest["artifacts"][0]["toolchain"]);
    let needs = |file: &str| {
        let index = each(&manifest["artifacts"], "file").iter().position(|it| *it == file).unwrap();
        &manifest["artifacts"][index]["minimum_os"]
    };
    assert_eq!(needs("count-1.2.3-android-armv7.tar.gz"), "API level 21");
    assert_eq!(needs("count-1.2.3.aar"), "API level 21");
    assert_eq!(needs("count-1.2.3-linux-arm64.tar.gz"), "glibc 2.28");
    assert_eq!(needs("count-1.2.3-macos.tar.gz"), "macOS 11.0");
    for file in report["artifacts"].as_array().unwrap().iter().filter(|it| it["kind"] == "archive")
    {
        let is_macos = file["target"].as_str().unwrap().starts_with("macos");
        assert!(!is_macos || file["evidence"][0]["execution"] == "static", "{file}");
    }
    run(crate::clforge().arg("audit").arg(first.out().join("count-1.2.3.aar"))).success();
}

#[test]
#[ignore = "needs PoCL"]
fn a_header_that_the_build_script_writes_is_shipped() {
    let project = Crate::new("count", &METADATA.replace("count.h", "made.h"));
    project.write("build.rs", r#"fn main() { std::fs::write("made.h", "// made").unwrap(); }"#);
    project.dist(&[]).success();
    let unpacked = unpack(&project.out().join(HOST));
    assert_eq!(fs::read_to_string(unpacked.path().join("include/made.h")).unwrap(), "// made");
}
