//! From the PCI bus upward. These folders test the reasoning, and not a real kernel.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use crate::world::World;

const AMD: u32 = 0x1002;
const NVIDIA: u32 = 0x10de;

impl World {
    pub fn card(self, vendor: u32, driver: Option<&str>) -> Self {
        let folder = "sys/bus/pci/devices/0000:03:00.0";
        for (file, value) in [("class", 0x30000), ("vendor", vendor), ("device", 0x73bf)] {
            self.write(&format!("{folder}/{file}"), format!("{value:#x}\n"));
        }
        if let Some(driver) = driver {
            self.link(&format!("{folder}/driver"), format!("../../drivers/{driver}"));
        }
        self
    }

    /// Node 1 is the card's.
    fn topology(self, node: u32, gfx: u32) -> Self {
        let place = (node + 2) << 8;
        let properties = format!("simd_count 4\ngfx_target_version {gfx}\nlocation_id {place}\n");
        self.write(&format!("sys/class/kfd/kfd/topology/nodes/{node}/properties"), properties);
        self
    }

    /// A device file of the group `render`, which has `members`, seen by a process that lacks it.
    pub fn node(self, path: &str, mode: u32, members: &str) -> Self {
        let file = self.write(path, "");
        // Only root may do this, and only root's own group would not serve.
        let _ = chown(&file, None, Some(44));
        fs::set_permissions(&file, Permissions::from_mode(mode)).unwrap();
        self.write("etc/group", format!("render:x:{}:{members}\n", file.metadata().unwrap().gid()));
        self.write("etc/passwd", "kim:x:54321:54321::/home/kim:/bin/sh\n");
        self.write("proc/self/status", "Uid:\t54321\nGid:\t54321\nGroups:\t54321\n");
        self
    }
}

/// ROCm's platform with no device, above a card that amdgpu drives.
fn rocm() -> World {
    World::with_twin("gfx1030", "fail:devices").card(AMD, Some("amdgpu"))
}

#[test]
#[ignore = "needs PoCL"]
fn fault_18_no_group_no_new_login_and_no_rule_each_have_their_fix() {
    for (mode, members, fix) in [
        (0o660, "", "sudo usermod -aG render"),
        (0o660, "lee,kim", "log in again, or run:\nnewgrp render"),
        (0o600, "", "/etc/udev/rules.d/"),
    ] {
        let said = rocm().topology(1, 100300).node("dev/kfd", mode, members).doctor();
        said.only(&["device-permission"]).finds("error[device-permission]", &["/dev/kfd", fix]);
    }
}

#[test]
#[ignore = "needs PoCL"]
fn fault_19_a_container_without_the_node_or_its_group() {
    let world = World::with_twin("gfx1030", "fail:devices").topology(1, 100300);
    world.write(".dockerenv", "");
    let words = ["docker", "--device /dev/kfd --device /dev/dri"];
    world.doctor().only(&["container-nodes"]).finds("error[container-nodes]", &words);
    world.node("dev/kfd", 0o660, "").doctor().finds("error[container-nodes]", &["--group-add"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_20_the_advice_for_gfx803_depends_on_the_version() {
    let world = rocm().topology(1, 80003).node("dev/kfd", 0o666, "");
    for (version, has_switch) in [("5.2.3", true), ("6.2.0", false)] {
        world.write("opt/rocm/.info/version", version);
        let said = world.doctor();
        said.only(&["gfx-unsupported"]).finds("error[gfx-unsupported]", &["gfx803", "radeonsi"]);
        assert_eq!(said.fix("gfx-unsupported").contains("ROC_ENABLE_PRE_VEGA=1"), has_switch);
    }
    let hidden = world.env("ROCR_VISIBLE_DEVICES", "7").doctor();
    hidden
        .only(&["devices-filtered"])
        .finds("error[devices-filtered]", &["ROCR_VISIBLE_DEVICES=7"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_21_an_override_is_compared_with_each_gpu() {
    let with = |name, value| {
        let world = World::with_twin("gfx1030", "").topology(1, 110000).topology(2, 100302);
        world.env(name, value).doctor()
    };
    with("HSA_OVERRIDE_GFX_VERSION", "10.3.0")
        .finds("error[gfx-override]", &["gfx1100 off as gfx1030", "VERSION_2=10.3.0"])
        .finds("info[gfx-override]", &["gfx1032"]);
    with("HSA_OVERRIDE_GFX_VERSION", "").finds("error[gfx-override]", &["not a version"]);
    with("HSA_OVERRIDE_GFX_VERSION_2", "10.3.0").only(&[]);
}

/// A driver that opens its compiler by itself, as ROCm's does.
fn amdocl(world: &World, folder: &str) {
    let source = "const char compiler[] = \"libamd_comgr.so.2\";";
    world.icd("amd", world.library(&format!("{folder}/libamdocl64.so"), source, &[]));
}

#[test]
#[ignore = "needs PoCL"]
fn fault_24_parts_of_two_installs_are_crossed() {
    let world = World::linux();
    amdocl(&world, "opt/rocm-6.2.0/lib");
    world.library("opt/rocm-5.7.1/lib/libamd_comgr.so.2", "", &[]);
    world.link("opt/rocm", "rocm-6.2.0");
    let old = world.path("opt/rocm-5.7.1/lib");
    let words = ["different ROCm installs", "rocm-5.7.1/lib/libamd_comgr", "rocm-6.2.0/lib |"];
    world.env("LD_LIBRARY_PATH", old).doctor().finds("error[rocm-mixed]", &words);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_25_a_need_of_the_compiler_that_the_driver_opens_later() {
    let world = World::linux();
    amdocl(&world, "opt/rocm/lib");
    let last = world.library("last.so", "", &["-Wl,-soname,libtinfo.so.55"]);
    let flags = ["-Wl,--no-as-needed", last.to_str().unwrap()];
    world.library("opt/rocm/lib/libamd_comgr.so.2", "", &flags);
    let folder = world.path("opt/rocm/lib");
    let words = ["amd.icd", "libamd_comgr.so.2 needs libtinfo.so.55", "apt install libtinfo55"];
    world.env("LD_LIBRARY_PATH", folder).doctor().finds("error[driver-dependency]", &words);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_27_rusticl_is_given_the_value_for_the_kernels_driver() {
    let world = World::with_twin(r#"{"platform": {"name": "rusticl"}}"#, "fail:devices");
    let said = world.card(0x8086, Some("i915")).doctor();
    said.finds("error[rusticl-disabled]", &["is not set", "export RUSTICL_ENABLE=iris"]);
}

#[test]
#[ignore = "needs PoCL"]
fn rusticl_is_not_told_to_turn_on_what_is_on() {
    for (value, is_on) in [("iris", true), ("llvmpipe,iris", true), ("radeonsi", false)] {
        let world = World::with_twin(r#"{"platform": {"name": "rusticl"}}"#, "fail:devices");
        let said = world.card(0x8086, Some("i915")).env("RUSTICL_ENABLE", value).doctor();
        let fix = said.fix("rusticl-disabled");
        assert_eq!((fix.contains("libclc"), fix.contains("export")), (is_on, !is_on), "{fix}");
    }
}

#[test]
#[ignore = "needs PoCL"]
fn rusticl_that_may_not_open_the_gpu_is_not_sent_to_libclc() {
    for (driver, value, is_denied) in
        [(Some("panfrost"), "panfrost", true), (None, "llvmpipe", false)]
    {
        let world = World::with_twin(r#"{"platform": {"name": "rusticl"}}"#, "fail:devices");
        let world = world.card(0x13b5, driver).node("dev/dri/renderD128", 0o660, "");
        let said = world.env("RUSTICL_ENABLE", value).doctor();
        let fix = said.fix("rusticl-disabled");
        let advice = (fix.contains("usermod -aG render"), fix.contains("libclc"));
        assert_eq!(advice, (is_denied, !is_denied), "{fix}");
    }
}

#[test]
#[ignore = "needs PoCL"]
fn fault_44_the_first_missing_link_is_reported() {
    let world = World::with_twin("gfx1030", "fail:devices").card(AMD, None);
    let words = ["0000:03:00.0", "sudo modprobe amdgpu"];
    world.doctor().only(&["kernel-driver-missing"]).finds("error[kernel-driver-missing]", &words);
    let variable = "sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
    world.write(variable, [6, 0, 0, 0, 1]);
    world.doctor().finds("error[kernel-driver-missing]", &["Secure Boot is on", "mokutil"]);
    world.write("var/lib/dkms/amdgpu/kernel-6.1.0-x86_64", "");
    world.write("proc/sys/kernel/osrelease", "6.8.0");
    world.doctor().finds("error[kernel-driver-missing]", &["sudo dkms autoinstall"]);
    rocm().doctor().only(&["kfd-missing"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_45_a_card_with_no_node_in_the_topology() {
    let world = rocm().node("dev/kfd", 0o666, "");
    world.write("var/log/dmesg", "kfd kfd: skipped device 1002:67df, PCI rejects atomics\n");
    world.doctor().only(&["kfd-skipped"]).finds("error[kfd-skipped]", &["PCI rejects atomics"]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_46_wsl_holds_back_the_advice_on_modules_and_groups() {
    let world = World::with_twin("gfx1030", "fail:devices").card(AMD, None);
    world.write("proc/sys/kernel/osrelease", "5.15.153.1-microsoft-standard-WSL2");
    let said = world.node("dev/dxg", 0o666, "").doctor();
    said.only(&["wsl"]).finds("error[wsl]", &["/dev/dxg"]);
}

#[test]
#[ignore = "needs PoCL"]
fn an_nvidia_card_is_followed_from_its_nodes_to_its_libraries() {
    let world = World::with_pocl().card(NVIDIA, Some("nvidia"));
    world.doctor().finds("warning[nvidia-nodes]", &["/dev/nvidiactl"]);
    let world = world.node("dev/nvidiactl", 0o666, "");
    world.write("etc/os-release", "ID=endeavouros\nID_LIKE=arch\n");
    world.doctor().finds("warning[runtime-missing]", &["sudo pacman -S opencl-nvidia"]);
    world.icd("nvidia", world.library("libnvidia-opencl.so.560.35", "", &[]));
    world.write("sys/module/nvidia/version", "550.54\n");
    world.doctor().finds("error[nvidia-mismatch]", &["550.54", "560.35"]);
}
