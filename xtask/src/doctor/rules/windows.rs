//! Windows: display adapters with no OpenCL, the registry's entries, and Microsoft's own platform.

use clforge_devices::Vendor;
use clforge_probe::report::{Adapter, Driver, Flaw, SeenPlatform, VENDORS_KEY, Windows};

use crate::doctor::case::{Case, label, names, switch};
use crate::support::finding::{Finding, Severity};

/// OpenCL over Direct3D 12, which comes with an app from Microsoft's store.
const LAYER: &str = "OpenCLOn12";
const REMOVE_LAYER: &str = "Get-AppxPackage Microsoft.D3DMappingLayers | Remove-AppxPackage";
const MAKERS: [(&str, &str, Vendor); 3] = [
    ("ven_1002", "AMD", Vendor::Amd),
    ("ven_10de", "NVIDIA", Vendor::Nvidia),
    ("ven_8086", "Intel", Vendor::Intel),
];

pub fn findings(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(windows) = &case.report.windows {
        findings.extend(windows.wine.then(wine));
        // Wine names the host's GPU, and has no driver of its maker.
        let adapters = windows.adapters.iter().filter(|_| !windows.wine);
        findings.extend(adapters.filter_map(|it| adapter(case, it)));
        findings.extend(case.report.drivers.iter().filter_map(|it| unloaded(case, it)));
        findings.extend(no_driver(case, windows));
    }
    findings.extend(layer(case));
    findings
}

/// Whether only a device's key names a file that is gone. Windows keeps the keys of removed devices.
pub fn is_left_over(driver: &Driver) -> bool {
    let is_devices = |source: &str| source.starts_with(r"HKLM\SYSTEM");
    driver.path.is_none()
        && !driver.entries.is_empty()
        && driver.entries.iter().all(|it| is_devices(&it.source))
}

fn wine() -> Finding {
    Finding::info(
        "wine",
        "this is wine, whose OpenCL.dll offers the drivers of the machine beneath",
    )
    .evidence("it takes none from the registry")
    .fix("To examine those drivers, run `clforge doctor` outside wine.")
}

fn is_layer(seen: &SeenPlatform) -> bool {
    seen.platform.name.starts_with(LAYER)
}

/// Whether a maker's own driver gives a GPU that works.
fn has_gpu_of(case: &Case, is_it: impl Fn(Vendor) -> bool) -> bool {
    let mut devices = case.usable().map(|seen| &seen.device);
    devices.any(|it| it.is_gpu() && !it.platform.name.starts_with(LAYER) && is_it(it.vendor()))
}

fn adapter(case: &Case, adapter: &Adapter) -> Option<Finding> {
    let (name, id) = (&adapter.name, adapter.hardware_id.as_deref()?.to_lowercase());
    let severity = if has_gpu_of(case, |_| true) { Severity::Info } else { case.loss() };
    // Microsoft's basic driver takes any card by its class.
    if id.starts_with(r"pci\cc_03") {
        let summary = format!("a GPU runs on {name}, which has no OpenCL");
        let finding = Finding::new("adapter-without-opencl", severity, summary)
            .fix("Install the GPU's driver from its maker. A virtual machine may have no GPU.");
        return (severity != Severity::Info).then_some(finding);
    }
    let (_, maker, vendor) = MAKERS.into_iter().find(|it| id.contains(it.0))?;
    let names_it = |driver: &&Driver| driver.entries.iter().any(|it| it.source == adapter.key);
    let own = case.report.drivers.iter().find(names_it);
    // The rules on drivers speak of one that is there.
    if has_gpu_of(case, |it| it == vendor) || own.is_some_and(|it| !is_left_over(it)) {
        return None;
    }
    let cause = match own {
        Some(driver) => format!("{} does not exist", label(driver)),
        None => format!("{} has no OpenCLDriverName", adapter.key),
    };
    let summary = format!("no driver of {maker} offers {name}");
    let finding = Finding::new("adapter-without-opencl", severity, summary)
        .facts(adapter.driver_version.iter().map(|it| format!("its display driver is {it}")))
        .evidence(cause);
    Some(finding.fix(format!(
        "If that GPU is still fitted, install its driver from {maker}'s own site, and restart.\n\
         One from Windows Update or the computer's maker may lack OpenCL."
    )))
}

/// A driver that works alone, and that the loader leaves out.
fn unloaded(case: &Case, driver: &Driver) -> Option<Finding> {
    let own =
        case.devices.iter().filter(|it| it.driver.is_some_and(|it| it.library == driver.library));
    let lost = Vec::from_iter(own.filter(|it| !it.is_reachable).map(|it| it.seen));
    let loader = case.report.loaders.first().filter(|it| it.session.listed && !lost.is_empty())?;
    let is_off = driver.entries.iter().all(|it| it.flaws.contains(&Flaw::Disabled));
    let (id, summary, fix) = if is_off {
        let fix = format!("Switch it on:\n{}", switch(driver, true));
        ("icd-disabled", format!("the registry has {} switched off", driver.library), fix)
    } else {
        let summary = format!("{} does not load {}", loader.path, label(driver));
        let fix = "Restart, or else reinstall the GPU's driver, which brings a newer OpenCL.dll.\n\
            A program that runs as an administrator ignores OCL_ICD_FILENAMES.";
        ("icd-ignored", summary, fix.to_owned())
    };
    let finding = Finding::new(id, case.idleness(), summary);
    Some(finding.evidence(format!("alone, it gives {}", names(lost))).fix(fix))
}

fn no_driver(case: &Case, windows: &Windows) -> Option<Finding> {
    let report = case.report;
    let has_platform = report.sessions().any(|(_, session)| !session.platforms.is_empty());
    (!has_platform && !windows.wine && report.drivers.iter().all(is_left_over)).then(|| {
        Finding::error("no-driver", format!("no OpenCL driver is registered on {}", case.machine))
            .evidence(format!("neither a display adapter nor {VENDORS_KEY} names one that exists"))
            .fix("Install the GPU's driver from its maker. Intel's CPU runtime for OpenCL needs no GPU.")
    })
}

fn layer(case: &Case) -> Option<Finding> {
    let platforms = &case.report.loaders.first()?.session.platforms;
    let mut offering = platforms.iter().filter(|seen| !seen.devices.is_empty());
    let layer = offering.clone().find(|seen| is_layer(seen))?;
    let remove = format!("Unless a program needs it, remove it in PowerShell:\n{REMOVE_LAYER}");
    let (severity, summary, fix) = if !has_gpu_of(case, |_| true) {
        let fix = "Install the GPU's driver from its maker, with its own OpenCL.".to_owned();
        (Severity::Warning, format!("Microsoft's {LAYER} stands in for the GPU's own driver"), fix)
    } else if offering.next().is_some_and(is_layer) {
        let summary = format!("a program that takes the first platform gets Microsoft's {LAYER}");
        (
            Severity::Warning,
            summary,
            format!("Choose the maker's platform in the program. {remove}"),
        )
    } else {
        (Severity::Info, format!("Microsoft's {LAYER} lists the GPUs a second time"), remove)
    };
    let finding = Finding::new("opencl-on-12", severity, summary)
        .evidence(format!("it offers {}", names(&layer.devices)))
        .evidence("it translates OpenCL to Direct3D 12, and its Basic Render Driver is the CPU");
    Some(finding.fix(fix))
}
