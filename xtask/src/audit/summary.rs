//! The result of an audit.

use clforge_targets::{Version, android};
use serde::Serialize;

use super::binary::{Binary, Format, Kind, System};
use super::rules;
use crate::finding::Finding;

#[derive(Debug, Default)]
pub struct Audit {
    pub binaries: Vec<Summary>,
    /// Worst first.
    pub findings: Vec<Finding>,
}

/// What one binary is, and the least that it asks of a machine.
#[derive(Debug, Serialize)]
pub struct Summary {
    /// Its path inside the package or folder, or else its file name.
    pub name: String,
    pub format: Format,
    pub kind: Kind,
    pub machine: String,
    pub system: Option<System>,
    pub needed: Vec<String>,
    pub api_level: Option<u32>,
    pub glibc: Option<Version>,
    pub macos: Option<Version>,
    /// The newest version of OpenCL that it imports a function of.
    pub opencl: Option<String>,
}

impl Summary {
    pub(super) fn new(subject: &rules::Subject) -> Self {
        let binary: &Binary = subject.binary;
        let newest_import = rules::bionic_imports(subject).map(|(_, since)| since).max();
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
            api_level: api_level.filter(|_| binary.system() == Some(System::Android)),
            glibc: binary.needed_versions.iter().filter_map(|name| rules::glibc_of(name)).max(),
            macos: binary.min_os,
            opencl: opencl.map(|version| version.to_string()),
        }
    }
}
