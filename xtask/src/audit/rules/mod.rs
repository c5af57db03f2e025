//! The rules: functions from a binary and its surroundings to findings.

mod android;
pub mod archive;
mod imports;
pub mod install;
mod libraries;
mod linux;
mod machine;
mod minimums;
mod opencl;
pub mod package;
mod paths;
pub mod platform;
mod refusals;
pub mod wheel;
mod windows;

use clforge_targets::{Family, Target};
pub use linux::needed_glibc;
pub use machine::missing_targets;
pub use minimums::android_needs;
pub use opencl::opencl_imports;
pub use platform::Abi;

use self::libraries::{Dependency, Loaded, Shipped};
use super::Expectations;
use super::strings::Strings;
use crate::binary::{Binary, Kind, Libc, file_name};
use crate::support::finding::{Finding, Severity};

/// How many names one line of evidence lists.
const MAX_LISTED: usize = 8;

/// One binary, with all that the rules may know about it.
pub struct Subject<'a> {
    pub name: &'a str,
    pub binary: &'a Binary,
    strings: &'a Strings,
    /// What the folder that it lies in promises.
    abi: Option<&'static Abi>,
    expected: &'a Expectations,
    /// Where it is meant to run, or else what it says of itself.
    system: Option<Libc>,
    dependencies: Vec<Dependency<'a>>,
    loaded: Loaded,
}

impl<'a> Subject<'a> {
    pub fn new(
        name: &'a str,
        binary: &'a Binary,
        strings: &'a Strings,
        abi: Option<&'static Abi>,
        expected: &'a Expectations,
        shipped: Shipped,
    ) -> Self {
        let wanted: Vec<_> = expected.targets.iter().filter_map(|one| system_of(one)).collect();
        let own = binary.system();
        let system = match abi {
            Some(_) => Some(Libc::Android),
            None if own.is_some_and(|own| wanted.contains(&own)) => own,
            None => wanted.first().copied().or(own).or(expected.api_level.map(|_| Libc::Android)),
        };
        let dependencies = libraries::resolve(binary, system, expected, shipped);
        let loaded = libraries::load(binary, system, expected, shipped);
        Self { name, binary, strings, abi, expected, system, dependencies, loaded }
    }

    /// Where the shipped libraries lie that it loads. A copy of OpenCL may be only a link stub.
    pub fn loaded_paths(&self) -> impl Iterator<Item = &String> {
        self.loaded.paths.iter().filter(|path| !platform::is_opencl(path))
    }

    fn is_for(&self, system: Libc) -> bool {
        self.system == Some(system)
    }

    /// The oldest Android that it is meant for.
    fn api_level(&self) -> Option<u32> {
        self.expected.api_level.or(self.binary.android_api).filter(|_| self.is_for(Libc::Android))
    }

    fn file_name(&self) -> &str {
        file_name(self.name)
    }

    /// A finding whose summary is the binary's name, followed by `predicate`.
    fn finding(&self, id: &'static str, severity: Severity, predicate: impl AsRef<str>) -> Finding {
        Finding::new(id, severity, format!("{} {}", self.name, predicate.as_ref()))
    }

    fn error(&self, id: &'static str, predicate: impl AsRef<str>) -> Finding {
        self.finding(id, Severity::Error, predicate)
    }

    fn warning(&self, id: &'static str, predicate: impl AsRef<str>) -> Finding {
        self.finding(id, Severity::Warning, predicate)
    }

    /// How bad a missing function is. The final link may well drop an archive's use of it.
    fn import_severity(&self) -> Severity {
        error_if(self.binary.kind != Kind::Objects)
    }
}

pub fn check(subject: &Subject) -> Vec<Finding> {
    // Everything else about a file for another system would only be noise.
    let misplaced = [machine::architecture(subject), machine::system(subject)];
    if misplaced.iter().any(Option::is_some) {
        return misplaced.into_iter().flatten().collect();
    }
    let rules = [
        machine::interpreter,
        machine::link_stub,
        machine::signature,
        refusals::signature,
        android::page_alignment,
        android::position_independence,
        android::hash_table,
        android::soname,
        minimums::api_level,
        minimums::macos,
        windows::too_new,
        windows::driver_linked,
        opencl::linked,
        opencl::desktop_name,
        opencl::shipped,
        opencl::version,
        opencl::vendor_assembly,
        opencl::decimal_comma,
        paths::run_paths,
        paths::install_name,
    ];
    let groups = [refusals::check, imports::check, linux::check, libraries::check];
    let single = rules.iter().filter_map(|rule| rule(subject));
    single.chain(groups.iter().flat_map(|group| group(subject))).collect()
}

pub fn unreadable(reason: String) -> Finding {
    Finding::error("unreadable-file", reason)
        .fix("Check that this is the file you meant, and copy or build it again.")
}

/// `None` for the host, whose C library could be any.
fn system_of(target: &Target) -> Option<Libc> {
    match target.family {
        _ if target.is_host() => None,
        Family::Android => Some(Libc::Android),
        Family::Linux => Some(Libc::Glibc),
        Family::Macos => Some(Libc::Apple),
        Family::Windows => Some(Libc::Windows),
    }
}

fn error_if(certain: bool) -> Severity {
    if certain { Severity::Error } else { Severity::Warning }
}

fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> =
        items.by_ref().take(MAX_LISTED).map(|item| item.as_ref().to_owned()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
