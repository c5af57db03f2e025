//! Which system this is, and the part of its environment that concerns OpenCL.

use std::collections::BTreeMap;
use std::env::{self, consts};

use super::{Root, android, field};
use crate::report::{Binary, Libc, System};

/// How the names of the variables that loaders and drivers read begin.
const VARIABLES: [&str; 15] = [
    "OCL_ICD_",
    "OPENCL_VENDOR_PATH",
    "OPENCL_LAYERS",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "HSA_OVERRIDE_GFX_VERSION",
    "ROC_ENABLE_PRE_VEGA",
    "ROCR_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "CUDA_VISIBLE_DEVICES",
    "NVIDIA_DRIVER_CAPABILITIES",
    "RUSTICL_",
    "LP_CL",
    "POCL_DEVICES",
    "CLFORGE_TWIN",
];

pub fn is_of_interest(variable: &str) -> bool {
    VARIABLES.iter().any(|start| variable.starts_with(start))
}

pub fn environment() -> BTreeMap<String, String> {
    let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    let all = env::vars_os().map(|(name, value)| (lossy(name), lossy(value)));
    all.filter(|(name, _)| is_of_interest(name)).collect()
}

pub fn survey(root: &Root) -> System {
    let release = root.read("/etc/os-release").or_else(|| root.read("/usr/lib/os-release"));
    // Under wine, that is the file of the machine beneath.
    let release = release.filter(|_| !cfg!(windows));
    let is_android =
        cfg!(target_os = "android") || (android::is_beneath(root) && release.is_none());
    let release = release.filter(|_| !is_android).unwrap_or_default();
    let libc = match consts::OS {
        _ if is_android => Some(Libc::Bionic),
        "macos" | "windows" => None,
        _ if cfg!(target_env = "musl") => Some(Libc::Musl),
        _ => Some(Libc::Glibc),
    };
    let family = ["ID", "ID_LIKE"].iter().filter_map(|key| field(&release, key, '='));
    let mut system = System {
        os: if is_android { "android" } else { consts::OS }.to_owned(),
        process: Binary { arch: consts::ARCH.to_owned(), bits: usize::BITS as u8, libc },
        name: field(&release, "PRETTY_NAME", '=').map(str::to_owned),
        family: family.flat_map(str::split_whitespace).map(str::to_owned).collect(),
        kernel: root.read("/proc/sys/kernel/osrelease"),
        virtual_mac: None,
        user: ["USER", "LOGNAME", "USERNAME"].iter().find_map(|name| env::var(name).ok()),
        home: env::home_dir().map(|home| super::text(&home)),
    };
    #[cfg(windows)]
    {
        system.name = super::windows::name();
    }
    if system.os == "macos" {
        let sysctl = |name| root.ask("/usr/sbin/sysctl", &["-n", name]);
        system.name = sysctl("kern.osproductversion").map(|version| format!("macOS {version}"));
        if sysctl("kern.hv_vmm_present").as_deref() == Some("1") {
            system.virtual_mac = sysctl("hw.model");
        }
    }
    system
}
