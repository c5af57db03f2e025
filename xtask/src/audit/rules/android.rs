//! What Android's loader refuses.

use clforge_targets::android::PAGE_SIZE;

use super::Subject;
use crate::binary::{Kind, Libc, Mark};
use crate::support::finding::Finding;

/// The first API level that reads `DT_GNU_HASH`.
const GNU_HASH_SINCE: u32 = 23;

pub fn page_alignment(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    let evidence = match binary.load_alignment? {
        PAGE_SIZE.. => binary.marks.get(&Mark::SharedPage)?.clone(),
        less => format!("a loadable segment is aligned to {less} bytes, not {PAGE_SIZE}"),
    };
    let fix = match subject.file_name() {
        "libc++_shared.so" => "Take this library from NDK r27 or newer.".to_owned(),
        _ => format!(
            "Use NDK r28 or newer, or link with\n\
             -Wl,-z,max-page-size={PAGE_SIZE} -Wl,-z,common-page-size={PAGE_SIZE}"
        ),
    };
    (subject.is_for(Libc::Android) && binary.is_64_bit).then(|| {
        let predicate = "cannot load on a phone with 16 KiB pages";
        subject.error("page-alignment", predicate).evidence(evidence).fix(fix)
    })
}

pub fn position_independence(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    let evidence = if binary.text_relocations {
        "it has text relocations, which Android refuses from API level 23"
    } else if binary.is_fixed && binary.interpreter.is_some() {
        "it is linked at a fixed address, which Android refuses from API level 21"
    } else {
        return None;
    };
    subject.is_for(Libc::Android).then(|| {
        subject
            .error("position-dependent", "is not position-independent")
            .evidence(evidence)
            .fix("Compile with -fPIC, and link a program with -pie.")
    })
}

pub fn hash_table(subject: &Subject) -> Option<Finding> {
    let level = subject.api_level()?;
    (subject.binary.gnu_hash_only && level < GNU_HASH_SINCE).then(|| {
        subject
            .error("gnu-hash-only", format!("cannot load at API level {level}"))
            .evidence(format!("it has only DT_GNU_HASH, which is read from level {GNU_HASH_SINCE}"))
            .fix("Link with -Wl,--hash-style=both")
    })
}

pub fn soname(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    (subject.is_for(Libc::Android) && binary.kind == Kind::Library && binary.name.is_none()).then(
        || {
            subject
                .warning("no-soname", "has no SONAME")
                .evidence(
                    "whatever links to it by path will record that path as the library's name",
                )
                .fix(format!("Link with -Wl,-soname,{}", subject.file_name()))
        },
    )
}
