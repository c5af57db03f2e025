//! Loaders, entries, and drivers that misbehave before they list a device.

use std::fs;

use clforge_testkit::run;

use crate::world::{POCL, Said, WRAPS_POCL, World, libraries};

#[test]
#[ignore = "needs PoCL"]
fn a_healthy_machine_lacks_only_a_gpu_and_fits_one_screen() {
    let world = World::with_pocl();
    assert_eq!(world.doctor().only(&["no-gpu"]).devices("status"), ["works"]);
    let ran =
        run(world.command().args(["--timeout", "300"])).success().says("\ntargets\n  ready  ");
    assert!(ran.stdout.starts_with("warning[no-gpu]"), "{}", ran.stdout);
    assert!(ran.stdout.lines().count() <= 24, "{}", ran.stdout);
}

#[test]
#[ignore = "needs PoCL"]
fn one_good_driver_is_listed_beside_every_kind_of_bad_one() {
    let world = World::with_pocl();
    // The first run fills PoCL's cache, so that only the driver that hangs meets a deadline.
    world.doctor();
    world.icd("segv", world.library_that("a.so", "raise(SIGSEGV)", &[]));
    world.icd("hang", world.library_that("b.so", "for (;;) pause()", &[]));
    world.icd("exit", world.library_that("c.so", "puts(\"no licence\"); exit(0)", &[]));
    let noise = "for (int i = 0; i < 50000; i++) printf(\"{%d\\n\", i); fflush(0)";
    world.icd("noise", world.library_that("d.so", noise, &[]));
    let gone = world.library("libgone.so.7", "", &["-Wl,-soname,libgone.so.7"]);
    world.icd("needy", world.library("e.so", "", &["-Wl,--no-as-needed", gone.to_str().unwrap()]));
    fs::remove_file(gone).unwrap();
    world.icd("removed", "/opt/removed/libcl.so");
    world.icd("text", world.write("f.so", "not a library"));
    world.icd("crlf", format!("{POCL}\r"));
    world.write("etc/OpenCL/vendors/empty.icd", "");
    let said = Said::of(world.command().args(["--json", "--target", "host"]));
    said.finds("error[driver-crash]", &["segv.icd", "SIGSEGV while being loaded", "sudo mv"])
        .finds("error[driver-hang]", &["hang.icd", "hung for 12 s"])
        .finds("error[driver-crash]", &["exit.icd", "exited with status 0", "no licence"])
        .finds("error[driver-no-platform]", &["noise.icd", "{49999"])
        .finds("error[driver-dependency]", &["needy.icd", "sudo apt install libgone7"])
        .finds("error[driver-removed]", &["removed.icd"])
        .finds("error[driver-unloadable]", &["text.icd", "too short"])
        .finds("error[icd-malformed]", &["crlf.icd", "CRLF"])
        .finds("error[icd-malformed]", &["empty.icd", "it is empty"]);
    assert_eq!(said.devices("driver"), [POCL]);
    assert_eq!(said.devices("checks")[0][0]["status"], "pass");
}

#[test]
#[ignore = "needs PoCL"]
fn fault_22_a_removed_library_is_named_and_its_fix_works() {
    let world = World::with_pocl();
    world.icd("it's $(old)", "/opt/rocm-3.3/libamdocl64.so");
    let said = world.doctor();
    said.finds("warning[driver-removed]", &["it's $(old).icd", "/opt/rocm-3.3/libamdocl64.so"]);
    said.apply("driver-removed");
    world.doctor().only(&["no-gpu"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_23_a_driver_that_is_registered_twice_is_one_device() {
    let world = World::with_pocl();
    world.icd("second", format!("{}/{POCL}", libraries()));
    let said = world.doctor();
    said.finds("warning[icd-duplicate]", &["pocl.icd", "second.icd"]);
    assert_eq!(said.devices("status"), ["works"]);
    said.apply("icd-duplicate");
    world.doctor().only(&["no-gpu"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_33_a_library_with_no_entry_is_tried_and_registered() {
    let world = World::linux();
    fs::remove_dir(world.path("etc/OpenCL/vendors")).unwrap();
    world.library("usr/local/nvidia/lib64/libnvidia-opencl.so.1", "", &WRAPS_POCL);
    let said = world.doctor();
    said.finds("error[icd-missing]", &["libnvidia-opencl.so.1", "vendors/nvidia.icd"]);
    assert_eq!(said.only(&["icd-missing"]).devices("status"), ["unreachable"]);
    said.apply("icd-missing");
    world.doctor().only(&["no-gpu"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_34_each_way_of_having_no_device_is_told_apart() {
    World::empty().doctor().only(&["no-loader", "no-driver"]);
    let world = World::linux();
    let words = ["this machine", "-1001", "sudo apt install pocl-opencl-icd"];
    world.doctor().only(&["no-driver"]).finds("error[no-driver]", &words);
    world.icd("gone", "libgone.so");
    world.doctor().only(&["driver-removed"]);
    World::with_twin("mali-g72", "fail:devices").doctor().only(&["platform-empty"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_35_the_pair_that_clashes_is_found_among_three() {
    let world = World::with_pocl();
    let jealous = "if (getenv(\"LOADED\")) { fputs(\"registered more than once\\n\", stderr); \
                   abort(); } setenv(\"LOADED\", \"1\", 1)";
    for name in ["one", "two"] {
        world.icd(name, world.library_that(&format!("{name}.so"), jealous, &WRAPS_POCL));
    }
    let said = world.doctor();
    let words = ["one.icd", "two.icd", "SIGABRT", "registered more than once"];
    said.only(&["drivers-clash"]).finds("error[drivers-clash]", &words);
    assert!(!said.json["findings"][0].to_string().contains("pocl.icd"));
}

#[test]
#[ignore = "needs PoCL"]
fn fault_36_a_malformed_entry_is_mended_and_a_misread_variable_is_named() {
    for (name, start, end) in
        [("a.icd", "", "\r\n"), ("a.icd", "\u{feff}", " \n"), ("a.ICD", "", "\n")]
    {
        let world = World::linux();
        world.write(&format!("etc/OpenCL/vendors/{name}"), format!("{start}{POCL}{end}"));
        let said = world.doctor();
        said.only(&["icd-malformed"]).finds("error[icd-malformed]", &[name]).apply("icd-malformed");
        world.doctor().only(&["no-gpu"]);
    }
    let list = World::with_pocl().env("OCL_ICD_VENDORS", "/a:/b");
    list.doctor().finds("error[icd-variable]", &["is a list", "pocl.icd", "unset OCL_ICD_VENDORS"]);
    let ignored = World::linux().env("OCL_ICD_FILENAMES", POCL);
    ignored.doctor().only(&["icd-variable"]).finds("error[icd-variable]", &["OCL_ICD_FILENAMES"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_43_a_gpu_that_one_of_two_loaders_sees() {
    let twin = clforge_twin_library::path();
    let world = World::linux().twin("mali-g72", "").env("OCL_ICD_FILENAMES", twin);
    // Of Khronos's loader, it has what matters here: it reads OCL_ICD_FILENAMES.
    let source = r#"
        #include <dlfcn.h>
        #include <stdlib.h>
        void *clGetExtensionFunctionAddress(const char *name) {
            void *driver = dlopen(getenv("OCL_ICD_FILENAMES"), RTLD_NOW);
            void *(*find)(const char *) = dlsym(driver, "clGetExtensionFunctionAddress");
            return find(name);
        }"#;
    world.library("usr/local/cuda/lib64/libOpenCL.so.1", source, &["-lc", "-ldl"]);
    let said = world.doctor();
    let words = ["cuda/lib64/libOpenCL.so.1 sees Mali-G72", "sees no device", "OCL_ICD_FILENAMES"];
    said.only(&["loaders-disagree"]).finds("error[loaders-disagree]", &words);
    said.apply("loaders-disagree");
    world.doctor().only(&[]);
}

#[test]
#[ignore = "needs PoCL"]
fn a_variable_does_not_hide_the_driver_that_it_names() {
    let world = World::with_pocl();
    let (file, copy) = (world.path("etc/OpenCL/vendors/pocl.icd"), world.write("own/a.icd", POCL));
    world.icd("other", "libother.so");
    let mut world = world;
    for value in [&*file, copy.parent().unwrap(), POCL.as_ref()] {
        world = world.env("OCL_ICD_VENDORS", value);
        let said = world.doctor();
        said.finds("info[icd-variable]", &["it hides", "other.icd"]);
        let hidden = format!("it hides {}", file.display());
        assert!(!said.json.to_string().contains(&hidden), "{value:?}");
    }
}
