//! A driver that loads and offers no device. It harms no other, so nothing here removes it.

use clforge_devices::Vendor;
use clforge_probe::report::{Linux, PciGpu};

use super::nodes;
use crate::doctor::case::Case;
use crate::doctor::packages::Package;
use crate::support::finding::{Finding, Severity};

const MALI: &str = "/dev/mali0";
/// The high bytes of the PCI ids of Intel's Gen8, Gen9 and Gen11, which its runtime left after 24.35.
const INTEL_LEGACY: [u32; 11] = [0x16, 0x19, 0x31, 0x3e, 0x45, 0x4e, 0x59, 0x5a, 0x87, 0x8a, 0x9b];
/// Those of Gen6 to Gen7.5, which it never had.
const INTEL_OLDER: [u32; 6] = [0x01, 0x04, 0x0a, 0x0c, 0x0d, 0x0f];

/// What most often keeps a driver of `vendor` from its GPU, where the facts do not show the cause.
pub fn suspects(case: &Case, vendor: Vendor) -> &'static str {
    match (&*case.report.system.os, vendor) {
        ("android", _) => "A phone's driver comes with its system, and may be closed to apps.",
        ("windows", _) => "Restart, then install the GPU's latest driver from its maker.",
        ("macos", _) | (_, Vendor::Apple) => {
            "The driver is part of macOS: restart, then update it."
        }
        (_, Vendor::Amd) => {
            "ROCm needs /dev/kfd, access to it, a GPU that it supports, and no wrong \
             HSA_OVERRIDE_GFX_VERSION."
        }
        (_, Vendor::Nvidia) => {
            "After a suspend or an update, NVIDIA's driver needs nvidia_uvm reloaded, or a restart."
        }
        (_, Vendor::Intel) => {
            "Intel's runtime needs access to /dev/dri, and its legacy release for Gen8 to Gen11."
        }
        (_, Vendor::Arm) => {
            "Arm's driver needs /dev/mali0, from a kernel driver of its own release."
        }
        _ => "Check that the driver supports this hardware, and is up to date.",
    }
}

/// `finding`, with the hardware that was seen and what to try. A board's GPU may show the cause.
pub fn explain(case: &Case, vendor: Vendor, finding: Finding) -> Finding {
    let linux = case.report.linux.as_ref();
    let cause = linux.filter(|_| vendor == Vendor::Arm).and_then(|linux| mali(case, linux));
    if let Some(cause) = cause {
        return cause.evidence(finding.summary).facts(finding.evidence);
    }
    let fix = format!("{}\n{}", suspects(case, vendor), case.examine());
    finding.facts(linux.into_iter().flat_map(hardware)).fix(fix)
}

fn hardware(linux: &Linux) -> Vec<String> {
    let card = |PciGpu { address, vendor_id, device_id, driver }: &PciGpu| {
        let driver = driver.as_deref().unwrap_or("no kernel driver");
        format!("the GPU [{vendor_id:04x}:{device_id:04x}] at {address} has {driver}")
    };
    let mut seen: Vec<_> = linux.gpus.iter().map(card).collect();
    if seen.is_empty() {
        seen.push("no GPU is on the PCI bus, as far as this process can see".to_owned());
        seen.extend(linux.render_drivers.iter().map(|name| format!("{name} has a render node")));
    }
    let closed = linux.nodes.iter().filter(|node| !node.accessible);
    seen.extend(closed.map(|node| format!("this user may not open {}", node.path)));
    seen
}

fn mali(case: &Case, linux: &Linux) -> Option<Finding> {
    if nodes::find(linux, MALI).is_some() {
        return nodes::check(case, linux, MALI, case.idleness());
    }
    let open = linux.render_drivers.iter().find(|it| ["panfrost", "panthor"].contains(&&***it))?;
    let summary = format!("the GPU is driven by {open}, and Arm's driver needs {MALI}");
    Some(Finding::new("kernel-driver-missing", case.idleness(), summary).fix(format!(
        "Boot the board maker's kernel, or use Mesa's Rusticl:\n{}\nexport RUSTICL_ENABLE=panfrost",
        case.distribution.install(Package::Rusticl)
    )))
}

/// A card, its module and its device files are there, and NVIDIA's runtime lists nothing.
pub fn nvidia(severity: Severity) -> Finding {
    let summary = "NVIDIA's runtime lists no GPU, though its module and device files are there";
    Finding::new("gpu-unlisted", severity, summary).fix(
        "This is usual after a suspend. Close what uses the GPU and reload the module, or restart:\n\
         sudo modprobe -r nvidia_uvm && sudo modprobe nvidia_uvm\n\
         If that does not help, see what the kernel says:\nsudo dmesg | grep NVRM",
    )
}

/// An Intel GPU that the current runtime has no support for.
pub fn old_intel(case: &Case, gpu: &PciGpu, severity: Severity) -> Option<Finding> {
    let has_legacy = case.report.drivers.iter().any(|it| it.library.contains("libigdrcl_legacy"));
    let (age, fix) = match gpu.device_id >> 8 {
        family if INTEL_LEGACY.contains(&family) && !has_legacy => (
            "Gen8 to Gen11, which Intel's runtime serves only up to 24.35",
            format!(
                "Install such a release, which Intel packages as intel-opencl-icd-legacy1, {}",
                or_rusticl(case)
            ),
        ),
        family if INTEL_OLDER.contains(&family) => (
            "older than Gen8, so neither Intel's runtime nor Rusticl serves it",
            format!(
                "Only the retired Beignet drove some of these. Compute on the CPU:\n{}",
                case.distribution.install(Package::Pocl)
            ),
        ),
        _ => return None,
    };
    Some(Finding::new("gpu-unlisted", severity, format!("the Intel GPU is {age}")).fix(fix))
}

pub fn intel(case: &Case, severity: Severity) -> Finding {
    let summary = "Intel's runtime lists no GPU, though its module and device file are there";
    let fix = format!("Install a runtime and a kernel newer than the GPU, {}", or_rusticl(case));
    Finding::new("gpu-unlisted", severity, summary).fix(fix)
}

fn or_rusticl(case: &Case) -> String {
    let install = case.distribution.install(Package::Rusticl);
    format!("or Mesa's Rusticl:\n{install}\nexport RUSTICL_ENABLE=iris")
}
