//! What the known-answer kernels showed.

use clforge_opencl::ffi::CL_OUT_OF_HOST_MEMORY;
use clforge_probe::report::{Check, Driver, Outcome, SeenDevice, Stage, Test};

use super::{idle, paste};
use crate::doctor::case::{Case, describe, during, is_phones, label};
use crate::support::finding::{Finding, Severity};

/// Of a build log. The whole of it is in a saved report.
const LOG_LINES: usize = 8;

pub fn findings(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (driver, session) in case.report.sessions() {
        for seen in session.devices() {
            findings
                .extend(seen.checks.iter().filter_map(|check| judge(case, driver, seen, check)));
        }
    }
    findings
}

fn judge(
    case: &Case,
    driver: Option<&Driver>,
    seen: &SeenDevice,
    check: &Check,
) -> Option<Finding> {
    let name = seen.device.model();
    let (kernel, severity) = match check.test {
        Test::Fp32 => ("a simple kernel", Severity::Error),
        Test::Fp16Storage => ("a kernel that stores fp16", Severity::Warning),
        Test::Fp16Arithmetic => ("a kernel that computes in fp16", Severity::Warning),
        Test::Bench => ("the benchmark", Severity::Warning),
    };
    let finding = match &check.outcome {
        Outcome::Passed => return None,
        Outcome::Wrong { wrong_launches, launches, first } => {
            let id = if check.test == Test::Fp32 { "wrong-results" } else { "fp16-wrong" };
            Finding::error(id, format!("{name} gives wrong answers in {kernel}"))
                .evidence(format!("{wrong_launches} of {launches} launches were wrong: {first}"))
        }
        Outcome::Failed { stage, code, message } => {
            let (id, verb) = match stage {
                Stage::Build => ("build-failed", "cannot build"),
                Stage::Kernel => ("kernel-rejected", "builds and then rejects"),
                _ => ("device-failed", "cannot run"),
            };
            let is_misleading = (*stage, *code) == (Stage::Build, Some(CL_OUT_OF_HOST_MEMORY));
            Finding::new(id, severity, format!("{name} {verb} {kernel}"))
                .facts((id == "device-failed").then(|| format!("it failed {}", during(*stage))))
                .facts(
                    message
                        .lines()
                        .take(LOG_LINES)
                        .chain(message.lines().skip(LOG_LINES).last())
                        .map(paste::with_code),
                )
                .facts(is_misleading.then_some("from a compiler, -6 is a defect, not low memory"))
        }
        Outcome::Died(death) => {
            let id = if death.stage == Stage::Build { "compiler-crash" } else { "device-crash" };
            let summary = format!("{name} {}, on {kernel}", describe(death));
            Finding::new(id, severity, summary).facts([&death.output])
        }
    };
    let fix = match (check.test, driver) {
        (Test::Fp16Storage | Test::Fp16Arithmetic, _) => {
            "Update the driver. Until then, run programs in fp32: the engine takes \
             --precision fp32, and KataGo openclUseFP16 = false."
                .to_owned()
        }
        (Test::Bench, _) => "Close other programs that use the device, and try again.".to_owned(),
        _ if case.report.paste.is_some() => {
            format!("{}\n{}", idle::suspects(case, seen.device.vendor()), case.examine())
        }
        (_, Some(driver)) if is_phones(driver) => {
            "Install any system update. Until then, compute on the CPU.".to_owned()
        }
        (_, Some(driver)) if case.is_spare(driver) => {
            format!("Update the driver, or take it out of use:{}", case.disable(driver))
        }
        _ => format!("{}\n{}", idle::suspects(case, seen.device.vendor()), case.examine()),
    };
    let version = seen.device.driver_version.iter().map(|it| format!("driver version {it}"));
    Some(finding.facts(driver.map(label)).facts(version).fix(fix))
}
