//! The `.icd` files and the variables that tell a loader about drivers.

use clforge_probe::report::{Driver, Entry, Flaw, LoaderKind, Vendors};

use crate::doctor::case::{Case, is_phones, names, path};
use crate::support::finding::{Finding, Severity};

const FILENAMES: &str = "OCL_ICD_FILENAMES";

pub fn findings(case: &Case) -> Vec<Finding> {
    let Some(vendors) = &case.report.vendors else { return Vec::new() };
    let mut findings = Vec::from_iter(variable(case, vendors));
    findings.extend(vendors.blank.iter().filter_map(|entry| malformed(case, entry, None)));
    for driver in &case.report.drivers {
        let library = Some(&*driver.library);
        findings.extend(driver.entries.iter().filter_map(|entry| malformed(case, entry, library)));
        findings.extend(duplicate(case, driver));
        findings.extend(unregistered(case, driver));
    }
    findings
}

/// Whether only `OCL_ICD_FILENAMES` names it.
pub fn is_only_in_variable(driver: &Driver) -> bool {
    !driver.entries.is_empty() && driver.entries.iter().all(|entry| entry.source == FILENAMES)
}

fn has_khronos(case: &Case) -> bool {
    case.report.loaders.iter().any(|loader| loader.kind == LoaderKind::Khronos)
}

fn malformed(case: &Case, entry: &Entry, library: Option<&str>) -> Option<Finding> {
    let file = &entry.source;
    let words = |flaw: &Flaw| match flaw {
        Flaw::Empty => "it is empty",
        Flaw::Unreadable => "it cannot be read: a broken link, a folder, or not permitted",
        Flaw::NotText => "it is not a line of text",
        Flaw::CarriageReturn => {
            "its line ends in CRLF, and loaders take the CR as part of the name"
        }
        Flaw::ByteOrderMark => "it starts with a byte order mark, which becomes part of the name",
        Flaw::Whitespace => "its first line holds spaces or other text beside the library's name",
        Flaw::ExtraLines => "it has more than one line, which Khronos's loader does not accept",
        Flaw::Disabled => "it is switched off",
        Flaw::Extension => "its name does not end in .icd in lower case",
    };
    let (severity, effect) = match entry.flaws[..] {
        [] => return None,
        [Flaw::ExtraLines] if !has_khronos(case) => (Severity::Info, "some loaders skip it"),
        _ => (case.loss(), "loaders skip it"),
    };
    let fix = match library {
        Some(library) if entry.flaws.contains(&Flaw::Extension) => {
            let stem = file.rsplit_once('.').map_or(&**file, |(stem, _)| stem);
            let register = case.register(library, &format!("{stem}.icd"));
            format!("Replace it:\n{}\n{register}", case.set_aside(file))
        }
        Some(library) => format!("Write it again:\n{}", case.register(library, file)),
        None if entry.flaws.contains(&Flaw::Unreadable) => format!(
            "Let everybody read it, or else set it aside:\n{}chmod a+r {} || {}",
            case.sudo(),
            path(file),
            case.set_aside(file)
        ),
        None => format!("Reinstall its driver, or set it aside:\n{}", case.set_aside(file)),
    };
    let finding = Finding::new("icd-malformed", severity, format!("{file} is malformed: {effect}"));
    Some(finding.facts(entry.flaws.iter().map(words)).fix(fix))
}

fn duplicate(case: &Case, driver: &Driver) -> Option<Finding> {
    let is_read = |entry: &&Entry| {
        entry.is_file() && entry.flaws.iter().all(|flaw| *flaw == Flaw::ExtraLines)
    };
    let files: Vec<_> = driver.entries.iter().filter(is_read).map(|entry| &entry.source).collect();
    let extra = files.get(1..).filter(|extra| !extra.is_empty() && driver.path.is_some())?;
    let commands: Vec<_> = extra.iter().map(|file| case.set_aside(file)).collect();
    let summary = format!("{} is registered {} times", driver.library, files.len());
    let finding = Finding::warning("icd-duplicate", summary)
        .facts(files)
        .evidence("ocl-icd lists its devices once for each file, and Khronos's loader once in all");
    Some(finding.fix(format!("Keep one file:\n{}", commands.join("\n"))))
}

fn unregistered(case: &Case, driver: &Driver) -> Option<Finding> {
    let library = &driver.library;
    let is_read = case.report.loaders.iter().any(|loader| loader.reads_filenames);
    let (id, summary) = if driver.entries.is_empty() && !is_phones(driver) {
        ("icd-missing", format!("{library} is installed, and no .icd file names it"))
    } else if is_only_in_variable(driver) && !is_read {
        ("icd-variable", format!("only {FILENAMES} names {library}, and no loader here reads that"))
    } else {
        return None;
    };
    let session = &driver.session;
    let severity = match session.devices().next() {
        Some(_) if session.devices().any(|seen| seen.device.is_gpu()) && !case.has_gpu() => {
            Severity::Error
        }
        Some(_) => case.loss(),
        None => Severity::Info,
    };
    let finding = Finding::new(id, severity, summary)
        .evidence(format!("once it is registered, it gives {}", names(session.devices())));
    Some(finding.fix(format!("Register it:\n{}", case.register_anew(library))))
}

fn variable(case: &Case, vendors: &Vendors) -> Option<Finding> {
    let loaders = &case.report.loaders;
    let is_khronos = loaders.first().is_some_and(|loader| loader.kind == LoaderKind::Khronos);
    let is_empty = case.variable("OCL_ICD_VENDORS") == Some("");
    let name = vendors.variable.as_deref().or(is_empty.then_some("OCL_ICD_VENDORS"))?;
    let sources = || case.report.drivers.iter().flat_map(|driver| &driver.entries);
    let is_one_file = sources().any(|entry| entry.source == name || entry.source == vendors.path);
    let hidden: Vec<_> = vendors.hidden.iter().filter(|file| **file != vendors.path).collect();
    let (severity, trouble) = if !vendors.exists && vendors.path.contains(':') {
        (case.loss(), "is a list, and loaders take one folder")
    } else if !vendors.exists && vendors.variable.is_some() {
        (case.loss(), "names nothing that exists")
    } else if is_khronos && is_empty {
        (case.loss(), "is empty, so Khronos's loader reads no folder")
    } else if is_khronos && name == "OPENCL_VENDOR_PATH" {
        (case.loss(), "is ignored by Khronos's loader, which reads OCL_ICD_VENDORS")
    } else if is_khronos && is_one_file && case.variable(FILENAMES).is_none() {
        (case.loss(), "names a file, and Khronos's loader takes only a folder")
    } else if !hidden.is_empty() {
        (Severity::Info, "hides the system's own drivers")
    } else {
        return None;
    };
    let finding = Finding::new("icd-variable", severity, format!("{name} {trouble}"))
        .evidence(format!("{name}={}", case.variable(name).unwrap_or_default()))
        .facts(hidden.iter().map(|file| format!("it hides {file}")));
    Some(finding.fix(format!("To use the system's drivers:\nunset {}", path(name))))
}
