//! What a system's loader refuses, whatever the minimum.

use Libc::{Android, Apple, Glibc, Musl};

use super::{Subject, error_if};
use crate::binary::{Kind, Libc, Mark};
use crate::support::finding::{Finding, Severity};

/// The mark, the systems that refuse it, what that means for the file, and the fix.
#[rustfmt::skip]
const REFUSED: &[(Mark, &[Libc], &str, &str)] = &[
    (Mark::Malformed, &[Android, Glibc, Musl, Apple],
        "has headers that the loader refuses",
        "Link it again with a current linker, and leave out any tool that edits or packs it."),
    (Mark::OnlySymbols, &[Android, Glibc, Musl],
        "holds only debug information",
        "Ship the stripped file in its place, and give this one a name that ends in .debug."),
    (Mark::UnderalignedTls, &[Android],
        "aborts at its start on Android 10 and later",
        "Link it with the NDK's start files and lld, or align one thread-local variable to 64 bytes."),
    (Mark::InitialExecTls, &[Android],
        "has thread-local variables that dlopen and System.loadLibrary refuse",
        "Compile with -fPIC, and without -ftls-model=initial-exec."),
    (Mark::ForeignRelocation, &[Android],
        "has relocations that Android does not apply",
        "Compile all of it with -fPIC, and link it with the NDK's clang."),
    (Mark::WritableCode, &[Android],
        "has writable code, which Android refuses from API level 26",
        "Link without -N, and give no section the flags \"awx\"."),
    (Mark::BadSectionHeaders, &[Android],
        "lacks the valid section headers that Android wants from API level 24",
        "Strip it with llvm-strip, and not with sstrip, --strip-sections or a packer."),
    (Mark::ExecutableStack, &[Glibc],
        "needs an executable stack, which dlopen refuses from glibc 2.41",
        "Link with -Wl,-z,noexecstack"),
    (Mark::OtherKernel, &[Glibc],
        "is marked for another kernel than Linux",
        "Build it with a compiler for Linux."),
    (Mark::PackedRelocations, &[Glibc, Musl],
        "has packed relocations that only Android applies",
        "Link without --pack-dyn-relocs=android."),
    (Mark::AndroidRelr, &[Glibc, Musl],
        "has RELR relocations that only Android applies",
        "Link without --use-android-relr-tags."),
    (Mark::OtherPlatform, &[Apple],
        "is for another of Apple's systems than macOS",
        "Build it with macOS as the target and with its SDK."),
    (Mark::MisalignedTable, &[Apple],
        "has a misaligned table in __LINKEDIT, which dyld refuses",
        "llvm-strip and Rust's `strip` setting do this to the string table, and macOS 27 checks it.\n\
         Leave it unstripped, or build it with clforge, which aligns the table again."),
    (Mark::RepeatedCommand, &[Apple],
        "repeats a load command, which dyld refuses in macOS 15.4",
        "Pass each -rpath and each library once, or use `install_name_tool -delete_rpath`."),
    (Mark::FixedProgram, &[Apple],
        "is not a dynamic, position-independent program, as Apple silicon requires",
        "Link without -static and -no_pie."),
];

pub fn check(subject: &Subject) -> Vec<Finding> {
    let binary = subject.binary;
    // A static program with another C library meets none of Android's code.
    let is_alone = binary.system().is_none() && binary.kind == Kind::Executable;
    let found = REFUSED.iter().filter_map(|(mark, systems, predicate, fix)| {
        let is_fatal = matches!(mark, Mark::Malformed | Mark::OnlySymbols);
        let minds = subject.system.map_or(is_fatal, |it| systems.contains(&it));
        let seen = binary.marks.get(mark).filter(|_| minds && !is_alone)?;
        // These load on older systems, and this machine may be one.
        let is_recent =
            matches!(mark, Mark::ExecutableStack | Mark::RepeatedCommand | Mark::MisalignedTable);
        let severity = error_if(!(is_recent && subject.expected.is_for_host()));
        Some(subject.finding("refused-by-loader", severity, predicate).evidence(seen).fix(*fix))
    });
    found.collect()
}

pub fn signature(subject: &Subject) -> Option<Finding> {
    let marks = &subject.binary.marks;
    if let Some(seen) = marks.get(&Mark::StaleSignature) {
        let predicate = "was changed after it was signed, so macOS kills it";
        let finding = subject.error("stale-signature", predicate);
        return Some(
            finding.evidence(seen).fix("Run `codesign --force --sign -` on it last of all."),
        );
    }
    let seen = marks.get(&Mark::UnreadSignature)?;
    let finding = subject.finding("partly-checked", Severity::Info, "has an unchecked signature");
    Some(finding.evidence(seen).fix("Run `codesign --verify` on it."))
}
