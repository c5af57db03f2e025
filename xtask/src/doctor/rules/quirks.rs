//! What a device's own description gives away. A name alone never makes an error.

use clforge_devices::{Device, Vendor};
use clforge_probe::report::SeenDevice;

use crate::doctor::case::{Case, Subject, label};
use crate::doctor::packages::Package;
use crate::support::finding::{Finding, Severity};

/// No GPU runs slower than this, in MHz.
const SLOWEST_CLOCK: u32 = 10;

pub fn findings(case: &Case) -> Vec<Finding> {
    let each = |subject: &Subject| {
        let device = &subject.seen.device;
        let own = [strings(device), embedded(device), history(device), kernel_limit(subject.seen)];
        [clover(case, subject), narrow(case, device)].into_iter().chain(own).flatten()
    };
    case.devices.iter().flat_map(each).collect()
}

fn clover(case: &Case, subject: &Subject) -> Option<Finding> {
    let device = Some(&subject.seen.device).filter(|it| it.platform.name.trim() == "Clover")?;
    let summary =
        format!("{} comes from Mesa's Clover, which few programs work on", device.model());
    let finding = Finding::warning("clover", summary)
        .facts(subject.driver.map(label))
        .evidence("it stops at OpenCL 1.1, and lists GPUs that it cannot compile for");
    Some(finding.fix(format!(
            "Use ROCm or Mesa's Rusticl in its place:\n{}{}",
            case.distribution.install(Package::Rocm),
            subject
                .driver
                .filter(|driver| case.is_spare(driver))
                .map_or(String::new(), |driver| case.disable(driver))
        )))
}

fn narrow(case: &Case, device: &Device) -> Option<Finding> {
    let [x, y @ 1, z] = device.max_work_item_sizes? else { return None };
    let severity = if case.has_gpu() { Severity::Info } else { Severity::Warning };
    let summary = format!("{} allows work-groups of only {x}x{y}x{z}", device.model());
    let finding = Finding::new("narrow-work-groups", severity, summary).evidence(
        "tuners that want two dimensions end in \"Failed to find a working configuration\"",
    );
    Some(finding.fix("Choose a GPU by name, not device 0, or keep a configuration for 1x1x1."))
}

fn kernel_limit(seen: &SeenDevice) -> Option<Finding> {
    let (kernel, device) = (seen.kernel_work_group_size?, seen.device.max_work_group_size?);
    let name = seen.device.model();
    let summary = format!("{name} advertises work-groups of {device}, and a kernel gets {kernel}");
    let finding = Finding::info("kernel-limit", summary)
        .fix("In your own code, ask for CL_KERNEL_WORK_GROUP_SIZE after each build.");
    (kernel < device).then_some(finding)
}

fn strings(device: &Device) -> Option<Finding> {
    let is_vague =
        device.vendor() == Vendor::Qualcomm && !device.name.contains(|c: char| c.is_ascii_digit());
    let clock = device.clock_mhz.filter(|clock| device.is_gpu() && *clock < SLOWEST_CLOCK);
    let summary = format!("{} describes itself misleadingly", device.model());
    let finding = Finding::info("misleading-strings", summary)
        .facts(is_vague.then(|| format!("its name, \"{}\", has no model number", device.name)))
        .facts(clock.map(|clock| format!("its clock reads {clock} MHz")))
        .fix("Key tuning on the version string too, and rank devices by measuring them.");
    (!finding.evidence.is_empty()).then_some(finding)
}

fn embedded(device: &Device) -> Option<Finding> {
    let summary = format!("{} has only OpenCL's embedded profile", device.model());
    let finding = Finding::info("embedded-profile", summary)
        .fix("It may round otherwise and lack 64-bit integers: compare results with a CPU's.");
    let profiles = [&device.profile, &device.platform.profile];
    profiles.into_iter().flatten().any(|it| it == "EMBEDDED_PROFILE").then_some(finding)
}

/// Defects that a simple kernel does not meet.
fn history(device: &Device) -> Option<Finding> {
    let (name, driver) = (device.model(), device.driver_version.as_deref().unwrap_or_default());
    let (id, summary, fix) = if device.vendor() == Vendor::Arm {
        (
            "inline-assembly",
            format!("the compiler of {name} may end the process when it meets inline PTX"),
            "Build kernels with asm() only on NVIDIA. This shows whether a program does:\n\
             clforge twin mali-g710 -- PROGRAM",
        )
    } else if driver.contains("E031.41") {
        (
            "compiler-crash",
            format!("{name} has the compiler E031.41, which crashes on some valid programs"),
            "Build one kernel a program, in a child process. A system update may bring E031.45.",
        )
    } else if device.name.starts_with("gfx1010") {
        (
            "wrong-results",
            format!("{name} gave wrong results with drivers of 2019 and 2020"),
            "Use a recent driver, and check a whole network on it:\nclforge smoke --require gpu",
        )
    } else {
        return None;
    };
    Some(Finding::info(id, summary).fix(fix))
}
