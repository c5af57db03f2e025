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
    finds(&program, "", "error library-not-shipped").says("beside it");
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

#[test]
#[ignore = "needs clang and lld"]
fn no_library_of_the_system_hides_a_missing_symbol() {
    let shop = Workshop::linux("x86_64");
    shop.opencl("-Wl,-soname,libOpenCL.so.1");
    shop.stand_in("libz.so.1", "inflate", "");
    shop.library("libown.so", &(defines("clamp") + "int value = 1;"), "");
    let source = calls("malloc clamp inflate clGetPlatformIDs")
        + "extern int value; int get(void) { return value; }";
    let flags = "libown.so -lOpenCL -l:libz.so.1 -fno-pic -no-pie -Wl,-rpath,$ORIGIN";
    let program = shop.program("program", &source, flags);
    finds(&program, "", "info opencl-linked");
    shop.library("libown.so", &defines("other"), "");
    finds(&program, "", "error unresolved-import, info opencl-linked").says("clamp").says("value");
}

#[test]
#[ignore = "needs clang and lld"]
fn the_libraries_that_a_program_loads_are_judged_with_it() {
    let shop = Workshop::linux("x86_64");
    let inner = |functions| shop.library("lib/libinner.so", &defines(functions), "");
    let outer = |functions, flags: &str| {
        let source = calls(functions).replace("use", "outer");
        shop.library("lib/libouter.so", &source, &format!("lib/libinner.so {flags}"))
    };
    let program = |flags: &str| {
        let flags =
            format!("lib/libouter.so -Wl,--allow-shlib-undefined,-rpath,$ORIGIN/../lib {flags}");
        shop.program("bin/program", &calls("malloc outer"), &flags)
    };
    inner("inner");
    outer("inner", "");
    passes(&program("-Wl,--disable-new-dtags"), "");
    finds(&program(""), "", "error library-not-shipped").says("loads libouter.so");
    outer("inner dlopen", "-Wl,-rpath,$ORIGIN");
    finds(&program(""), "--glibc 2.28", "error glibc-too-new").says("libouter.so needs glibc");
    // Like many a library, it leaves -lm to its program.
    outer("inner sqrt", "-Wl,-rpath,$ORIGIN");
    passes(&program(""), "");
    inner("other");
    finds(&program(""), "", "error unresolved-import").says("inner for libouter.so");
    fs::remove_file(shop.path("lib/libinner.so")).unwrap();
    finds(&program(""), "", "error library-not-shipped").says("libouter.so needs libinner.so");
}

#[test]
#[ignore = "needs GCC"]
fn what_only_looks_like_a_sound_file_is_no_pass() {
    let folder = tempfile::tempdir().unwrap();
    let (path, source) = (|name: &str| folder.path().join(name), defines("own"));
    let library = compile_c(path("libown.so"), &source, &["-shared"]);
    for (case, file) in [("program", "bin/app"), ("archive", "lib/libx.a")] {
        write(path(case).join(file), "");
        fs::copy(&library, path(case).join("libown.so")).unwrap();
        finds(&path(case), "", "error unreadable-file").says("empty");
    }
    fs::create_dir(path("linked")).unwrap();
    std::os::unix::fs::symlink(&library, path("linked/libown.so")).unwrap();
    finds(&path("linked"), "", "error not-examined").says("a link");
    finds(&compile_c(path("slim.o"), &source, &["-c", "-flto"]), "", "error not-examined")
        .says("GCC");
}

#[test]
#[ignore = "needs clang and lld"]
fn what_only_looks_like_a_program_or_its_library_is_refused() {
    let (shop, source) = (Workshop::linux("x86_64"), calls("malloc gemm"));
    let library = shop.library("out/lib/libblas.so", &defines("gemm"), "-Wl,-soname,libblas.so");
    let linked = |path: &str| {
        shop.program(
            "out/bin/app",
            &source,
            &format!("out/lib/libblas.so -Wl,-rpath,$ORIGIN/{path}"),
        );
        shop.tool("tar", "-czf out.tgz out");
        shop.path("out.tgz")
    };
    finds(&linked("../build/../lib"), "", "error library-not-shipped");
    passes(&linked("../lib"), "");
    shop.tool("objcopy", "--only-keep-debug out/bin/app out/bin/app.debug");
    passes(&shop.path("out"), "");
    fs::rename(shop.path("out/bin/app.debug"), shop.path("hollow")).unwrap();
    finds(&shop.path("hollow"), "", "error refused-by-loader").says("only debug information");
    fs::copy(shop.program("pie", &(calls("malloc") + &defines("gemm")), "-rdynamic"), library)
        .unwrap();
    finds(&shop.path("out"), "", "error refused-by-loader").says("is a program");
}
