//! The libraries that programs open, and whether they all see the same.

use clforge_probe::report::{Loader, SeenDevice};

use super::{drivers, entries};
use crate::doctor::case::{Case, file_name, names, path};
use crate::doctor::packages::Package;
use crate::support::finding::{Finding, Severity};

pub fn findings(case: &Case) -> Vec<Finding> {
    if case.report.paste.is_some() {
        return Vec::new();
    }
    let loaders = case.report.loaders.iter();
    let mut findings: Vec<_> = loaders.filter_map(|loader| broken(case, loader)).collect();
    findings.extend(disagreement(case));
    // On a phone, programs open the vendor's library itself.
    if case.report.android.is_none() {
        findings.extend([no_loader(case), no_driver(case), name(case)].into_iter().flatten());
    }
    findings
}

fn no_loader(case: &Case) -> Option<Finding> {
    let loaders = &case.report.loaders;
    let fix = match &*case.report.system.os {
        "macos" => "OpenCL.framework is part of macOS: update or reinstall the system.".to_owned(),
        "windows" => "Install the GPU's driver, which brings OpenCL.dll.".to_owned(),
        _ => format!("Install one:\n{}", case.distribution.install(Package::Loader)),
    };
    let summary = format!("{} has no OpenCL loader", case.machine);
    let finding = Finding::error("no-loader", summary)
        .facts(loaders.is_empty().then_some("the dynamic linker finds no libOpenCL.so.1"))
        .facts(loaders.iter().filter_map(|loader| loader.session.load_error.as_ref()));
    loaders.iter().all(|loader| loader.session.load_error.is_some()).then(|| finding.fix(fix))
}

fn no_driver(case: &Case) -> Option<Finding> {
    let report = case.report;
    let has_platform = report.sessions().any(|(_, session)| !session.platforms.is_empty());
    if has_platform || !report.drivers.is_empty() {
        return None;
    }
    let vendors = report.vendors.as_ref()?;
    let state = if vendors.exists { "names no driver" } else { "does not exist" };
    let summary = format!("no OpenCL driver is registered on {}", case.machine);
    let finding = Finding::error("no-driver", summary)
        .evidence(format!("{} {state}", vendors.path))
        .evidence("so clGetPlatformIDs returns CL_PLATFORM_NOT_FOUND_KHR (-1001)");
    Some(finding.fix(match &vendors.variable {
        Some(variable) if !vendors.hidden.is_empty() => {
            format!("Use the system's own drivers:\nunset {}", path(variable))
        }
        _ => format!(
            "Install a driver where the program is to run. This one needs no GPU:\n{}",
            case.distribution.install(Package::Pocl)
        ),
    }))
}

/// A loader that fails for a reason which no driver accounts for.
fn broken(case: &Case, loader: &Loader) -> Option<Finding> {
    let report = case.report;
    if let Some(death) = &loader.session.death {
        let is_explained = !report.clashes.is_empty()
            || report.drivers.iter().any(|driver| driver.session.death.is_some());
        let remedy = match case.variable("OPENCL_LAYERS") {
            Some(_) => "Try without layers:\nunset OPENCL_LAYERS",
            None => "Reinstall it, and update the drivers behind it.",
        };
        return (!is_explained).then(|| drivers::died(&loader.path, death, remedy));
    }
    // A board's libmali.so may serve graphics alone.
    let is_opencl = file_name(&loader.path).starts_with("libOpenCL");
    let error = loader.session.load_error.as_ref().filter(|_| is_opencl)?;
    let another_loads = report.loaders.iter().any(|other| other.session.load_error.is_none());
    let is_first = report.loaders.first().is_some_and(|first| first.path == loader.path);
    let severity = if is_first { Severity::Error } else { Severity::Warning };
    let finding =
        Finding::new("loader-broken", severity, format!("{} cannot be used", loader.path))
            .evidence(error)
            .fix(format!("Reinstall it, or set it aside:\n{}", case.set_aside(&loader.path)));
    another_loads.then_some(finding)
}

/// The names under which the dynamic linker finds a loader.
fn name(case: &Case) -> Option<Finding> {
    let loaders = &case.report.loaders;
    let first = loaders.first().filter(|_| case.report.linux.is_some())?;
    let answers_to = |name| loaders.iter().any(|it| it.names.iter().any(|known| known == name));
    if !answers_to("libOpenCL.so.1") {
        let folder = first.path.strip_suffix(file_name(&first.path)).unwrap_or_default();
        let summary = "the dynamic linker finds no libOpenCL.so.1, which programs ask for";
        let finding = Finding::warning("loader-off-path", summary)
            .evidence(format!("there is {}", first.path));
        return Some(finding.fix(format!(
            "Install the system's loader:\n{}\nor have that one found:\nexport LD_LIBRARY_PATH={}",
            case.distribution.install(Package::Loader),
            path(folder)
        )));
    }
    let summary = "there is libOpenCL.so.1 but no libOpenCL.so";
    let fix = case.distribution.install(Package::Development);
    let finding = Finding::info("loader-versioned-only", summary)
        .fix(format!("Only if a program opens the short name, or -lOpenCL fails:\n{fix}"));
    (!answers_to("libOpenCL.so")).then_some(finding)
}

pub fn sees(loader: &Loader, seen: &SeenDevice) -> bool {
    loader.session.devices().any(|listed| listed.is_same(seen))
}

fn disagreement(case: &Case) -> Option<Finding> {
    let answered = |loader: &&Loader| loader.session.listed && loader.session.death.is_none();
    let loaders: Vec<_> = case.report.loaders.iter().filter(answered).collect();
    let is_partly_seen = |seen: &SeenDevice| {
        loaders.iter().any(|loader| sees(loader, seen))
            && loaders.iter().any(|loader| !sees(loader, seen))
    };
    let partly: Vec<_> = case.devices.iter().filter(|it| is_partly_seen(it.seen)).collect();
    let has_gpu = |loader: &Loader| loader.session.devices().any(|seen| seen.device.is_gpu());
    partly.first()?;
    // Most programs get the first. If that leaves them a GPU, or there is none, little is lost.
    let first = loaders[0];
    let is_grave = !has_gpu(first) && (case.has_gpu() || first.session.devices().next().is_none());
    let severity = if is_grave { Severity::Error } else { Severity::Warning };
    let summary = format!("only some loaders see {}", names(partly.iter().map(|it| it.seen)));
    let view = |loader: &&Loader| {
        let opened = match &loader.names[..] {
            [] => String::new(),
            names => format!(", opened as {},", names.join(" or ")),
        };
        format!("{}{opened} sees {}", loader.path, names(loader.session.devices()))
    };
    let finding =
        Finding::new("loaders-disagree", severity, summary).facts(loaders.iter().map(view));
    let mut drivers = partly.iter().filter_map(|it| it.driver);
    if let Some(driver) = drivers.find(|driver| entries::is_only_in_variable(driver)) {
        let library = &driver.library;
        let cause = format!("only OCL_ICD_FILENAMES names {library}, and ocl-icd ignores that");
        let fix = format!("Register it for every loader:\n{}", case.register_anew(library));
        return Some(finding.evidence(cause).fix(fix));
    }
    let own = |it: &&Loader| Some(format!("{} reads {}", it.path, it.own_vendors.as_ref()?));
    let fix = "Have every loader read one folder:\nexport OCL_ICD_VENDORS=/etc/OpenCL/vendors";
    Some(finding.facts(loaders.iter().filter_map(own)).fix(fix))
}
