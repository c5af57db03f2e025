//! What the audited files are meant for.

use std::path::PathBuf;

use clforge_targets::{Family, MinimumOs, Target, Version};

/// The default expects nothing, and judges each file by what it says of itself.
#[derive(Clone, Debug, Default)]
pub struct Expectations {
    /// Every binary must be for one of these, and each of them must have a binary.
    pub targets: Vec<&'static Target>,
    pub api_level: Option<u32>,
    pub glibc: Option<Version>,
    pub macos: Option<Version>,
    /// The oldest OpenCL that drivers may have.
    pub opencl: Option<clforge_devices::Version>,
    /// Folders whose libraries will be installed where the loader finds them.
    pub library_folders: Vec<PathBuf>,
    /// One that serves only libraries, since their program will have loaded what lies in it.
    pub loaded_folder: Option<PathBuf>,
    /// Libraries that the package may take from the machine, beyond what every system has.
    pub system_libraries: Vec<String>,
    /// Files that may go unexamined, by their paths or their names.
    pub allowed_unexamined: Vec<glob::Pattern>,
    /// RUNPATH entries that were put there on purpose.
    pub run_paths: Vec<String>,
    /// Whether a packaging step is still to come, which may add the libraries that are missing.
    pub before_packaging: bool,
}

impl Expectations {
    /// For a file that has just been linked.
    pub fn for_target(target: &'static Target, minimums: MinimumOs) -> Self {
        let is = |family| target.family == family && !target.is_host();
        Self {
            targets: vec![target],
            api_level: is(Family::Android).then_some(minimums.api_level),
            glibc: is(Family::Linux).then_some(minimums.glibc),
            macos: is(Family::Macos).then_some(minimums.macos),
            before_packaging: true,
            ..Self::default()
        }
    }

    /// Whether the files stay where they were built, and so may name any path.
    pub(super) fn stays_in_place(&self) -> bool {
        self.is_for_host() && self.before_packaging
    }

    /// Whether the files stay on this machine, with its libraries.
    pub(super) fn is_for_host(&self) -> bool {
        matches!(self.targets[..], [target] if target.is_host())
    }
}
