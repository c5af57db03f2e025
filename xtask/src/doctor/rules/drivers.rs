//! What each driver did alone, up to listing its devices, and what drivers did together.

use clforge_probe::report::{Binary, Clash, Death, Driver, End, Flaw, Libc, Stage};

use super::{gpus, idle, windows};
use crate::doctor::case::{Case, describe, file_name, is_phones, label, path, returned};
use crate::support::finding::{Finding, Severity};

pub fn findings(case: &Case) -> Vec<Finding> {
    let report = case.report;
    let phone_works =
        report.drivers.iter().any(|it| is_phones(it) && it.session.devices().next().is_some());
    // A phone has several libraries under OpenCL's names, and only one need have OpenCL in it.
    let is_spare =
        |driver: &Driver| is_phones(driver) && phone_works && driver.session.death.is_none();
    let alone = report
        .drivers
        .iter()
        .filter(|driver| !is_spare(driver) && !windows::is_left_over(driver) && !is_off(driver));
    let alone = alone.filter_map(|driver| trouble(case, driver).or_else(|| silent(case, driver)));
    alone.chain(report.clashes.iter().map(|found| clash(case, found))).collect()
}

fn is_off(driver: &Driver) -> bool {
    !driver.entries.is_empty() && driver.entries.iter().all(|it| it.flaws == [Flaw::Disabled])
}

/// The first thing that kept `driver` from loading or from answering.
pub fn trouble(case: &Case, driver: &Driver) -> Option<Finding> {
    let session = &driver.session;
    if let Some(death) = &session.death {
        return Some(died(&label(driver), death, &remedy(case, driver)));
    }
    if session.devices().next().is_some() {
        return None;
    }
    let finding = match &session.load_error {
        Some(_) if driver.path.is_none() => removed(case, driver),
        Some(_) => {
            foreign(case, driver).or_else(|| dependency(case, driver)).unwrap_or_else(|| {
                let summary = format!("{} cannot be loaded", label(driver));
                Finding::new("driver-unloadable", case.loss(), summary).fix(repair(driver))
            })
        }
        None => dependency(case, driver)?,
    };
    Some(finding.facts(&session.load_error).facts([&session.output]))
}

/// The finding for a process that `culprit` ended.
pub fn died(culprit: &str, death: &Death, remedy: &str) -> Finding {
    let summary = format!("{culprit} {}", describe(death));
    let finding = match (death.stage, death.end) {
        (Stage::Start, _) => {
            let summary = format!("the probe {}", describe(death));
            Finding::error("probe-failed", summary).fix(
                "Check LD_PRELOAD. On a slow machine, allow more time:\nclforge doctor --timeout 120",
            )
        }
        (Stage::Release | Stage::Exit, _) => Finding::warning("cleanup-crash", summary)
            .fix("Update the driver. Until then, expect programs to end badly after correct work."),
        (_, End::Timeout(_)) => Finding::error("driver-hang", summary).fix(remedy),
        _ => Finding::error("driver-crash", summary).fix(remedy),
    };
    finding.facts([&death.output])
}

fn repair(driver: &Driver) -> &'static str {
    match is_phones(driver) {
        true => "It is part of the phone's system: install any update, or compute on the CPU.",
        false => "Update or reinstall it.",
    }
}

fn remedy(case: &Case, driver: &Driver) -> String {
    let repair = repair(driver);
    match case.is_spare(driver) {
        true => format!("{repair} The other drivers work without it:{}", case.disable(driver)),
        false => repair.to_owned(),
    }
}

fn removed(case: &Case, driver: &Driver) -> Finding {
    let entry = driver.entries.iter().find(|entry| entry.is_file());
    let fix = match (driver.elsewhere.last(), entry) {
        (Some(found), Some(entry)) => {
            format!("Name the one that exists:\n{}", case.register(found, &entry.source))
        }
        _ => remedy(case, driver),
    };
    let summary = format!("{} does not exist", label(driver));
    let elsewhere = driver.elsewhere.iter().map(|file| format!("there is {file}"));
    Finding::new("driver-removed", case.loss(), summary).facts(elsewhere).fix(fix)
}

pub fn kind(binary: &Binary) -> String {
    let libc = match binary.libc {
        Some(Libc::Glibc) => " with glibc",
        Some(Libc::Musl) => " with musl",
        Some(Libc::Bionic) => " with Android's bionic",
        None => "",
    };
    format!("{}-bit {}{libc}", binary.bits, binary.arch)
}

/// A library that only another kind of process can load.
fn foreign(case: &Case, driver: &Driver) -> Option<Finding> {
    let (its, ours) = (driver.binary.as_ref()?, &case.report.system.process);
    let summary = format!("{} is for {}, not {}", label(driver), kind(its), kind(ours));
    if (&its.arch, its.bits) != (&ours.arch, ours.bits) {
        let (severity, fix) = if is_phones(driver) {
            (case.loss(), format!("Build for the phone's {}-bit ABI.", its.bits))
        } else if its.bits < ours.bits && case.has_device() {
            (Severity::Info, "Nothing: it serves 32-bit programs.".to_owned())
        } else {
            (case.loss(), format!("Install its build for {}.", ours.arch))
        };
        return Some(Finding::new("driver-wrong-arch", severity, summary).fix(fix));
    }
    its.libc.zip(ours.libc).filter(|(its, ours)| its != ours)?;
    let guest = case.report.android.as_ref().and_then(|android| android.guest.as_ref());
    let compilers = guest.iter().flat_map(|guest| &guest.compilers).enumerate();
    let compilers = compilers.map(|(index, (cc, libc))| {
        let place = if index == 0 { "`cc` is" } else { "later on PATH is" };
        format!("{place} {cc}, which builds for {}", kind(&Binary { libc: *libc, ..ours.clone() }))
    });
    let fix = if guest.is_some() {
        super::android::BUILD_FOR_BIONIC.to_owned()
    } else {
        remedy(case, driver)
    };
    let mix =
        guest.map(|_| "this distribution runs under proot: no program of its own can load it");
    let finding = Finding::new("driver-wrong-libc", case.loss(), summary);
    Some(finding.facts(mix).facts(compilers).fix(fix))
}

fn dependency(case: &Case, driver: &Driver) -> Option<Finding> {
    let missing = &driver.missing;
    // The probe only models the dynamic linker, so the real one must agree. ROCm opens its
    // compiler later, and there the model is all that there is.
    let is_confirmed = match &driver.session.load_error {
        Some(message) => missing.iter().any(|need| message.contains(&need.name)),
        None => !driver.parts.is_empty(),
    };
    let first = missing.first().filter(|_| is_confirmed)?;
    let summary = format!("{} lacks {}", label(driver), first.name);
    let bits = case.report.system.process.bits;
    let fix = if is_phones(driver) {
        let file = driver.path.as_deref().unwrap_or_default();
        let folder = file.strip_suffix(file_name(file)).unwrap_or_default();
        format!(
            "Put its folder first for the one command:\nLD_LIBRARY_PATH={} PROGRAM",
            path(folder)
        )
    } else {
        let commands = missing.iter().map(|it| case.distribution.install_library(&it.name, bits));
        format!("Install what it needs:\n{}", Vec::from_iter(commands).join("\n"))
    };
    let needs = missing.iter().map(|it| format!("{} needs {}", it.needed_by, it.name));
    Some(Finding::new("driver-dependency", case.loss(), summary).facts(needs).fix(fix))
}

fn silent(case: &Case, driver: &Driver) -> Option<Finding> {
    let session = &driver.session;
    let is_in_use = is_phones(driver) || !driver.entries.is_empty();
    let is_silent = is_in_use && session.listed && session.platforms.is_empty();
    let vendor = gpus::vendor(driver);
    if !is_silent || gpus::explains(case, vendor) {
        return None;
    }
    let summary = format!("{} loads, and offers no platform", label(driver));
    let finding = Finding::new("driver-no-platform", case.idleness(), summary)
        .facts(returned("clGetPlatformIDs", session.error))
        .facts([&session.output]);
    Some(idle::explain(case, vendor, finding))
}

fn clash(case: &Case, clash: &Clash) -> Finding {
    let drivers = case.report.drivers.iter();
    let drivers: Vec<_> = drivers.filter(|it| clash.libraries.contains(&it.library)).collect();
    let has_gpu = |driver: &&&Driver| driver.session.devices().any(|seen| seen.device.is_gpu());
    let least = drivers.iter().rev().min_by_key(has_gpu);
    let summary = format!("{} each work alone, and not together", clash.libraries.join(" and "));
    Finding::error("drivers-clash", summary)
        .facts(drivers.iter().map(|driver| label(driver)))
        .evidence(format!("a process with all of them {}", describe(&clash.death)))
        .facts([&clash.death.output])
        .fix(format!("Take one out of use:{}", least.map_or(String::new(), |it| case.disable(it))))
}
