//! The result of an audit.

use clforge_targets::{Target, Version, android};
use serde::Serialize;

use super::{Expectations, rules};
use crate::binary::{Binary, Format, Kind, Libc, file_name};
use crate::support::finding::{Finding, Severity};

/// Only [`Audit::new`] and [`Audit::unreadable`] make one, so that its findings always tell of
/// what was left out, and are never empty unless something was examined.
#[derive(Debug)]
pub struct Audit {
    pub binaries: Vec<Summary>,
    pub unexamined: Vec<Unexamined>,
    /// Worst first.
    findings: Vec<Finding>,
}

/// A file that is code, or may hold some, and was not judged.
#[derive(Debug, Serialize)]
pub struct Unexamined {
    pub name: String,
    pub reason: String,
    /// Whether it is of a format that is read, and is damaged or too large.
    pub unreadable: bool,
    /// Whether the user has said that it may be left out.
    pub allowed: bool,
}

impl Unexamined {
    pub(super) fn unsupported(name: String, what: &str) -> Self {
        Self { name, reason: format!("it is {what}"), unreadable: false, allowed: false }
    }

    pub(super) fn unreadable(name: String, error: &anyhow::Error) -> Self {
        Self { name, reason: format!("{error:#}"), unreadable: true, allowed: false }
    }

    pub fn matches(&self, pattern: &glob::Pattern) -> bool {
        pattern.matches(&self.name) || pattern.matches(file_name(&self.name))
    }
}

impl Audit {
    pub(super) fn new(
        binaries: Vec<Summary>,
        mut unexamined: Vec<Unexamined>,
        mut findings: Vec<Finding>,
        expected: &Expectations,
    ) -> Self {
        for file in &mut unexamined {
            file.allowed = expected.allowed_unexamined.iter().any(|pattern| file.matches(pattern));
        }
        let left_out = rules::archive::unexamined(&unexamined, expected);
        if binaries.is_empty() && left_out.iter().all(|it| it.severity != Severity::Error) {
            findings.push(rules::archive::nothing_examined());
        }
        findings.extend(left_out);
        findings.sort_by_key(|finding| finding.severity);
        Self { binaries, unexamined, findings }
    }

    /// For a file that could not be opened at all.
    pub fn unreadable(name: String, error: &anyhow::Error) -> Self {
        let findings = vec![rules::unreadable(format!("{error:#}"))];
        let unexamined = vec![Unexamined::unreadable(name, error)];
        Self { binaries: Vec::new(), unexamined, findings }
    }

    /// Adds what was found in a library that its binaries load.
    pub(super) fn add(&mut self, library: Self) {
        self.unexamined.extend(library.unexamined);
        self.findings
            .extend(library.findings.into_iter().filter(|it| it.id != "missing-architecture"));
        self.findings.sort_by_key(|finding| finding.severity);
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

/// What one binary is, and the least that it asks of a machine.
#[derive(Debug, Serialize)]
pub struct Summary {
    /// Its path inside the package or folder, or else its file name.
    pub name: String,
    pub format: Format,
    pub kind: Kind,
    pub machine: String,
    pub system: Option<Libc>,
    pub needed: Vec<String>,
    pub api_level: Option<u32>,
    pub glibc: Option<Version>,
    pub macos: Option<Version>,
    /// The newest version of OpenCL that it imports a function of.
    pub opencl: Option<String>,
    /// Those whose processor and system it is for.
    #[serde(skip)]
    pub targets: Vec<&'static Target>,
}

impl Summary {
    pub(super) fn new(subject: &rules::Subject) -> Self {
        let binary: &Binary = subject.binary;
        let newest_import = rules::android_needs(subject).map(|(_, since)| since).max();
        let api_level =
            newest_import.max(binary.android_api).max(Some(*android::API_LEVELS.start()));
        let opencl = rules::opencl_imports(binary).map(|function| function.version).max();
        Self {
            name: subject.name.to_owned(),
            format: binary.format,
            kind: binary.kind,
            machine: binary.machine.clone(),
            system: binary.system(),
            needed: binary.needed.iter().map(|needed| needed.name.clone()).collect(),
            api_level: api_level.filter(|_| binary.system() == Some(Libc::Android)),
            glibc: rules::needed_glibc(binary).map(|(version, _)| version),
            macos: binary.min_os,
            targets: Target::all().iter().filter(|target| binary.runs_on(target)).collect(),
            opencl: opencl.map(|version| version.to_string()),
        }
    }
}
