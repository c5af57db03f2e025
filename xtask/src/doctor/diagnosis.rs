//! What `doctor` concludes, as the one value that both text and JSON show.

use anyhow::Result;
use clforge_devices::Device;
use clforge_probe::report::{Bench, Check, Loader, LoaderKind, Outcome, Report, Test};
use serde::Serialize;

use super::Toolchain;
use super::case::{Case, Subject};
use super::rules::{self, Verdicts};
use crate::machine::Unreachable;
use crate::support::finding::Finding;

#[derive(Default, Serialize)]
pub struct Diagnosis {
    pub(super) machines: Vec<Examined>,
    pub(super) devices: Vec<Judged>,
    pub(super) targets: Vec<Toolchain>,
    pub findings: Vec<Finding>,
}

#[derive(Serialize)]
pub(super) struct Examined {
    /// As `--on` takes it, or the file that was read.
    pub name: String,
    pub system: String,
    pub loaders: Vec<View>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub android: Option<Verdicts>,
}

/// What one loader sees.
#[derive(Serialize)]
pub(super) struct View {
    pub path: String,
    pub kind: LoaderKind,
    /// `None` when the process did not live to tell.
    pub devices: Option<Vec<String>>,
}

#[derive(Serialize)]
pub(super) struct Judged {
    #[serde(flatten)]
    pub device: Device,
    pub machine: String,
    /// The library that offers it.
    pub driver: Option<String>,
    pub status: Status,
    pub checks: Vec<Checked>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bench: Option<Bench>,
}

/// In the words of `smoke`. A finding has the details of a failure.
#[derive(Serialize)]
pub(super) struct Checked {
    name: Test,
    status: &'static str,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Status {
    Works,
    Fp32Only,
    /// It works when its driver is loaded alone, and no loader gives it to programs.
    Unreachable,
    Fails,
    Untested,
}

impl Diagnosis {
    /// A machine that cannot be reached is a finding. Any other failure is passed on.
    pub fn add(&mut self, name: &str, report: Result<Report>) -> Result<()> {
        let report = match report.map_err(anyhow::Error::downcast) {
            Ok(report) => report,
            Err(Ok(Unreachable { id, summary, fix })) => {
                self.add_findings([Finding::error(id, summary).fix(fix)]);
                return Ok(());
            }
            Err(Err(other)) => return Err(other),
        };
        let is_remote = ["adb:", "ssh:", "qemu:"].iter().any(|start| name.starts_with(start));
        let place = match name {
            "local" => "this machine",
            _ if is_remote => name,
            _ => "that machine",
        };
        let case = Case::new(&report, place);
        let place = is_remote.then(|| format!("on {name}"));
        self.add_findings(rules::apply(&case).into_iter().map(|finding| finding.facts(&place)));
        self.devices.extend(case.devices.iter().map(|subject| Judged::new(subject, name)));
        self.machines.push(Examined {
            name: name.to_owned(),
            system: system(&report),
            loaders: report.loaders.iter().map(View::new).collect(),
            android: Verdicts::of(&case),
        });
        Ok(())
    }

    /// Only a target that the user asked about can be in error.
    pub fn add_toolchains(&mut self, toolchains: Vec<Toolchain>, were_asked: bool) {
        self.add_findings(toolchains.iter().filter(|_| were_asked).filter_map(Toolchain::finding));
        self.targets = toolchains;
    }

    fn add_findings(&mut self, findings: impl IntoIterator<Item = Finding>) {
        self.findings.extend(findings);
        self.findings.sort_by_key(|finding| finding.severity);
    }
}

fn system(report: &Report) -> String {
    if report.paste.is_some() {
        let origin = report.system.name.as_deref().unwrap_or("a system that it does not show");
        return format!("pasted output, from {origin}");
    }
    let (system, mut parts) = (&report.system, Vec::new());
    if let Some(android) = &report.android {
        parts.extend([android.model.clone(), android.soc.clone()]);
        parts.push(android.api_level.map(|level| format!("API level {level}")));
    }
    parts.push(Some(system.name.clone().unwrap_or_else(|| system.os.clone())));
    parts.push(Some(system.process.arch.clone()));
    parts.push(report.linux.as_ref().and_then(|it| Some(format!("in {}", it.container.as_ref()?))));
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

impl View {
    fn new(loader: &Loader) -> Self {
        let session = &loader.session;
        let names: Vec<_> = session.devices().map(|seen| seen.device.model()).collect();
        let has_told = !names.is_empty() || (session.listed && session.death.is_none());
        Self { path: loader.path.clone(), kind: loader.kind, devices: has_told.then_some(names) }
    }
}

impl Judged {
    fn new(subject: &Subject, machine: &str) -> Self {
        let seen = subject.seen;
        let is_fine = |check: &Check| check.outcome == Outcome::Passed || check.test == Test::Bench;
        let status = match () {
            () if !subject.works() => Status::Fails,
            () if !subject.is_reachable => Status::Unreachable,
            () if seen.checks.is_empty() => Status::Untested,
            () if seen.checks.iter().all(is_fine) => Status::Works,
            () => Status::Fp32Only,
        };
        let checked = |check: &Check| Checked {
            name: check.test,
            status: if check.outcome == Outcome::Passed { "pass" } else { "fail" },
        };
        Self {
            device: seen.device.clone(),
            machine: machine.to_owned(),
            driver: subject.driver.map(|driver| driver.library.clone()),
            status,
            checks: seen.checks.iter().map(checked).collect(),
            bench: seen.bench.clone(),
        }
    }
}
