//! Windows programs and their DLLs.

use std::fs;
use std::path::PathBuf;

use clforge_testkit::write;

use crate::archives::program_mode;
use crate::packages::zip;
use crate::workshop::{Workshop, calls, defines, patch};
use crate::{audit, finds, passes};

fn dll(shop: &Workshop, path: &str, source: &str, flags: &str) -> PathBuf {
    let stem = path.rsplit('/').next().unwrap().trim_end_matches(".dll");
    let flags = format!("-shared -Wl,--out-implib,sdk/lib{stem}.a,--export-all-symbols {flags}");
    fs::create_dir_all(shop.path("sdk")).unwrap();
    shop.link(path, &format!("{source} int DllMainCRTStartup(void) {{ return 1; }}"), &flags)
}

fn program(shop: &Workshop, functions: &str, flags: &str) -> PathBuf {
    shop.link("bin/app.exe", &calls(functions), &format!("-Wl,-e,use {flags}"))
}

#[test]
#[ignore = "needs clang and lld"]
fn each_dll_is_looked_for_beside_the_program_in_any_case_and_held_to_its_exports() {
    let shop = Workshop::windows("x86_64");
    dll(&shop, "sdk/KERNEL32.dll", &defines("Sleep"), "");
    let inner = dll(&shop, "bin/Inner.DLL.dll", &defines("deep"), "");
    let outer = dll(&shop, "bin/Outer.dll", &calls("deep").replace("use", "near"), "-lInner.DLL");
    fs::rename(&outer, shop.path("bin/outer.dll")).unwrap();
    let app = program(&shop, "near Sleep", "-lOuter -lKERNEL32");
    passes(&app, "--target windows").says("\"format\": \"pe\"");
    finds(&app, "--target linux-x86_64", "error wrong-system");

    let [app_bytes, outer, inner_bytes] = ["app.exe", "outer.dll", "Inner.DLL.dll"]
        .map(|it| fs::read(shop.path("bin").join(it)).unwrap());
    let packed = |inner: &str| {
        let files =
            [("bin/app.exe", &app_bytes[..]), ("bin/OUTER.DLL", &outer), (inner, &inner_bytes)];
        zip(&shop.path("a.zip"), &files, program_mode().unix_permissions(0o644))
    };
    passes(&packed("bin/inner.dll.dll"), "");
    finds(&packed("lib/inner.dll.dll"), "", "error library-not-shipped");

    fs::remove_file(&inner).unwrap();
    finds(&app, "", "error library-not-shipped").says("outer.dll needs Inner.DLL.dll");
    dll(&shop, "bin/Inner.DLL.dll", &defines("other"), "");
    finds(&app, "", "error unresolved-import").says("deep");
    let arm = Workshop::windows("aarch64");
    fs::copy(dll(&arm, "a.dll", &defines("deep"), ""), &inner).unwrap();
    finds(&app, "", "error wrong-architecture");
}

#[test]
#[ignore = "needs clang and lld"]
fn a_compilers_runtime_and_opencl_each_have_their_own_advice() {
    let shop = Workshop::windows("x86_64");
    for (name, found, advice) in [
        ("VCRUNTIME140_1", "error library-not-shipped", "Redistributable"),
        ("MSVCP140D", "error library-not-shipped", "debug runtime"),
        ("libstdc++-6", "error library-not-shipped", "MinGW's runtime"),
        ("OpenCL", "info opencl-linked", "--forwarder"),
        ("nvcuda", "info driver-linked", "installed nvcuda.dll"),
        ("Vulkan-1", "info driver-linked", "LoadLibrary"),
        ("api-ms-win-crt-heap-l1-1-0", "", ""),
    ] {
        dll(&shop, &format!("sdk/{name}.dll"), &defines("its"), "");
        finds(&program(&shop, "its", &format!("-l{name}")), "", found).says(advice);
    }
    dll(&shop, "bin/Vulkan-1.dll", &defines("its"), "");
    finds(&program(&shop, "its", "-lVulkan-1"), "", "");
    // What is loaded at its first use does not stop the start.
    let source = calls("its") + &defines("__delayLoadHelper2");
    passes(&shop.link("late.exe", &source, "-Wl,-e,use,--delayload,MSVCP140D.dll -lMSVCP140D"), "");
}

#[test]
#[ignore = "needs clang and lld"]
fn what_windows_10_lacks_is_named() {
    let shop = Workshop::windows("x86_64");
    dll(&shop, "sdk/kernel32.dll", &defines("GetTempPathW GetTempPath2W"), "");
    passes(&program(&shop, "GetTempPathW", "-lkernel32"), "--target windows");
    let newer = program(&shop, "GetTempPath2W", "-lkernel32");
    finds(&newer, "", "warning windows-too-new").says("GetTempPath2W");
    finds(&newer, "--target windows", "error windows-too-new");
    finds(&program(&shop, "", "-Wl,--subsystem,console:11.0"), "", "error windows-too-new");
}

#[test]
#[ignore = "needs clang and lld"]
fn objects_and_wheels_are_judged_and_what_is_damaged_or_appended_is_no_pass() {
    let shop = Workshop::windows("x86_64");
    shop.link("a.o", &calls("malloc"), "-c");
    shop.tool("llvm-ar-15", "rcs a.lib a.o");
    passes(&shop.path("a.lib"), "--target windows");
    let arm = Workshop::windows("aarch64");
    finds(&arm.link("a.o", "int a;", "-c"), "--target windows", "error wrong-architecture");

    dll(&shop, "sdk/python312.dll", &defines("Py_Its"), "");
    let module = fs::read(dll(&shop, "own.dll", &calls("Py_Its"), "-lpython312")).unwrap();
    let wheel = |tag: &str| {
        let path = shop.path(&format!("own-1.0-cp312-abi3-{tag}.whl"));
        zip(&path, &[("own.pyd", &module)], program_mode())
    };
    passes(&wheel("win_amd64"), "");
    finds(&wheel("win32"), "", "error wheel-mismatch");

    let whole = fs::read(program(&shop, "", "-s")).unwrap();
    let installer = write(shop.path("setup.exe"), [&whole[..], b"NullsoftInst"].concat());
    finds(&installer, "", "error not-examined");
    finds(
        &patch(write(shop.path("dos.exe"), &whole), b"PE\0\0", b"NE"),
        "",
        "error unreadable-file",
    );
    let mut random = fastrand::Rng::with_seed(19);
    for round in 0..24 {
        let mut bytes = module.clone();
        (0..8).for_each(|_| bytes[random.usize(..module.len())] = random.u8(..));
        bytes.truncate(if round % 4 == 0 { random.usize(..1024) } else { module.len() });
        let ran = audit(&write(shop.path("damaged.dll"), bytes), "");
        assert!(
            matches!(ran.code, Some(0 | 1)) && (round % 4 != 0 || ran.code == Some(1)),
            "{ran:?}"
        );
    }
}
