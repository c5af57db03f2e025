use std::fs;

use crate::workshop::{Workshop, calls, defines, holds, patch};
use crate::{finds, passes};

#[test]
#[ignore = "needs clang and lld"]
fn fault_30_opencl_2_calls_do_not_exist() {
    let shop = Workshop::macos("arm64");
    shop.opencl("-install_name /System/Library/Frameworks/OpenCL.framework/Versions/A/OpenCL");
    passes(&shop.program("good", &calls("clCreateCommandQueue"), "-lOpenCL"), "");
    let bad = shop.program("bad", &calls("clCreateCommandQueueWithProperties"), "-lOpenCL");
    finds(&bad, "", "error opencl-not-on-macos").says("clCreateCommandQueueWithProperties (2.0)");
}

#[test]
#[ignore = "needs clang and lld"]
fn signatures_minimums_and_paths() {
    let (shop, source) = (Workshop::macos("arm64"), calls("malloc"));
    let with = |flags| shop.library("lib.dylib", &source, flags);
    passes(&with("-Wl,-rpath,@loader_path"), "--target macos-arm64");
    finds(&with("-Wl,-no_adhoc_codesign"), "", "error unsigned");
    finds(&with("-Wl,-install_name,/Users/me/lib.dylib"), "", "error build-path").says("@rpath/");
    finds(&with("-Wl,-rpath,/Users/me/lib"), "", "warning build-path");
    let newer = with("--target=arm64-apple-macos15");
    finds(&newer, "--macos-min 14", "error macos-too-new");
    passes(&newer, "--macos-min 15");
}

#[test]
#[ignore = "needs clang and lld"]
fn a_package_managers_library_is_not_on_every_mac() {
    let shop = Workshop::macos("arm64");
    shop.stand_in("libzip.dylib", "zip", "-install_name /opt/homebrew/lib/libzip.dylib");
    finds(&shop.program("brewed", &calls("zip"), "-lzip"), "", "error library-not-shipped");
    passes(&shop.program("optional", &calls("zip"), "-Wl,-weak-lzip"), "");
    shop.library("lib/libown.dylib", &defines("zip"), "");
    let flags = "-Llib -lown -Wl,-rpath,@executable_path/../lib";
    passes(&shop.program("bin/own", &calls("zip"), flags), "");
}

#[test]
#[ignore = "needs clang and lld"]
fn each_slice_of_a_universal_file_is_checked() {
    let (arm, intel, source) =
        (Workshop::macos("arm64"), Workshop::macos("x86_64"), calls("malloc"));
    finds(&arm.program("arm", &source, ""), "--target macos", "error missing-architecture");
    let joined = |flags| {
        fs::copy(intel.program("intel", &source, flags), arm.path("intel")).unwrap();
        arm.tool("llvm-lipo-15", "-create arm intel -output both");
        arm.path("both")
    };
    passes(&joined("-Wl,-adhoc_codesign"), "--target macos");
    finds(&joined(""), "--target macos", "warning unsigned").says("both (x86_64)");
}

#[test]
#[ignore = "needs clang and lld"]
fn no_byte_may_change_after_signing() {
    let shop = Workshop::macos("arm64");
    let file = shop.program("program", &holds(&["version 1.0"]), "");
    passes(&file, "");
    let bytes = fs::read(&file).unwrap();
    finds(&patch(file, b"version 1.0", b"version 1.1"), "", "error stale-signature");
    let signature = bytes.windows(4).position(|it| it == [0xfa, 0xde, 0x0c, 0xc0]).unwrap();
    let mut random = fastrand::Rng::with_seed(5);
    for at in (0..200).map(|_| random.usize(4..signature)).chain([signature - 1]) {
        let mut changed = bytes.clone();
        changed[at] ^= 1 << (at % 8);
        clforge_testkit::write(shop.path(&format!("changed/{at}")), changed);
    }
    let document = crate::audit(&shop.path("changed"), "--json").exits(1).json();
    for entry in fs::read_dir(shop.path("changed")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let names = |finding: &serde_json::Value| {
            let mut words = finding["summary"].as_str().unwrap().split([' ', ':']);
            finding["severity"] == "error" && words.any(|word| word == name)
        };
        assert!(document["findings"].as_array().unwrap().iter().any(names), "byte {name}");
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn what_dyld_and_the_kernel_refuse() {
    const REFUSED: &str = "error refused-by-loader";
    let (shop, source) = (Workshop::macos("arm64"), calls("malloc"));
    let with = |flags: &str| shop.library("lib.dylib", &source, flags);
    let twice = with("-Wl,-rpath,@loader_path/a,-rpath,@loader_path/b,-no_adhoc_codesign");
    let edited = "error refused-by-loader, error unsigned";
    finds(&patch(twice, b"path/b", b"path/a"), "", edited).says("duplicate LC_RPATH");
    let no_uuid = |sdk| {
        let flags = format!("-Wl,-platform_version,macos,11.0,{sdk},-no_adhoc_codesign");
        patch(with(&flags), &[0x1b, 0, 0, 0, 24, 0, 0, 0], &[0x7f])
    };
    finds(&no_uuid("11.0"), "", "error unsigned");
    finds(&no_uuid("12.0"), "", edited).says("0 LC_UUID");
    finds(&with("-Wl,-segprot,__TEXT,rwx,rwx"), "", REFUSED).says("not r-x");
    finds(&shop.program("low", &source, "-Wl,-pagezero_size,4000"), "", REFUSED).says("__PAGEZERO");
    let flags = "-shared --target=arm64-apple-ios14 -install_name @rpath/a -Wl,-adhoc_codesign";
    finds(&shop.link("phone.dylib", "", flags), "", REFUSED).says("platform 2");
}

#[test]
#[ignore = "needs clang and lld"]
fn a_shipped_library_lacks_a_symbol() {
    let shop = Workshop::macos("arm64");
    shop.library("libown.dylib", &defines("old new"), "");
    let program = shop.program("program", &calls("new"), "-L. -lown -Wl,-rpath,@loader_path");
    passes(&program, "");
    shop.library("libown.dylib", &defines("old"), "");
    finds(&program, "", "error unresolved-import").says("new");
}

#[test]
#[ignore = "needs clang and lld"]
fn stripping_misaligns_the_string_table() {
    let shop = Workshop::macos("arm64");
    let file = shop.library("lib.dylib", &calls("malloc"), "");
    passes(&file, "");
    shop.tool("llvm-objcopy-15", "--strip-debug lib.dylib");
    finds(&file, "", "error refused-by-loader").says("string table");
}
