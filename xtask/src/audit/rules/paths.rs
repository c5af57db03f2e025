//! Paths of the machine that built a file, left where a loader will use them.

use super::{Subject, list, platform};
use crate::binary::{Format, file_name};
use crate::support::finding::Finding;

pub fn run_paths(subject: &Subject) -> Option<Finding> {
    let Subject { binary, expected, .. } = subject;
    let stray: Vec<_> = (binary.run_paths.iter())
        .filter(|path| platform::relative_to_file(path).is_none() && !platform::is_installed(path))
        .filter(|path| !expected.run_paths.contains(path) && !expected.stays_in_place())
        .map(|path| if path.is_empty() { "an empty entry (the current folder)" } else { path })
        .collect();
    let (table, own_folder) = match binary.format {
        Format::Elf if binary.legacy_rpath => ("RPATH", "$ORIGIN"),
        Format::Elf => ("RUNPATH", "$ORIGIN"),
        Format::MachO => ("LC_RPATH", "@loader_path"),
        Format::Pe => return None,
    };
    (!stray.is_empty()).then(|| {
        subject
            .warning("build-path", "searches folders of the machine that built it")
            .evidence(format!("its {table} has {}", list(stray)))
            .evidence("whoever can create such a folder on a user's machine chooses what it loads")
            .fix(format!("Remove the entry, or make it relative to {own_folder}."))
    })
}

pub fn install_name(subject: &Subject) -> Option<Finding> {
    let name = subject.binary.name.as_deref().filter(|_| !subject.expected.is_for_host())?;
    // Wheels give their libraries this name on purpose, and load them by a relative path.
    if name.starts_with("/DLC/") {
        return None;
    }
    let file = file_name(name);
    let (what, fix) = match subject.binary.format {
        Format::Elf => ("SONAME", format!("Link with -Wl,-soname,{file}")),
        Format::Pe => return None,
        Format::MachO => ("install name", format!("Link with -Wl,-install_name,@rpath/{file}")),
    };
    (name.contains('/') && !name.starts_with('@') && !platform::is_installed(name)).then(|| {
        subject
            .error("build-path", "is named by a path of the machine that built it")
            .evidence(format!(
                "its {what} is {name}, and every program linked to it will look there"
            ))
            .fix(fix)
    })
}
