use std::fs;

use crate::workshop::{Workshop, calls, defines};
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
fn signatures_floors_and_paths() {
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
