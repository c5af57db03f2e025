//! Does it load on the oldest system that it is meant for?

use clforge_targets::{Arch, MinimumOs, Version, android};

use super::{Subject, error_if, imports, list, platform};
use crate::binary::{Kind, Mark};
use crate::support::finding::{Finding, Severity};

/// What Android's loader learnt at some API level, and how a build does without it.
const FEATURES: [(Mark, &str, u32, &str); 6] = [
    (Mark::PackedRelocations, "packed relocations", 23, "Link with -Wl,--pack-dyn-relocs=none"),
    (Mark::Ifunc, "IFUNC", 23, "Choose among functions without `ifunc` or `target_clones`."),
    (Mark::AndroidRelr, "Android's RELR relocations", 28, "Link with -Wl,--pack-dyn-relocs=none"),
    (Mark::ElfTls, "ELF TLS", 29, "Compile thread-local variables with -femulated-tls"),
    (Mark::Relr, "RELR relocations", 30, "Link with -Wl,--pack-dyn-relocs=none"),
    (Mark::X86TlsDescriptors, "TLS descriptors", 35, "Compile with -mtls-dialect=gnu"),
];

/// The symbols, libraries and features that it takes from Android, each with its first API level.
pub fn android_needs<'a>(subject: &'a Subject) -> impl Iterator<Item = (&'a str, u32)> {
    let binary = subject.binary;
    let symbols = imports::from_android(subject).map(|(import, since)| (&*import.name, since));
    let libraries = (binary.needed.iter())
        .filter_map(|needed| Some((&*needed.name, platform::android_library_since(&needed.name)?)));
    let features = FEATURES.iter().filter(|row| binary.marks.contains_key(&row.0));
    symbols.chain(libraries).chain(features.map(|row| (row.1, row.2)))
}

pub fn api_level(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    let level = subject.api_level()?.max(*android::API_LEVELS.start());
    let mut newer: Vec<_> = android_needs(subject).filter(|(_, since)| *since > level).collect();
    newer.sort_by_key(|&(name, since)| (std::cmp::Reverse(since), name));
    let (severity, needs, evidence) = match newer.first() {
        Some(&(_, newest)) => {
            // A library that was not found may bring its own copy of a function with no version.
            let doubtful = imports::from_android(subject).filter(|(import, since)| {
                *since > level && import.library.is_none() && subject.loaded.lacks_a_library()
            });
            let is_sure = doubtful.count() < newer.len();
            let uses = list(newer.iter().map(|(name, since)| format!("{name} (from {since})")));
            let severity = if is_sure { subject.import_severity() } else { Severity::Warning };
            (severity, newest, format!("it uses {uses}"))
        }
        None => {
            let built_for = binary.android_api.filter(|built_for| *built_for > level)?;
            let evidence = "its Android note says so, though no import was seen to be too new";
            (Severity::Warning, built_for, evidence.to_owned())
        }
    };
    let predicate = format!("needs API level {needs}, and is meant for {level}");
    let feature = FEATURES.iter().find(|row| newer.first().is_some_and(|it| it.0 == row.1));
    let rebuild =
        format!("Build it with --platform {level} and look newer functions up with dlsym.");
    Some(subject.finding("api-level-too-new", severity, predicate).evidence(evidence).fix(format!(
        "{}\nOr raise the API level (an app's minSdk) to {needs}.",
        feature.map_or(&*rebuild, |row| row.3)
    )))
}

pub fn macos(subject: &Subject) -> Option<Finding> {
    let Subject { binary, expected, .. } = subject;
    // Apple silicon first ran macOS 11.
    let first = Version::new(if binary.arch == Arch::Arm64 { 11 } else { 0 }, 0);
    let minimum = expected.macos.unwrap_or(MinimumOs::default().macos).max(first);
    let oldest = expected.macos.or(binary.min_os).unwrap_or(minimum).max(first);
    if let Some(seen) = binary.marks.get(&Mark::ChainedFixups)
        && oldest < Version::new(11, 0)
    {
        let predicate = format!("needs macOS 11.0, and is meant for {oldest}");
        let finding = subject.error("macos-too-new", predicate);
        return Some(finding.evidence(seen).fix("Link with -Wl,-no_fixup_chains"));
    }
    let needs = binary.min_os.filter(|needs| *needs > minimum && !expected.is_for_host())?;
    let certain = expected.macos.is_some() && binary.kind != Kind::Objects;
    let predicate = format!("needs macOS {needs}, which is newer than {minimum}");
    Some(
        subject
            .finding("macos-too-new", error_if(certain), predicate)
            .evidence(format!("its minimum OS version is {needs}"))
            .fix(format!("Build all of it with MACOSX_DEPLOYMENT_TARGET={minimum}")),
    )
}
