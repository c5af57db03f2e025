//! Does it load on the oldest system that it is meant for?

use std::collections::HashMap;
use std::sync::LazyLock;

use clforge_targets::{Arch, Floors, Version, android};

use super::{Subject, error_if, list, platform};
use crate::audit::binary::{Import, Kind, System};
use crate::finding::{Finding, Severity};

/// The first API level of each of bionic's symbols, for the machines that the table covers.
fn bionic(arch: Arch) -> Option<&'static HashMap<&'static str, u32>> {
    type Table = LazyLock<HashMap<&'static str, u32>>;
    fn levels(arch: Arch) -> HashMap<&'static str, u32> {
        let mut levels = HashMap::new();
        for symbol in android::symbols(arch) {
            // A few symbols moved between libraries, and so have two rows.
            let since = levels.entry(symbol.name).or_insert(symbol.since);
            *since = symbol.since.min(*since);
        }
        levels
    }
    static ARM: Table = LazyLock::new(|| levels(Arch::Arm));
    static ARM64: Table = LazyLock::new(|| levels(Arch::Arm64));
    static X86_64: Table = LazyLock::new(|| levels(Arch::X86_64));
    match arch {
        Arch::Arm => Some(&ARM),
        Arch::Arm64 => Some(&ARM64),
        Arch::X86_64 => Some(&X86_64),
        Arch::Other => None,
    }
}

/// The imports that only the system can satisfy, as far as can be seen.
fn system_imports<'a>(subject: &'a Subject) -> impl Iterator<Item = &'a Import> {
    let supplied_by_another = |import: &Import| match &import.library {
        Some(library) => !platform::supplies(subject.system, library),
        None => subject.dependencies.iter().any(|dependency| match &dependency.found {
            Some(library) => library.exports.contains(&import.name),
            None => !platform::is_opencl(dependency.name),
        }),
    };
    // The final link takes these from the NDK's own start files and runtime.
    let linked_later = |import: &Import| {
        subject.binary.kind == Kind::Objects
            && ["_Unwind_", "__aeabi_", "__gnu_", "pthread_atfork"]
                .iter()
                .any(|prefix| import.name.starts_with(prefix))
    };
    let imports = subject.binary.imports.iter().filter(|_| subject.is_for(System::Android));
    imports
        .filter(move |import| !import.weak && !supplied_by_another(import) && !linked_later(import))
}

/// What it takes from bionic, each with the first API level that has it.
pub fn bionic_imports<'a>(subject: &'a Subject) -> impl Iterator<Item = (&'a str, u32)> {
    system_imports(subject).filter_map(|import| {
        Some((&*import.name, *bionic(subject.binary.arch)?.get(&*import.name)?))
    })
}

pub fn api_level(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    let level = subject.expected.api_level.or(binary.android_api);
    let level =
        level.filter(|_| subject.is_for(System::Android))?.max(*android::API_LEVELS.start());
    let libraries = binary
        .needed
        .iter()
        .filter_map(|needed| Some((&*needed.name, platform::android_library_since(&needed.name)?)));
    let mut newer: Vec<_> =
        bionic_imports(subject).chain(libraries).filter(|(_, since)| *since > level).collect();
    newer.sort_by_key(|&(name, since)| (std::cmp::Reverse(since), name));
    let (severity, needs, evidence) = match newer.first() {
        Some(&(_, newest)) => {
            let uses = list(newer.iter().map(|(name, since)| format!("{name} (from {since})")));
            (subject.import_severity(), newest, format!("it uses {uses}"))
        }
        None => {
            let built_for = binary.android_api.filter(|built_for| *built_for > level)?;
            let evidence = "its Android note says so, though no import was seen to be too new";
            (Severity::Warning, built_for, evidence.to_owned())
        }
    };
    let predicate = format!("needs API level {needs}, and is meant for {level}");
    Some(subject.finding("api-level-too-new", severity, predicate).evidence(evidence).fix(format!(
        "Build it with --platform {level} and look newer functions up with dlsym, or raise the\n\
         API level (an app's minSdk) to {needs}."
    )))
}

pub fn unknown_imports(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    let table = bionic(binary.arch).filter(|_| binary.kind != Kind::Objects)?;
    // The table says nothing of what the system's other libraries export.
    let is_covered = |name: &str| {
        ["libc.so", "libm.so", "libdl.so"].contains(&name)
            || subject.dependencies.iter().any(|one| one.name == name && one.found.is_some())
    };
    let all_covered = binary.needed.iter().all(|needed| is_covered(&needed.name));
    let unknown: Vec<_> = system_imports(subject)
        .filter(|import| import.library.as_deref().map_or(all_covered, is_covered))
        .map(|import| &*import.name)
        .filter(|name| !table.contains_key(name))
        .collect();
    (!unknown.is_empty()).then(|| {
        subject
            .finding(
                "unresolved-import",
                Severity::Warning,
                "imports what none of its libraries has",
            )
            .evidence(format!("not among Android's public symbols: {}", list(unknown)))
            .fix("Link with -Wl,--no-undefined, and add the library that defines them.")
    })
}

/// The release of glibc that first had the symbol version `name`.
pub fn glibc_of(name: &str) -> Option<Version> {
    match name.strip_prefix("GLIBC_")? {
        "ABI_DT_RELR" => Some(Version::new(2, 36)),
        number => number.parse().ok(),
    }
}

pub fn glibc(subject: &Subject) -> Option<Finding> {
    let Subject { binary, expected, .. } = subject;
    let floor = expected.glibc.unwrap_or(Floors::default().glibc);
    let (needs, version) =
        binary.needed_versions.iter().filter_map(|name| Some((glibc_of(name)?, name))).max()?;
    let newer: Vec<_> = (binary.imports.iter())
        .filter_map(|import| Some((&import.name, import.version.as_deref()?)))
        .filter(|(_, version)| glibc_of(version) > Some(floor))
        .map(|(name, version)| format!("{name}@{version}"))
        .collect();
    (needs > floor && !expected.is_for_host()).then(|| {
        let predicate = format!("needs glibc {needs}, which is newer than {floor}");
        let uses = if newer.is_empty() { version.clone() } else { list(newer) };
        subject
            .finding("glibc-too-new", error_if(expected.glibc.is_some()), predicate)
            .evidence(format!("it uses {uses}"))
            .fix(format!(
                "Build it for one of clforge's Linux targets, which link against an older glibc,\n\
                 or state the floor with --glibc {needs}."
            ))
    })
}

pub fn macos(subject: &Subject) -> Option<Finding> {
    let Subject { binary, expected, .. } = subject;
    // Apple silicon first ran macOS 11.
    let first = Version::new(if binary.arch == Arch::Arm64 { 11 } else { 0 }, 0);
    let floor = expected.macos.unwrap_or(Floors::default().macos).max(first);
    let needs = binary.min_os.filter(|needs| *needs > floor && !expected.is_for_host())?;
    let certain = expected.macos.is_some() && binary.kind != Kind::Objects;
    let predicate = format!("needs macOS {needs}, which is newer than {floor}");
    Some(
        subject
            .finding("macos-too-new", error_if(certain), predicate)
            .evidence(format!("its minimum OS version is {needs}"))
            .fix(format!("Build all of it with MACOSX_DEPLOYMENT_TARGET={floor}")),
    )
}
