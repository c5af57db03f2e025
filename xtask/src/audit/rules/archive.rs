//! Rules on what any archive or folder holds, and on what an audit of it left out.

use std::collections::BTreeMap;

use super::{error_if, list};
use crate::audit::source::{Container, Content, Entries, Entry, is_library_name};
use crate::audit::{Expectations, Unexamined};
use crate::binary::{Binary, Format, Kind, Libc, MANAGED};
use crate::support::finding::{Finding, Severity};

pub fn execute_bits(entries: &Entries) -> Option<Finding> {
    let is_program = |entry: &Entry| match &entry.content {
        Content::Package(inner) => matches!(inner.container, Container::AppImage),
        _ => entry
            .binaries()
            .iter()
            .any(|(it, _)| it.kind == Kind::Executable && it.format != Format::Pe),
    };
    let stuck = entries.iter().filter(|(name, entry)| {
        entry.lacks_execute_bit && is_program(entry) && !is_library_name(name)
    });
    let names = list(stuck.map(|(name, _)| name));
    (!names.is_empty()).then(|| {
        Finding::error("not-executable", format!("{names} cannot be started"))
            .evidence(
                "the archive gives no permission to execute, so users get \"Permission denied\"",
            )
            .fix("Run `chmod +x` before packing, and pack with a tool that keeps permissions.")
    })
}

/// Code that travels in a package, and that the system's loader never sees.
pub fn not_loaded(name: &str, binary: &Binary, is_asset: bool) -> Option<Finding> {
    let (severity, what, fix) = match binary.system() {
        _ if matches!(&*binary.machine, "hexagon" | "amdgpu") => (
            Severity::Info,
            format!("{} code, which a driver loads", binary.machine),
            "Try it on a machine that has that processor.",
        ),
        _ if binary.machine == MANAGED => {
            (Severity::Info, "code that .NET loads".to_owned(), "Try it with .NET.")
        }
        Some(system) if is_asset && system != Libc::Android => (
            Severity::Warning,
            format!("for {system}, and Android cannot load it"),
            "Build it for Android, or leave it out of the package.",
        ),
        _ => return None,
    };
    let finding = Finding::new("not-for-the-loader", severity, format!("{name} is {what}"));
    Some(finding.evidence("the loader's rules were not applied to it").fix(fix))
}

/// One finding for each damaged file, and one for each kind of file that is not read.
pub fn unexamined(files: &[Unexamined], expected: &Expectations) -> Vec<Finding> {
    let (mut findings, mut kinds) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for Unexamined { name, reason, unreadable, allowed } in files {
        match unreadable & !allowed {
            true => findings.push(super::unreadable(format!("cannot read {name}: {reason}"))),
            false => kinds.entry((reason, *allowed)).or_default().push(name),
        }
    }
    for ((reason, allowed), names) in kinds {
        let severity = if allowed { Severity::Info } else { error_if(!expected.before_packaging) };
        let (summary, rest) = match &names[..] {
            [name] => (format!("{name} was not examined: {reason}"), &[][..]),
            _ => {
                (format!("{} files were not examined. Of each: {reason}", names.len()), &names[..])
            }
        };
        findings.push(Finding::new("not-examined", severity, summary).facts(rest.to_vec()).fix(
            match allowed {
                true => "Check it by other means: --allow-unexamined has let it through.",
                false => {
                    "Audit the files that it was made from. To pass without it, name it in\n\
                     clforge audit --allow-unexamined PATTERN"
                }
            },
        ));
    }
    findings
}

pub fn nothing_examined() -> Finding {
    Finding::error("nothing-examined", "it holds no ELF, Mach-O or PE file to examine")
        .fix("Check that this is what you meant to audit, and that the native code was packed.")
}

/// A package that states an oldest system other than the one that it is meant for.
pub fn minimum_mismatch(stated: String, meant: String, fix: String) -> Finding {
    let summary = format!("it installs from {stated}, and is meant for {meant}");
    Finding::error("minimum-mismatch", summary).fix(fix)
}
