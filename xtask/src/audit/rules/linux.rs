//! Does it load on the oldest Linux that it is meant for?

use clforge_targets::{Arch, MinimumOs, Version};

use super::{Subject, error_if, list};
use crate::binary::{Binary, Libc, Mark};
use crate::support::finding::{Finding, Severity};

const fn v(major: u32, minor: u32) -> Version {
    Version::new(major, minor)
}

/// What the common distributions with a glibc have at least: GCC, its `GLIBCXX_3.4.*` and
/// `CXXABI_1.3.*`, and the kernel.
const ERAS: [(Version, Version, u32, u32, Version); 11] = [
    (v(2, 17), v(4, 8), 19, 7, v(3, 10)),
    (v(2, 23), v(5, 0), 21, 9, v(4, 4)),
    (v(2, 24), v(6, 0), 22, 10, v(4, 9)),
    (v(2, 26), v(7, 0), 24, 11, v(4, 14)),
    (v(2, 27), v(8, 0), 25, 11, v(4, 15)),
    (v(2, 31), v(10, 0), 28, 12, v(5, 4)),
    (v(2, 34), v(11, 0), 29, 13, v(5, 14)),
    (v(2, 35), v(12, 0), 30, 13, v(5, 15)),
    (v(2, 38), v(13, 0), 32, 14, v(6, 4)),
    (v(2, 39), v(14, 0), 33, 15, v(6, 8)),
    (v(2, 42), v(15, 0), 34, 15, v(6, 17)),
];

const RELR: &str = "GLIBC_ABI_DT_RELR";

/// The release of glibc that first had the symbol version `name`.
fn glibc_of(name: &str) -> Option<Version> {
    match name.strip_prefix("GLIBC_")? {
        "ABI_DT_RELR" => Some(v(2, 36)),
        "ABI_GNU_TLS" | "ABI_GNU2_TLS" | "ABI_DT_X86_64_PLT" => Some(v(2, 43)),
        number => number.parse().ok(),
    }
}

/// The oldest glibc that loads it, and the version that says so.
pub fn needed_glibc(binary: &Binary) -> Option<(Version, &str)> {
    let has_relr = binary.marks.contains_key(&Mark::Relr) && binary.system() == Some(Libc::Glibc);
    let versions = binary.needed_versions.iter().map(|(version, _)| &**version);
    versions.chain(has_relr.then_some(RELR)).filter_map(|name| Some((glibc_of(name)?, name))).max()
}

pub fn check(subject: &Subject) -> Vec<Finding> {
    if subject.expected.is_for_host() || !subject.is_for(Libc::Glibc) {
        return Vec::new();
    }
    let minimum = subject.expected.glibc.unwrap_or(MinimumOs::default().glibc);
    let severity = error_if(subject.expected.glibc.is_some());
    let by_minimum = [glibc, runtime, machine].map(|rule| rule(subject, minimum, severity));
    by_minimum
        .into_iter()
        .chain([private(subject), relr(subject), pages(subject)])
        .flatten()
        .collect()
}

/// The imports with a version that `is_meant`, or else those versions alone.
fn uses(binary: &Binary, is_meant: impl Fn(&str) -> bool) -> Vec<String> {
    let imports = binary.imports.iter().filter_map(|import| {
        let version = import.version.as_deref().filter(|version| is_meant(version))?;
        Some(format!("{}@{version}", import.name))
    });
    let named: Vec<_> = imports.collect();
    let versions = binary.needed_versions.iter().map(|(version, _)| version);
    if named.is_empty() { versions.filter(|it| is_meant(it)).cloned().collect() } else { named }
}

fn glibc(subject: &Subject, minimum: Version, severity: Severity) -> Option<Finding> {
    let (needs, version) = needed_glibc(subject.binary).filter(|(needs, _)| *needs > minimum)?;
    let newer = uses(subject.binary, |version| glibc_of(version) > Some(minimum));
    let uses = if newer.is_empty() { version.to_owned() } else { list(newer) };
    let predicate = format!("needs glibc {needs}, which is newer than {minimum}");
    let finding = subject.finding("glibc-too-new", severity, predicate);
    Some(finding.evidence(format!("it uses {uses}")).fix(format!(
        "Build it for one of clforge's Linux targets, which link against an older glibc,\n\
         or state the minimum with --glibc {needs}."
    )))
}

fn era(minimum: Version) -> (Version, Version, u32, u32, Version) {
    *ERAS.iter().rfind(|era| era.0 <= minimum).unwrap_or(&ERAS[0])
}

fn runtime(subject: &Subject, minimum: Version, severity: Severity) -> Option<Finding> {
    let (_, gcc, glibcxx, cxxabi, _) = era(minimum);
    let is_newer = |version: &str| {
        let above =
            |prefix, last| version.strip_prefix(prefix).and_then(|it| it.parse().ok()) > Some(last);
        above("GLIBCXX_3.4.", glibcxx)
            || above("CXXABI_1.3.", cxxabi)
            || version.strip_prefix("GCC_").and_then(|it| it.parse().ok()) > Some(gcc)
    };
    let is_lacking = |version: &str| {
        let is_shipped = |library: &Binary| library.defined_versions.contains(version);
        is_newer(version) && !subject.loaded.libraries.iter().any(is_shipped)
    };
    let newer = uses(subject.binary, is_lacking);
    (!newer.is_empty()).then(|| {
        let predicate =
            format!("needs a newer libstdc++ or libgcc than comes with glibc {minimum}");
        (subject.finding("gcc-runtime-too-new", severity, predicate))
            .evidence(format!("it uses {}", list(newer)))
            .evidence(format!("such systems have GCC {gcc}'s, which ends at GLIBCXX_3.4.{glibcxx}"))
            .fix("Link with -static-libstdc++ -static-libgcc, or ship both on its RUNPATH.")
    })
}

fn machine(subject: &Subject, minimum: Version, severity: Severity) -> Option<Finding> {
    let (binary, oldest) = (subject.binary, era(minimum).4);
    let (needs, evidence, fix) = match binary.marks.get(&Mark::IsaLevel) {
        Some(level) => (
            format!("a processor of level {level}"),
            "its GNU property note says so, and glibc refuses it on any other".to_owned(),
            "Build it with -march=x86-64, against a C library that is built so too.",
        ),
        None => (
            format!("Linux {}", binary.kernel.filter(|kernel| *kernel > oldest)?),
            format!("its ABI note says so, and systems with glibc {minimum} may have {oldest}"),
            "Build it for one of clforge's Linux targets.",
        ),
    };
    Some(
        subject
            .finding("machine-too-new", severity, format!("needs {needs}"))
            .evidence(evidence)
            .fix(fix),
    )
}

fn private(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    let private =
        uses(binary, |version| version.starts_with("GLIBC_") && glibc_of(version).is_none());
    let is_glibcs_own = binary.defined_versions.iter().any(|version| version.starts_with("GLIBC_"));
    (!private.is_empty() && !is_glibcs_own).then(|| {
        (subject.error("refused-by-loader", "is tied to one build of glibc"))
            .evidence(format!("it uses {}", list(private)))
            .fix("Call only glibc's public functions, and link no part of it statically.")
    })
}

fn relr(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    let versions = &binary.needed_versions;
    let is_unstated = binary.marks.contains_key(&Mark::Relr)
        && binary.needs("libc.so.6")
        && !versions.is_empty()
        && versions.iter().all(|(version, _)| version != RELR);
    is_unstated.then(|| {
        (subject.error("refused-by-loader", "has relocations that no glibc applies"))
            .evidence(format!("it has DT_RELR, and does not ask for {RELR}"))
            .fix("Link with -Wl,-z,pack-relative-relocs in place of --pack-dyn-relocs=relr.")
    })
}

fn pages(subject: &Subject) -> Option<Finding> {
    let page = if subject.binary.arch == Arch::Arm64 { 65536 } else { 4096 };
    let alignment = subject.binary.load_alignment.filter(|alignment| *alignment < page)?;
    let predicate = format!("cannot load on a kernel with {} KiB pages", page >> 10);
    Some(
        (subject.error("page-alignment", predicate))
            .evidence(format!("a loadable segment is aligned to {alignment} bytes, not {page}"))
            .fix(format!("Link with -Wl,-z,max-page-size={page}")),
    )
}
