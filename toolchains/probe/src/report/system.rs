//! The machine beneath the drivers.

use serde::{Deserialize, Serialize};

use super::{Binary, Libc, Session};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct System {
    /// `linux`, `android`, `macos` or `windows`.
    pub os: String,
    /// The kind of process that the probe is, and so the kind of driver that it can load.
    pub process: Binary,
    /// Such as `Debian GNU/Linux 12 (bookworm)`.
    pub name: Option<String>,
    /// The distribution's id, then those of the distributions that it is like.
    pub family: Vec<String>,
    pub kernel: Option<String>,
    /// The hardware model, if it is a virtual Mac.
    pub virtual_mac: Option<String>,
    /// Who ran the probe. A saved report does not say.
    pub user: Option<String>,
    pub home: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Linux {
    /// `docker`, `podman`, `apptainer`, `flatpak` or the like.
    pub container: Option<String>,
    pub wsl: bool,
    pub secure_boot: Option<bool>,
    pub gpus: Vec<PciGpu>,
    /// The kernel drivers of the render nodes, which include GPUs that are not on the PCI bus.
    pub render_drivers: Vec<String>,
    /// The GPUs that ROCm's kernel interface offers.
    pub kfd_gpus: Vec<KfdGpu>,
    pub nodes: Vec<Node>,
    /// The modules that DKMS manages and has not built for the running kernel.
    pub dkms_unbuilt: Vec<String>,
    /// The kernel's complaints about GPUs, where its log can be read.
    pub kernel_log: Vec<String>,
    /// Each `/opt/rocm*` tree.
    pub rocm: Vec<Rocm>,
    /// The version of NVIDIA's kernel module.
    pub nvidia_module: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PciGpu {
    pub address: String,
    pub vendor_id: u32,
    pub device_id: u32,
    /// The kernel driver that is bound to it.
    pub driver: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct KfdGpu {
    pub node: u32,
    pub address: Option<String>,
    /// `major * 10000 + minor * 100 + stepping`. Kernels before 5.15 do not say.
    pub gfx_target_version: Option<u32>,
}

/// A device file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Node {
    /// Its path on the machine, such as `/dev/kfd`.
    pub path: String,
    /// Whether this process can open it for reading and writing.
    pub accessible: bool,
    pub mode: u32,
    pub gid: u32,
    pub group: Option<String>,
    /// Whether the process has that group.
    pub in_group: bool,
    /// Whether `/etc/group` gives the user that group, which takes effect at the next login.
    pub listed_in_group: bool,
    /// Whether its group has no number in this user namespace.
    pub unmapped: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rocm {
    pub prefix: String,
    pub version: Option<String>,
    /// Whether the link `/opt/rocm` leads here.
    pub selected: bool,
}

/// Where drivers that belong to no display adapter are registered.
pub const VENDORS_KEY: &str = r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Windows {
    /// The registry also has those that were taken out.
    pub adapters: Vec<Adapter>,
    pub wine: bool,
}

/// A display adapter, as its driver describes it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Adapter {
    /// The source of the entry for its OpenCL driver, if it has one.
    pub key: String,
    pub name: String,
    pub provider: Option<String>,
    pub driver_version: Option<String>,
    /// Such as `pci\ven_10de&dev_2684`.
    pub hardware_id: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Android {
    pub model: Option<String>,
    pub soc: Option<String>,
    pub api_level: Option<u32>,
    pub abis: Vec<String>,
    /// The libraries that the maker lets apps of this width open. `None` if there is no list.
    pub public_libraries: Option<Vec<String>>,
    pub termux: Option<Termux>,
    /// Set inside a Linux distribution that runs on the phone, as under proot.
    pub guest: Option<Guest>,
    /// Set when the probe was also to run inside an app.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<App>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct App {
    /// Whether it had only an app's linker namespace, under qemu.
    pub emulated: bool,
    /// Why the phone's lists let it open no driver.
    pub hidden: Option<String>,
    /// Why not every attempt was made.
    pub error: Option<String>,
    pub attempts: Vec<Attempt>,
}

/// One process of an app, which opened one library by its bare name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempt {
    pub library: String,
    pub session: Session,
    /// Its standard error, and after a failure its part of logcat.
    pub log: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Termux {
    pub prefix: String,
    /// Termux's copy of the vendor's driver, if its code differs from the phone's own.
    pub stale_copy: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Guest {
    /// Each `cc` on `PATH`, in order, and the C library that it runs on and so builds for.
    pub compilers: Vec<(String, Option<Libc>)>,
}
