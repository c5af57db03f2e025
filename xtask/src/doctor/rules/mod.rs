//! The rules: pure functions from a report to findings. Each id has a page in `pages/`.

mod android;
mod app;
mod checks;
mod drivers;
mod entries;
mod gpus;
mod idle;
mod loaders;
mod nodes;
mod paste;
mod platforms;
mod program;
mod quirks;
mod rocm;
mod windows;

pub use self::android::{Basis, Verdicts};
use super::case::{Case, names};
use super::packages::Package;
use crate::support::finding::{Finding, Severity};

/// From the hardware upward, so that among findings of one severity a cause precedes its effects.
const RULES: [fn(&Case) -> Vec<Finding>; 13] = [
    paste::findings,
    gpus::findings,
    rocm::findings,
    android::findings,
    app::findings,
    windows::findings,
    entries::findings,
    drivers::findings,
    loaders::findings,
    platforms::findings,
    checks::findings,
    program::findings,
    quirks::findings,
];

/// The worst comes first.
pub fn apply(case: &Case) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for finding in RULES.iter().flat_map(|rule| rule(case)) {
        if findings.iter().all(|known| (known.id, &known.summary) != (finding.id, &finding.summary))
        {
            findings.push(finding);
        }
    }
    findings.extend(outcome(case, &findings));
    findings.extend(untested(case));
    findings.sort_by_key(|finding| finding.severity);
    findings
}

/// Being listed is no proof that a device works.
fn untested(case: &Case) -> Option<Finding> {
    let listed = case.devices.iter().map(|it| it.seen).filter(|seen| seen.checks.is_empty());
    let listed = Some(Vec::from_iter(listed)).filter(|listed| !listed.is_empty())?;
    let summary = format!("no kernel's answer was checked on {}", names(listed));
    let fix = "Run this on that machine, with the driver registered:\nclforge doctor";
    Some(Finding::info("device-untested", summary).fix(fix))
}

/// Whatever the rules made of it, a machine with no device is in error.
fn outcome(case: &Case, findings: &[Finding]) -> Option<Finding> {
    if case.report.paste.as_ref().is_some_and(|paste| paste.incomplete) {
        return None;
    }
    if !case.has_device() {
        let summary = format!("no OpenCL device can be used on {}", case.machine);
        let finding = Finding::error("no-device", summary).fix(
            "Deal with the other findings. If there are none, send the facts with a bug report:\n\
             clforge doctor --save report.json",
        );
        return findings.iter().all(|it| it.severity != Severity::Error).then_some(finding);
    }
    let may_be_gpu =
        |device: &clforge_devices::Device| device.is_gpu() || device.device_type.is_none();
    if case.devices.iter().any(|it| may_be_gpu(&it.seen.device)) {
        return None;
    }
    let finding = Finding::warning("no-gpu", "no OpenCL device is a GPU")
        .evidence(format!("programs get {}", names(case.usable())));
    Some(
        finding.fix(match &case.report.linux {
            Some(linux)
                if linux.gpus.is_empty() && linux.render_drivers.is_empty() && !linux.wsl =>
            {
                "None is on the PCI bus either. A virtual machine or a container must be given one."
                    .to_owned()
            }
            Some(linux) if linux.gpus.is_empty() && !linux.render_drivers.is_empty() => format!(
                "Mesa's Rusticl may drive this board's GPU ({}):\n{}",
                linux.render_drivers.join(", "),
                case.distribution.install(Package::Rusticl)
            ),
            _ if case.report.system.os == "android" => {
                format!("A phone's GPU has its driver in the system, or none.\n{}", case.examine())
            }
            _ => "If the machine has one, install its maker's OpenCL driver.".to_owned(),
        }),
    )
}
