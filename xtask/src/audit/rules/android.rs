//! What Android's loader refuses.

use clforge_targets::android::PAGE_SIZE;

use super::Subject;
use crate::audit::binary::{Kind, System};
use crate::finding::{Finding, Severity};

/// The first API level that reads `DT_GNU_HASH`.
const GNU_HASH_SINCE: u32 = 23;

pub fn page_alignment(subject: &Subject) -> Option<Finding> {
    let alignment = subject.binary.load_alignment?;
    let fix = match subject.file_name() {
        "libc++_shared.so" => "Take this library from NDK r27 or newer.".to_owned(),
        _ => format!("Link with -Wl,-z,max-page-size={PAGE_SIZE}, the default from NDK r28."),
    };
    (subject.is_for(System::Android) && subject.binary.is_64_bit && alignment < PAGE_SIZE).then(
        || {
            subject
                .finding(
                    "page-alignment",
                    Severity::Error,
                    "cannot load on a phone with 16 KiB pages",
                )
                .evidence(format!(
                    "a loadable segment is aligned to {alignment} bytes, not {PAGE_SIZE}"
                ))
                .fix(fix)
        },
    )
}

pub fn position_independence(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    let evidence = if binary.text_relocations {
        "it has text relocations, which Android refuses from API level 23"
    } else if !binary.position_independent && binary.interpreter.is_some() {
        "it is linked at a fixed address, which Android refuses from API level 21"
    } else {
        return None;
    };
    subject.is_for(System::Android).then(|| {
        subject
            .finding("position-dependent", Severity::Error, "is not position-independent")
            .evidence(evidence)
            .fix("Compile with -fPIC, and link a program with -pie.")
    })
}

pub fn hash_table(subject: &Subject) -> Option<Finding> {
    let level = subject.expected.api_level.or(subject.binary.android_api)?;
    (subject.is_for(System::Android) && subject.binary.gnu_hash_only && level < GNU_HASH_SINCE)
        .then(|| {
            subject
                .finding(
                    "gnu-hash-only",
                    Severity::Error,
                    format!("cannot load at API level {level}"),
                )
                .evidence(format!(
                    "it has only DT_GNU_HASH, which is read from level {GNU_HASH_SINCE}"
                ))
                .fix("Link with -Wl,--hash-style=both")
        })
}

pub fn soname(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    (subject.is_for(System::Android) && binary.kind == Kind::Library && binary.name.is_none()).then(
        || {
            subject
                .finding("no-soname", Severity::Warning, "has no SONAME")
                .evidence(
                    "whatever links to it by path will record that path as the library's name",
                )
                .fix(format!("Link with -Wl,-soname,{}", subject.file_name()))
        },
    )
}
