//! What only a paste has: the messages between clinfo's lines, and its gaps.

use crate::doctor::case::Case;
use crate::doctor::packages::Package;
use crate::finding::{Finding, Severity};

const RUN_THERE: &str = "To learn more, run this on that machine:\nclforge doctor";

pub fn findings(case: &Case) -> Vec<Finding> {
    let Some(paste) = &case.report.paste else { return Vec::new() };
    let mut findings: Vec<_> = paste.complaints.iter().map(|line| complaint(case, line)).collect();
    let mut sessions = case.report.sessions().map(|(_, session)| session);
    if !paste.incomplete && sessions.all(|session| session.platforms.is_empty()) {
        let pocl = case.distribution.install(Package::Pocl);
        let fix = format!("Install the GPU's driver, or one for the CPU:\n{pocl}\n{RUN_THERE}");
        let finding = Finding::new("no-driver", Severity::Error, "clinfo found no platform");
        findings.push(finding.evidence("no driver is registered, or none loads").fix(fix));
    }
    let gaps = [
        (paste.incomplete, "platforms, devices or limits are missing from it, and stay unknown"),
        (paste.has_second_run, "it holds a second run, which was not read"),
    ];
    let gaps = gaps.into_iter().filter_map(|(is_there, gap)| is_there.then_some(gap));
    let finding = Finding::new("paste-incomplete", Severity::Info, "the paste tells only a part")
        .facts(gaps)
        .fix("Ask for the whole of one run, or for a report:\nclforge doctor --save report.json");
    findings.extend((!finding.evidence.is_empty()).then_some(finding));
    findings
}

fn complaint(case: &Case, line: &str) -> Finding {
    let lower = line.to_lowercase();
    let has = |words| lower.contains(words);
    let is_absent = has("cannot open shared object");
    let loader = format!("Install one:\n{}", case.distribution.install(Package::Loader));
    let (id, summary, fix) = if is_absent && has("libopencl.so") {
        ("no-loader", "there is no OpenCL loader", &*loader)
    } else if has("not accessible for the namespace") {
        ("android-app-blocked", "Android hides the driver from this app", "Open it by bare name.")
    } else if is_absent || has("dlopen failed") {
        ("driver-unloadable", "a driver, or a library that it needs, is missing", RUN_THERE)
    } else if has("unable to open /dev/") && has("denied") {
        let fix = "Join its group, then log in again:\nsudo usermod -aG render,video \"$USER\"";
        ("device-permission", "the user may not open the GPU's device file", fix)
    } else if has("unable to open /dev/") {
        ("kfd-missing", "the GPU's device file is missing", RUN_THERE)
    } else if has("unsupported hsa device") {
        ("gfx-unsupported", "this ROCm does not support the GPU", "Use Mesa's Rusticl.")
    } else if has("registered more than once") {
        ("drivers-clash", "two drivers that share LLVM clash", RUN_THERE)
    } else {
        ("driver-crash", "a driver took clinfo down", RUN_THERE)
    };
    let is_fatal = ["drivers-clash", "driver-crash"].contains(&id);
    let severity = if is_fatal { Severity::Error } else { case.loss() };
    Finding::new(id, severity, summary).evidence(line).fix(fix)
}
