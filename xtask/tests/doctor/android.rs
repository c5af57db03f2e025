//! Folders with a phone's layout. Their libraries are this machine's kind, and lead to a twin.

use std::fs;

use clforge_testkit::run;
use serde_json::json;

use crate::world::{WRAPS_LOADER, World, libraries};

const TERMUX: &str = "data/data/com.termux/files/usr";

fn phone(public: &str) -> World {
    let world = World::empty().twin("mali-g72", "");
    world.write("system/build.prop", "ro.build.version.sdk=34\nro.product.model=Test phone\n");
    world.write("vendor/etc/public.libraries.txt", public);
    world.env("OCL_ICD_VENDORS", clforge_twin_library::path())
}

#[test]
#[ignore = "needs PoCL"]
fn fault_03_the_driver_is_found_under_another_name_and_folder() {
    let world = phone("libGLES_mali.so\n");
    world.doctor().only(&["android-no-driver"]).finds("error[android-no-driver]", &["Test phone"]);
    world.library("vendor/lib64/egl/mt6895/libGLES_mali.so", "", &WRAPS_LOADER);
    world.library("vendor/lib64/libmali.so", "", &[]);
    let words = ["mt6895/libGLES_mali.so", "--forwarder"];
    world.doctor().only(&["android-driver-name"]).finds("warning[android-driver-name]", &words);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_04_pixels_gate_is_opened() {
    let world = phone("libOpenCL-pixel.so\n");
    let source = r#"
        #include <dlfcn.h>
        static void *real;
        void enableOpenCL(void) { real = dlopen("libOpenCL.so.1", RTLD_NOW); }
        void *loadOpenCLPointer(const char *name) { return real ? dlsym(real, name) : 0; }"#;
    world.library("vendor/lib64/libOpenCL-pixel.so", source, &["-lc", "-ldl"]);
    let said = world.doctor();
    said.only(&["android-gated"]).finds("warning[android-gated]", &["loadOpenCLPointer"]);
    assert_eq!(said.devices("status"), ["works"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_05_the_shell_may_and_an_app_may_not() {
    let world = phone("libadsprpc.so\nlibOpenCL.so 32\n");
    world.library("vendor/lib64/libOpenCL.so", "", &WRAPS_LOADER);
    let said = world.doctor();
    said.only(&["android-app-blocked"])
        .finds("warning[android-app-blocked]", &["lacks libOpenCL.so"]);
    let verdicts = json!({"shell": true, "app": false, "app_basis": "inferred", "manifest": []});
    assert_eq!(said.json["machines"][0]["android"], verdicts);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_06_the_manifest_line_has_the_name_that_is_public() {
    let world = phone("libGLES_mali.so\n");
    world.library("vendor/lib64/egl/libGLES_mali.so", "", &WRAPS_LOADER);
    world.link("vendor/lib64/libOpenCL.so", "egl/libGLES_mali.so");
    let line = r#"<uses-native-library android:name="libGLES_mali.so" android:required="false" />"#;
    assert_eq!(world.doctor().only(&[]).json["machines"][0]["android"]["manifest"], json!([line]));
    run(world.command().args(["--timeout", "300"])).success().says(line).says("may open OpenCL");
}

#[test]
#[ignore = "needs a C compiler"]
fn fault_08_only_a_32_bit_driver() {
    let world = phone("");
    let mut header = [0; 52];
    header[..7].copy_from_slice(b"\x7fELF\x01\x01\x01");
    (header[16], header[18], header[20], header[40]) = (3, 40, 1, 52);
    world.write("vendor/lib/libOpenCL.so", header);
    let words = ["32-bit arm", "Build for the phone's 32-bit ABI"];
    world.doctor().only(&["driver-wrong-arch"]).finds("error[driver-wrong-arch]", &words);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_10_termuxs_loader_is_empty_and_its_copy_is_stale() {
    let world = phone("libOpenCL.so\n");
    world.library("vendor/lib64/libOpenCL.so", "int version(void) { return 2; }", &WRAPS_LOADER);
    let copy = format!("{TERMUX}/opt/vendor/lib/libOpenCL.so");
    world.library(&copy, "int version(void) { return 1; }", &[]);
    let loader = "int clGetPlatformIDs(void) { return -1001; }";
    world.library(&format!("{TERMUX}/lib/libOpenCL.so"), loader, &[]);
    let prefix = world.path(TERMUX);
    let said = world.env("PREFIX", prefix).doctor();
    said.finds(
        "error[termux-no-driver]",
        &["usr/lib/libOpenCL.so", "opencl-vendor-driver", "Mali"],
    )
    .finds("warning[termux-stale-copy]", &[&copy]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_11_under_proot_the_driver_needs_another_c_library() {
    let world = phone("libOpenCL.so\n");
    world.write("etc/os-release", "ID=ubuntu\n");
    world.link(&libraries(), libraries());
    let bionic = world.library("bionic.so", "", &["-Wl,-soname,libc.so"]);
    let flags = ["-Wl,--no-as-needed", bionic.to_str().unwrap()];
    world.library("vendor/lib64/libOpenCL.so", "", &flags);
    let termux = world.library(&format!("{TERMUX}/bin/cc"), "", &flags);
    fs::remove_file(bionic).unwrap();
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), termux.parent().unwrap().display());
    let world = world.env("PATH", path).env("OCL_ICD_VENDORS", "");
    let words = ["Android's bionic, not", "`cc` is", "com.termux/files/usr/bin/cc", "pkg install"];
    world.doctor().only(&["driver-wrong-libc"]).finds("error[driver-wrong-libc]", &words);
    fs::remove_dir_all(world.path("vendor")).unwrap();
    world.doctor().finds("error[android-no-driver]", &["proot shows no", "glibc", "pkg install"]);
}
