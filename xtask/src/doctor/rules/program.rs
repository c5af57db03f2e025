//! Why one program sees something else than the machine does.

use clforge_probe::report::{Loader, Program, Sandbox};

use super::drivers::kind;
use super::loaders::sees;
use crate::doctor::case::{Case, describe, file_name, names, path};
use crate::doctor::packages::Package;
use crate::support::finding::{Finding, Severity};
use crate::support::process::quote;

pub fn findings(case: &Case) -> Vec<Finding> {
    let Some(program) = &case.report.program else { return Vec::new() };
    let finding = match (&program.sandbox, &program.loader) {
        (Some(sandbox), _) => Some(sandboxed(program, sandbox)),
        (None, loader) => {
            foreign(case, program).or_else(|| unloadable(case, program)).or_else(|| match loader {
                Some(loader) => view(case, program, loader),
                None => (!program.opens.is_empty()).then(|| no_loader(case, program)),
            })
        }
    };
    let started = program.wrappers.iter().filter(|script| **script != program.path);
    let started = started.map(|script| format!("it is started by {script}"));
    finding.into_iter().chain(unread(case, program)).map(|it| it.facts(started.clone())).collect()
}

/// What stood between the probe and the library that the program would get.
fn unread(case: &Case, program: &Program) -> Option<Finding> {
    let name = program.wrappers.first().unwrap_or(&program.path);
    let inner = "Name the program or the library that calls OpenCL, with any variables that it gets:\n\
        clforge doctor -- env NAME=VALUE FILE";
    let (reason, fix) = if program.appimage {
        let unpack = format!("{} --appimage-extract", path(&program.path));
        let fix = format!(
            "Unpack it, and name what it starts:\n{unpack}\nclforge doctor -- squashfs-root/AppRun"
        );
        (Some("is an AppImage, whose programs and libraries are packed"), fix)
    } else if program.binary.is_none() {
        let is_windows = case.report.windows.is_some();
        (
            Some(if is_windows { "is no Windows program" } else { "is no ELF program" }),
            inner.to_owned(),
        )
    } else {
        let reason = "names no OpenCL library: a script, a plug-in or a packed file may open any";
        (program.opens.is_empty().then_some(reason), inner.to_owned())
    };
    let summary = format!("what {name} sees of OpenCL is not known");
    let finding = Finding::warning("program-unread", summary)
        .facts(reason.map(|reason| format!("{} {reason}", program.path)))
        .facts(program.unfollowed.iter().map(|step| format!("{step} was not followed")));
    (program.sandbox.is_none() && !finding.evidence.is_empty()).then(|| finding.fix(fix))
}

fn sandboxed(program: &Program, sandbox: &Sandbox) -> Finding {
    let (kind, fix) = match sandbox {
        Sandbox::Flatpak { app } => (
            "Flatpak",
            format!(
                "It has its runtime's drivers, not this machine's. Give it the GPU, and look:\n\
                 flatpak override --user --device=all {app}\n\
                 flatpak run --command=ls {app} /etc/OpenCL/vendors",
                app = quote(app)
            ),
        ),
        Sandbox::Snap { name } => (
            "Snap",
            format!(
                "It has its own drivers, not this machine's. Give it the GPU:\nsudo snap connect {}",
                quote(&format!("{}:opengl", name.split('.').next().unwrap_or_default()))
            ),
        ),
    };
    let summary = format!("{} runs the program in a {kind} sandbox", program.path);
    Finding::warning("program-sandboxed", summary).fix(fix)
}

/// A program of another kind than the probe, whose view the probe cannot take.
fn foreign(case: &Case, program: &Program) -> Option<Finding> {
    let (name, ours) = (&program.path, &case.report.system.process);
    let its = program.binary.as_ref()?;
    let differs = its.arch != ours.arch || its.libc.zip(ours.libc).is_some_and(|(a, b)| a != b);
    let summary =
        format!("{name} is for {}, and the drivers were tested for {}", kind(its), kind(ours));
    let finding = Finding::error("program-wrong-kind", summary).fix(
        "A process loads only drivers of its own kind: build it for this one, or install those.",
    );
    differs.then_some(finding)
}

fn unloadable(case: &Case, program: &Program) -> Option<Finding> {
    let (name, bits) = (&program.path, case.report.system.process.bits);
    if let Some(first) = program.missing.first() {
        let install = |name: &str| match name {
            "libOpenCL.so.1" => case.distribution.install(Package::Loader),
            "libOpenCL.so" => case.distribution.install(Package::Development),
            _ => case.distribution.install_library(name, bits),
        };
        let commands: Vec<_> = program.missing.iter().map(|need| install(&need.name)).collect();
        let summary = format!("{name} cannot start without {}", first.name);
        let finding = Finding::error("program-dependency", summary)
            .facts(program.missing.iter().map(|it| format!("{} needs {}", it.needed_by, it.name)));
        return Some(finding.fix(format!("Install what it needs:\n{}", commands.join("\n"))));
    }
    let loader = program.loader.as_ref().filter(|_| !program.missing_functions.is_empty())?;
    let summary = format!("{name} needs a newer OpenCL than {} has", loader.path);
    let finding = Finding::error("program-needs-newer", summary)
        .evidence(format!("it lacks {}", program.missing_functions.join(", ")));
    Some(finding.fix("Update the loader, or build the program with CL_TARGET_OPENCL_VERSION=120."))
}

fn no_loader(case: &Case, program: &Program) -> Finding {
    let is_short = program.opens == ["libOpenCL.so"];
    let package = if is_short { Package::Development } else { Package::Loader };
    let summary = format!("{} finds no OpenCL library", program.path);
    Finding::error("program-no-loader", summary)
        .facts(program.opens.iter().map(|name| format!("it asks for {name}")))
        .fix(format!("Install it:\n{}", case.distribution.install(package)))
}

fn view(case: &Case, program: &Program, loader: &Loader) -> Option<Finding> {
    let (name, session) = (&program.path, &loader.session);
    let seen = format!("through {} it sees {}", loader.path, names(session.devices()));
    let guessed = program.opens.is_empty().then_some("it names no OpenCL library; a plug-in may");
    let lost: Vec<_> = case.usable().filter(|device| !sees(loader, device)).collect();
    if lost.is_empty() {
        let summary = format!("{name} sees all that the machine does");
        let finding = Finding::info("program-sees-all", summary);
        let finding = finding.evidence(seen).fix("Check its own choice of device.");
        return unread(case, program).is_none().then_some(finding);
    }
    let usual = case.report.loaders.first().filter(|usual| usual.path != loader.path);
    let set = program.environment.iter().map(|(name, value)| format!("it sets {name}={value}"));
    let keeps_gpu = session.devices().any(|seen| seen.device.is_gpu());
    let is_grave = !keeps_gpu && (case.has_gpu() || session.devices().next().is_none());
    let severity = if is_grave { Severity::Error } else { Severity::Warning };
    let finding =
        Finding::new("program-sees-less", severity, format!("{name} does not see {}", names(lost)))
            .evidence(seen)
            .facts(guessed)
            .facts(usual.map(|usual| format!("other programs get {}", usual.path)))
            .facts(loader.own_vendors.iter().map(|folder| format!("its loader reads {folder}")))
            .facts(set)
            .facts(
                program.bundled.iter().map(|file| format!("it forces its own {file} on drivers")),
            )
            .facts(&session.load_error)
            .facts(session.death.iter().map(|death| format!("the process {}", describe(death))));
    Some(finding.fix(remedy(case, program, loader)))
}

fn remedy(case: &Case, program: &Program, loader: &Loader) -> String {
    let command = path(program.wrappers.first().unwrap_or(&program.path));
    let count = |loader: &&Loader| case.usable().filter(|device| sees(loader, device)).count();
    let best = case.report.loaders.iter().rev().max_by_key(count);
    let variables = program.environment.keys().filter(|name| *name != "LD_LIBRARY_PATH");
    let variables: Vec<_> = variables.map(String::as_str).collect();
    if !variables.is_empty() {
        format!("Start it without {}.", variables.join(" and "))
    } else if case.report.windows.is_some() {
        let rename = case.set_aside(&loader.path);
        format!("Its own OpenCL.dll comes before the system's. Rename it:\n{rename}")
    } else if loader.own_vendors.is_some() && case.variable("OCL_ICD_VENDORS").is_none() {
        format!("Give it the system's drivers:\nOCL_ICD_VENDORS=/etc/OpenCL/vendors {command}")
    } else if let Some(best) = best.filter(|best| best.path != loader.path) {
        format!("Give it the loader that sees them:\nLD_PRELOAD={} {command}", path(&best.path))
    } else if let Some(file) = program.bundled.first() {
        format!("Let it use the system's {}:\n{}", file_name(file), case.set_aside(file))
    } else {
        "Start it without its LD_LIBRARY_PATH, which leads drivers to other libraries.".to_owned()
    }
}
