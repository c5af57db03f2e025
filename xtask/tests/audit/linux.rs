use std::fs;

use clforge_testkit::{compile_c, write};

use crate::workshop::{Workshop, calls, defines, holds};
use crate::{finds, passes};

#[test]
#[ignore = "needs clang and lld"]
fn an_import_is_newer_than_the_glibc_minimum() {
    let shop = Workshop::linux("x86_64");
    passes(&shop.program("old", &calls("malloc"), ""), "--glibc 2.17");
    let newer = shop.program("new", &calls("malloc dlopen"), "");
    finds(&newer, "--target linux-x86_64", "error glibc-too-new").says("dlopen@GLIBC_2.34");
    finds(&newer, "", "warning glibc-too-new");
    assert_eq!(passes(&newer, "--glibc 2.34").json()["binaries"][0]["glibc"], "2.34");
}

#[test]
#[ignore = "needs a C compiler"]
fn the_hosts_own_linker_and_c_library_are_understood() {
    let folder = tempfile::tempdir().unwrap();
    let source = "#include <sys/random.h>\nint main(void) { char c; return getrandom(&c, 1, 0); }";
    let program = compile_c(folder.path().join("program"), source, &["-s"]);
    finds(&program, "--glibc 2.24", "error glibc-too-new").says("getrandom@GLIBC_2.25");
    passes(&program, "--target host");
}

#[test]
#[ignore = "needs clang and lld"]
fn a_build_path_is_left_in_the_file() {
    let (shop, source) = (Workshop::linux("x86_64"), calls("malloc"));
    passes(&shop.program("good", &source, "-Wl,-rpath,$ORIGIN/../lib:/opt/rocm/lib"), "");
    for flags in [
        "-Wl,-rpath,/home/me/project/lib",
        "-Wl,--disable-new-dtags,-rpath,/tmp/lib",
        "-Wl,-rpath,/opt/project/target/release",
        "-Wl,-rpath,lib",
        "-Wl,-rpath,:/usr/lib",
        "-Wl,-rpath,/usr/lib:",
    ] {
        finds(&shop.program("bad", &source, flags), "", "warning build-path");
    }
    let named = shop.library("libnamed.so", &defines("help"), "-Wl,-soname,/home/me/libnamed.so");
    finds(&named, "", "error build-path");
    finds(&shop.program("user", &calls("help"), "libnamed.so"), "", "error build-path");
    let loader = "-Wl,--dynamic-linker=/home/me/sysroot/ld-linux-x86-64.so.2";
    finds(&shop.program("loaded", &source, loader), "", "error wrong-interpreter");
}

#[test]
#[ignore = "needs clang and lld"]
fn a_needed_library_is_the_systems_or_lies_where_the_loader_looks() {
    let (shop, source) = (Workshop::linux("x86_64"), calls("malloc gemm"));
    let library = shop.stand_in("libblas.so", "gemm", "");
    let program = shop.program("out/bin/program", &source, "-lblas -Wl,-rpath,$ORIGIN/../lib");
    finds(&program, "", "error library-not-shipped").says("libblas.so");
    fs::copy(&library, shop.path("out/bin/libblas.so")).unwrap();
    finds(&program, "", "warning library-not-shipped");
    fs::create_dir(shop.path("out/lib")).unwrap();
    fs::rename(shop.path("out/bin/libblas.so"), shop.path("out/lib/libblas.so")).unwrap();
    passes(&shop.path("out"), "");
}

#[test]
#[ignore = "needs clang and lld"]
fn opencl_is_linked_by_the_loaders_name() {
    let (shop, source) = (Workshop::linux("x86_64"), calls("malloc clCreateBufferWithProperties"));
    shop.opencl("");
    finds(&shop.program("short", &source, "-lOpenCL"), "", "warning opencl-linked");
    shop.opencl("-Wl,-soname,libOpenCL.so.1");
    finds(&shop.program("usual", &source, "-lOpenCL"), "", "info opencl-linked");
}

#[test]
#[ignore = "needs clang and lld"]
fn a_build_option_can_get_a_decimal_comma() {
    let shop = Workshop::linux("x86_64");
    let with = |option| shop.library("lib.so", &holds(&["clBuildProgram", option]), "");
    finds(&with("-w -DSCALE=0,5f"), "", "warning decimal-comma");
    finds(&with("-DSCALE=%f -w"), "", "warning decimal-comma");
    passes(&with("-DSCALE=0.5f -DSIZES=3,4 -DCOUNT=%d"), "");
}

#[test]
#[ignore = "needs clang and lld"]
fn gccs_libraries_are_as_old_as_the_glibc_minimum() {
    let shop = Workshop::linux("x86_64");
    for (library, version) in [
        ("libstdc++.so.6", "GLIBCXX_3.4.29"),
        ("libstdc++.so.6", "CXXABI_1.3.13"),
        ("libgcc_s.so.1", "GCC_11.0"),
    ] {
        write(shop.path("own"), format!("{version} {{ help; }};"));
        let copy = shop.stand_in(library, "help", "-Wl,--version-script=own");
        let flags = format!("-l:{library} -Wl,-rpath,$ORIGIN");
        let program = shop.program("program", &calls("malloc help"), &flags);
        finds(&program, "--glibc 2.31", "error gcc-runtime-too-new").says(version);
        passes(&program, "--glibc 2.34");
        fs::rename(copy, shop.path(library)).unwrap();
        passes(&program, "--glibc 2.31");
        fs::remove_file(shop.path(library)).unwrap();
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn what_glibcs_loader_refuses() {
    let shop = Workshop::linux("x86_64");
    let source = calls("malloc") + "static int a; int *at = &a;";
    let with = |flags| shop.library("lib.so", &source, flags);
    for (flags, cause) in [
        ("-Wl,-z,execstack", "executable stack"),
        ("-Wl,--pack-dyn-relocs=android", "only Android"),
        ("-Wl,--pack-dyn-relocs=relr", "GLIBC_ABI_DT_RELR"),
    ] {
        finds(&with(flags), "--glibc 2.36", "error refused-by-loader").says(cause);
    }
    let relr = with("-Wl,--pack-dyn-relocs=relr");
    finds(&relr, "--glibc 2.35", "error glibc-too-new, error refused-by-loader");
    for (section, kind, words, needs) in [
        (".note.ABI-tag", 1, "0, 5, 10, 0", "Linux 5.10"),
        (".note.isa", 5, "0xc0008002, 4, 4, 0", "x86-64-v3"),
    ] {
        let note = format!(
            "{source} __attribute__((section(\"{section}\"), used, aligned(4))) static const struct
             {{ int sizes[3]; char name[4]; int words[4]; }} note = {{ {{ 4, 16, {kind} }}, \"GNU\", {{ {words} }} }};"
        );
        finds(&shop.program("noted", &note, ""), "--glibc 2.28", "error machine-too-new")
            .says(needs);
    }
    write(shop.path("own"), "GLIBC_PRIVATE { inner; };");
    shop.stand_in("libm.so.6", "inner", "-Wl,--version-script=own");
    finds(&shop.program("tied", &calls("inner"), "-l:libm.so.6"), "", "error refused-by-loader")
        .says("inner@GLIBC_PRIVATE");
    let small = Workshop::linux("aarch64");
    finds(
        &small.library("lib.so", &source, "-Wl,-z,max-page-size=4096"),
        "",
        "error page-alignment",
    );
}

#[test]
#[ignore = "needs clang and lld"]
fn a_shipped_library_is_older_than_the_one_that_was_linked() {
    let shop = Workshop::linux("x86_64");
    let library = |functions, version: &str| {
        write(shop.path("own"), format!("{version} {{ global: *; }};"));
        shop.library("libown.so", &defines(functions), "-Wl,--version-script=own")
    };
    library("old new", "OWN_2");
    let program = shop.program("program", &calls("malloc new"), "libown.so -Wl,-rpath,$ORIGIN");
    passes(&program, "");
    library("old new", "OWN_1");
    finds(&program, "", "error unresolved-import").says("OWN_2 of libown.so");
    library("old", "OWN_2");
    finds(&program, "", "error unresolved-import").says("new");
}
