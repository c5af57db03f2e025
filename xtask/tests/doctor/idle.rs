//! A driver that gives no device: the advice starts from the hardware, and never removes the only one.

use crate::world::{Said, World};

const NO_PLATFORM: &str = "
    int clIcdGetPlatformIDsKHR(int room, void *to, int *count) { if (count) *count = 0; return -1001; }
    void *clGetExtensionFunctionAddress(const char *name) { return clIcdGetPlatformIDsKHR; }";

fn with_driver(library: &str) -> World {
    let world = World::linux();
    world.icd("gpu", world.library(library, NO_PLATFORM, &[]));
    world
}

#[track_caller]
fn keeps_its_driver(world: &World) -> Said {
    let said = world.doctor();
    assert!(!said.json["findings"].to_string().contains(".disabled"), "{:#}", said.json);
    said
}

#[test]
#[ignore = "needs PoCL"]
fn an_intel_gpu_gets_the_runtime_of_its_generation() {
    let world = with_driver("libigdrcl.so").card(0x8086, Some("i915"));
    let world = world.node("dev/dri/renderD128", 0o666, "");
    for (id, words) in [("5917", "legacy1"), ("0416", "older than Gen8"), ("7d55", "newer than")] {
        world.write("sys/bus/pci/devices/0000:03:00.0/device", format!("0x{id}"));
        keeps_its_driver(&world).only(&["gpu-unlisted"]).finds("error[gpu-unlisted]", &[id, words]);
    }
}

#[test]
#[ignore = "needs PoCL"]
fn nvidias_silence_has_one_finding_at_each_step() {
    let world = with_driver("libnvidia-opencl.so.1");
    keeps_its_driver(&world).finds("error[driver-no-platform]", &["no GPU is on the PCI bus"]);
    let world = world.card(0x10de, Some("nvidia")).node("dev/nvidiactl", 0o666, "");
    keeps_its_driver(&world).only(&["nvidia-nodes"]);
    let said = keeps_its_driver(&world.node("dev/nvidia-uvm", 0o666, ""));
    said.only(&["gpu-unlisted"]).finds("error[gpu-unlisted]", &["modprobe -r nvidia_uvm"]);
}

#[test]
#[ignore = "needs PoCL"]
fn a_boards_mali_is_followed_to_its_module_and_its_node() {
    let world = World::with_twin("mali-g72", "fail:devices,code=-6");
    keeps_its_driver(&world).finds("error[platform-empty]", &["-6", "/dev/mali0"]);
    world.link("sys/class/drm/renderD128/device/driver", "../panfrost");
    keeps_its_driver(&world).finds("error[kernel-driver-missing]", &["RUSTICL_ENABLE=panfrost"]);
    keeps_its_driver(&world.node("dev/mali0", 0o660, "")).only(&["device-permission"]);
}

#[test]
#[ignore = "needs PoCL"]
fn the_only_driver_is_kept_however_it_fails() {
    for faults in ["crash:build", "fail:context", "nan:read"] {
        keeps_its_driver(&World::with_twin("mesa-clover", faults));
    }
    let world = World::linux();
    let crashes = world.library_that("a.so", "raise(SIGSEGV)", &[]);
    for library in [crashes, world.write("b.so", "text"), world.path("gone.so")] {
        world.icd("gpu", library);
        keeps_its_driver(&world);
    }
}
