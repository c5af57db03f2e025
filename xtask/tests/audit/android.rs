use std::fs;

use crate::workshop::{Workshop, calls, defines, holds};
use crate::{audit, finds, passes};

/// The note that the NDK's start files carry.
fn built_for(api_level: u32) -> String {
    format!(
        "__attribute__((section(\".note.android.ident\"), used, aligned(4)))
         static const struct {{ int sizes[2], type; char name[8]; int level; }} note =
             {{ {{ 8, 4 }}, 1, \"Android\", {api_level} }};\n"
    )
}

#[test]
#[ignore = "needs clang and lld"]
fn fault_09_libraries_are_aligned_for_4_kib_pages() {
    let (shop, source) = (Workshop::arm64(), calls("malloc"));
    let small = "-Wl,-z,max-page-size=4096";
    passes(&shop.library("libgood.so", &source, ""), "");
    let bad = shop.library("libbad.so", &source, small);
    finds(&bad, "", "error page-alignment").says("4096");
    audit(&bad, "").exits(1).says("error[page-alignment]: libbad.so").says("max-page-size=16384");
    shop.tool("llvm-objcopy-15", "--strip-sections libbad.so");
    finds(&bad, "", "error page-alignment, error refused-by-loader");
    // Neither 32-bit phones nor Linux have such pages.
    passes(&Workshop::android("armv7a-linux-androideabi").library("lib.so", &source, small), "");
    passes(&Workshop::linux("x86_64").library("lib.so", &source, small), "");
}

#[test]
#[ignore = "needs clang and lld"]
fn fault_07_a_program_that_links_opencl_gets_a_warning() {
    let shop = Workshop::arm64();
    shop.opencl("");
    let linked = shop.program("linked", &calls("clGetPlatformIDs"), "-lOpenCL");
    finds(&linked, "", "warning opencl-linked").says("before `main`");
    audit(&linked, "--deny-warnings").exits(1);
    let library = shop.library("liblinked.so", &calls("clGetPlatformIDs"), "-lOpenCL");
    finds(&library, "", "warning opencl-linked").says("does not load");
    passes(
        &shop.program("opens", &holds(&["libOpenCL.so", "clGetPlatformIDs"]), ""),
        "--deny-warnings",
    );
}

#[test]
#[ignore = "needs clang and lld"]
fn fault_07_one_phones_driver_or_a_link_stub_is_packed() {
    let shop = Workshop::arm64();
    shop.library("jniLibs/arm64-v8a/libapp.so", &calls("malloc"), "");
    passes(&shop.path("jniLibs"), "");
    let packed = "jniLibs/arm64-v8a/libOpenCL.so";
    fs::copy(shop.opencl(""), shop.path(packed)).unwrap();
    finds(&shop.path("jniLibs"), "", "error opencl-shipped").says("link stub");
    let target = clforge_targets::Target::find("android-arm64").unwrap();
    let generated = clforge_targets::opencl_stub(target, &["clGetPlatformIDs"]).unwrap();
    fs::write(shop.path(packed), generated).unwrap();
    finds(&shop.path("jniLibs"), "", "error opencl-shipped, error link-stub");
    shop.stand_in("libcutils.so", "property_get", "");
    shop.library(packed, &calls("property_get"), "-lcutils");
    finds(&shop.path("jniLibs"), "", "error opencl-shipped, error library-not-shipped")
        .says("libcutils.so");
}

#[test]
#[ignore = "needs clang and lld"]
fn fault_08_files_of_32_and_64_bits_are_mixed() {
    let (wide, narrow) = (Workshop::arm64(), Workshop::android("armv7a-linux-androideabi"));
    let helper = wide.library("arm64-v8a/libhelper.so", &defines("help"), "");
    let user = wide.library("arm64-v8a/libuser.so", &calls("help"), "-Larm64-v8a -lhelper");
    passes(&user, "--target android-arm64");
    let other = narrow.library("libhelper.so", &defines("help"), "");
    passes(&other, "--target android-armv7");
    finds(&other, "--target android-arm64", "error wrong-architecture").says("32-bit arm");
    fs::copy(other, &helper).unwrap();
    finds(&helper, "", "error wrong-architecture").says("a folder named arm64-v8a");
    finds(&user, "", "error wrong-architecture").says("shipped copy");
}

#[test]
#[ignore = "needs clang and lld"]
fn fault_11_glibc_and_bionic_are_mixed() {
    let (bionic, glibc) = (Workshop::arm64(), Workshop::linux("aarch64"));
    let driver = bionic.library("libvendor.so", &defines("draw"), "");
    let own = glibc.library("libvendor.so", &defines("draw"), "");
    let program =
        glibc.program("program", &calls("malloc draw"), "-L. -lvendor -Wl,-rpath,$ORIGIN");
    passes(&program, "--target linux-arm64");
    finds(&program, "--target android-arm64", "error wrong-system").says("ld-linux-aarch64");
    finds(&driver, "--target linux-arm64", "error wrong-system");
    fs::copy(driver, own).unwrap();
    finds(&program, "", "error wrong-system").says("libvendor.so, which is for Android");
}

#[test]
#[ignore = "needs clang and lld"]
fn fault_48_the_program_needs_a_newer_opencl_than_the_driver_has() {
    let shop = Workshop::arm64();
    shop.opencl("");
    let newer = shop.library("libnew.so", &calls("clCreateBufferWithProperties"), "-lOpenCL");
    let ran = finds(&newer, "--opencl 2.0", "error opencl-too-new, warning opencl-linked");
    assert_eq!(
        ran.says("clCreateBufferWithProperties (3.0)").json()["binaries"][0]["opencl"],
        "3.0"
    );
    finds(&newer, "", "warning opencl-too-new, warning opencl-linked");
    finds(&newer, "--opencl 3.0", "warning opencl-linked");
    let older = shop.library("libold.so", &calls("clCreateCommandQueue"), "-lOpenCL");
    finds(&older, "--opencl 1.2", "warning opencl-linked");
}

#[test]
#[ignore = "needs clang and lld"]
fn an_import_is_newer_than_the_api_level() {
    let shop = Workshop::arm64();
    let newer = shop.library("libnew.so", &(built_for(21) + &calls("getrandom")), "");
    finds(&newer, "", "error api-level-too-new").says("getrandom (from 28)");
    finds(&newer, "--platform 27", "error api-level-too-new");
    assert_eq!(passes(&newer, "--platform 28").json()["binaries"][0]["api_level"], 28);
    let weak = format!("__attribute__((weak)) void getrandom(void); {}", calls("getrandom"));
    passes(&shop.library("libweak.so", &weak, ""), "--platform 21");
    let noted = shop.library("libnoted.so", &(built_for(29) + &calls("malloc")), "");
    finds(&noted, "--platform 24", "warning api-level-too-new");
    shop.stand_in("libvulkan.so", "vkCreateInstance", "");
    let vulkan = shop.library("libdraws.so", &calls("vkCreateInstance"), "-lvulkan");
    finds(&vulkan, "--platform 23", "error api-level-too-new, info partly-checked")
        .says("libvulkan.so (from 24)");
    finds(&vulkan, "--platform 24", "info partly-checked");
}

#[test]
#[ignore = "needs clang and lld"]
fn a_static_archive_is_judged_as_a_whole() {
    let shop = Workshop::arm64();
    shop.link("user.o", &calls("getrandom"), "-c");
    shop.tool("llvm-ar-15", "rcs libuser.a user.o");
    let arguments = "--target android-arm64 --platform 21";
    finds(&shop.path("libuser.a"), arguments, "warning api-level-too-new");
    shop.link("own.o", &defines("getrandom"), "-c");
    shop.tool("llvm-ar-15", "rcs libuser.a own.o");
    passes(&shop.path("libuser.a"), arguments);
}

#[test]
#[ignore = "needs clang and lld"]
fn what_androids_loader_refuses() {
    let (shop, source) = (Workshop::arm64(), calls("malloc"));
    passes(&shop.program("good", &source, ""), "--platform 21");
    finds(&shop.program("fixed", &source, "-no-pie"), "", "error position-dependent");
    let patched = format!("{source} __asm__(\".text\\n.p2align 3\\n.quad malloc\");");
    finds(&shop.library("libtext.so", &patched, "-Wl,-z,notext"), "", "error position-dependent");
    let hashed = shop.program("hashed", &source, "-Wl,--hash-style=gnu");
    finds(&hashed, "--platform 22", "error gnu-hash-only");
    passes(&hashed, "--platform 23");
    let loader = "-Wl,--dynamic-linker=/system/bin/linker";
    finds(&shop.program("narrow", &source, loader), "", "error wrong-interpreter");
    finds(&shop.link("libnameless.so", &source, "-shared -lc"), "", "warning no-soname");
    let unresolved = shop.library("libglibc.so", &calls("__errno_location"), "");
    finds(&unresolved, "", "error unresolved-import").says("__errno_location");
}

#[test]
#[ignore = "needs clang and lld"]
fn the_cxx_library_must_be_shipped() {
    let shop = Workshop::arm64();
    let library = shop.stand_in("libc++_shared.so", "__cxa_throw", "");
    let user = shop.library("libuser.so", &calls("__cxa_throw"), "-lc++_shared");
    finds(&user, "", "error library-not-shipped").says("libc++_shared.so");
    fs::copy(library, shop.path("libc++_shared.so")).unwrap();
    passes(&user, "");
}

#[test]
#[ignore = "needs clang and lld"]
fn fault_02_nvidias_assembly_is_in_a_phones_binary() {
    let shop = Workshop::arm64();
    let strings = ["clBuildProgram", "asm(\"wmma.load.a.sync\");", "NVIDIA"];
    finds(&shop.library("libbad.so", &holds(&strings[..2]), ""), "", "warning unguarded-ptx");
    passes(&shop.library("libgood.so", &holds(&strings), ""), "");
}

#[test]
#[ignore = "needs clang and lld"]
fn only_the_desktops_name_for_opencl_is_opened() {
    let shop = Workshop::arm64();
    let opens = |names: &[&str]| holds(&[&["clGetPlatformIDs", "libOpenCL.so.1"], names].concat());
    finds(&shop.program("bad", &opens(&[]), ""), "", "warning opencl-desktop-name").says("opencl3");
    passes(&shop.program("usual", &opens(&["libOpenCL.so"]), ""), "");
    passes(&shop.program("mali", &opens(&["libGLES_mali.so"]), ""), "");
    passes(&Workshop::linux("x86_64").program("desktop", &opens(&[]), ""), "");
}

mod with_android_root {
    #[test]
    #[ignore = "needs an Android system root"]
    fn androids_own_libraries_are_read() {
        let library = clforge_testkit::android_root();
        let pattern = library.join("**/lib64/libm.so");
        let found = glob::glob(pattern.to_str().unwrap()).unwrap().next().unwrap().unwrap();
        let document = crate::audit(&found, "--json").json();
        assert_eq!(document["binaries"][0]["system"], "android", "{document}");
        assert_eq!(document["binaries"][0]["needed"][0], "libc.so", "{document}");
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn files_that_are_named_together_cover_the_targets_together() {
    let (wide, narrow) = (Workshop::arm64(), Workshop::android("armv7a-linux-androideabi"));
    let [first, second] = [&wide, &narrow].map(|shop| shop.program("app", &calls("malloc"), ""));
    finds(&first, "--target android", "error missing-architecture");
    for other in ["linux-arm64", "macos-arm64"] {
        finds(&first, &format!("--target android-arm64,{other}"), "error missing-architecture")
            .says(&format!("no code for {other}"));
    }
    let mut audit = std::process::Command::new(env!("CARGO_BIN_EXE_clforge"));
    clforge_testkit::run(audit.args(["audit", "--target", "android"]).args([first, second]))
        .success();
}
