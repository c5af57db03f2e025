//! A phone: what a shell program can open, what an app can, and Termux.

use clforge_probe::report::{Android, Driver, Termux};
use serde::Serialize;

use crate::app::VENDOR_LIST;
use crate::doctor::case::{Case, is_phones, names};
use crate::support::finding::Finding;

const USUAL_NAME: &str = "libOpenCL.so";
/// Android 7 began to hide the vendor's libraries from apps.
const FIRST_WITH_NAMESPACES: u32 = 24;

/// For a Linux distribution under proot.
pub const BUILD_FOR_BIONIC: &str = "Leave proot, and build with Termux's own compiler:\n\
    exit\npkg install clang opencl-headers ocl-icd opencl-vendor-driver\n\
    cc PROGRAM.c -lOpenCL\n\
    or cross-build, and start the program in Termux:\n\
    clforge build --target android --forwarder";

/// Whether OpenCL works on a phone. `None` is "not known".
#[derive(Serialize)]
pub struct Verdicts {
    /// Tested, except from inside Termux or proot.
    pub shell: Option<bool>,
    pub app: Option<bool>,
    pub app_basis: Basis,
    /// What an app's manifest needs inside `<application>`.
    pub manifest: Vec<String>,
}

/// How the verdict for apps is known.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Basis {
    /// From the phone's list of public libraries.
    Inferred,
    /// Observed in an app's linker namespace, under qemu.
    Emulated,
    Observed,
}

impl Verdicts {
    pub fn of(case: &Case) -> Option<Self> {
        let android = case.report.android.as_ref()?;
        let working = working(case);
        let is_old = android.api_level.is_some_and(|level| level < FIRST_WITH_NAMESPACES);
        let list = android.public_libraries.as_ref().filter(|_| !is_old);
        let all = working.iter().flat_map(|driver| &driver.names);
        let mut open: Vec<_> = all.filter(|name| list.is_none_or(|it| it.contains(name))).collect();
        open.dedup();
        let is_confined = android.termux.is_some() || android.guest.is_some();
        let shell = Some(!working.is_empty()).filter(|works| *works || !is_confined);
        let (app, app_basis) = match android.app.as_ref().filter(|app| app.error.is_none()) {
            Some(app) => {
                let worked = app.attempts.iter().filter(|it| super::app::works(it));
                open = worked.map(|it| &it.library).collect();
                (
                    Some(!open.is_empty()),
                    if app.emulated { Basis::Emulated } else { Basis::Observed },
                )
            }
            None if shell == Some(true) && list.is_none() && !is_old => (None, Basis::Inferred),
            None => (shell.map(|_| !open.is_empty()), Basis::Inferred),
        };
        let element = |name: &&String| {
            let name = quick_xml::escape::escape(name.as_str());
            format!(r#"<uses-native-library android:name="{name}" android:required="false" />"#)
        };
        Some(Self { shell, app, app_basis, manifest: open.iter().map(element).collect() })
    }
}

/// The phone's own libraries that gave a device which computes correctly.
fn working<'a>(case: &Case<'a>) -> Vec<&'a Driver> {
    let works = |driver: &&Driver| {
        driver.session.devices().any(|seen| case.usable().any(|usable| usable.is_same(seen)))
    };
    case.report.drivers.iter().filter(|driver| is_phones(driver)).filter(works).collect()
}

pub fn findings(case: &Case) -> Vec<Finding> {
    let Some((android, verdicts)) = case.report.android.as_ref().zip(Verdicts::of(case)) else {
        return Vec::new();
    };
    let mut findings = vec![no_driver(case, android), name(case), app(case, android, &verdicts)];
    if let Some(termux) = &android.termux {
        findings.extend([termux_loader(case, termux), termux_copy(termux)]);
    }
    findings.into_iter().flatten().collect()
}

fn no_driver(case: &Case, android: &Android) -> Option<Finding> {
    let phone = android.model.as_deref().unwrap_or("the phone");
    let (summary, fix) = match android.guest {
        Some(_) => (
            format!("proot shows no driver of {phone}, and glibc could not load one for bionic"),
            BUILD_FOR_BIONIC,
        ),
        None => (
            format!("{phone} has no OpenCL library"),
            "Only its maker can add one. Compute on the CPU, as the engine does by itself.",
        ),
    };
    let finding = Finding::new("android-no-driver", case.loss(), summary)
        .evidence("none of OpenCL's names is in /vendor, /odm or /system, in either width")
        .fix(fix);
    (!case.report.drivers.iter().any(is_phones)).then_some(finding)
}

fn name(case: &Case) -> Option<Finding> {
    let working = working(case);
    let is_usual =
        |it: &&Driver| !it.session.gated && it.names.iter().any(|name| name == USUAL_NAME);
    let driver = working.first().filter(|_| !working.iter().any(is_usual))?;
    let library = driver.path.as_ref().unwrap_or(&driver.library);
    let (id, summary, by_hand) = if driver.session.gated {
        let by_hand = "Call enableOpenCL(), then get each function from loadOpenCLPointer(name).";
        ("android-gated", format!("{library} exports no cl* function"), by_hand)
    } else {
        let summary = format!("OpenCL is in {library}, not in {USUAL_NAME}");
        ("android-driver-name", summary, "Open it at run time, by trying each known name.")
    };
    let finding = Finding::warning(id, summary)
        .evidence("a program that was linked with -lOpenCL cannot use it");
    Some(
        finding.fix(format!("{by_hand} This does it:\nclforge build --target android --forwarder")),
    )
}

fn app(case: &Case, android: &Android, verdicts: &Verdicts) -> Option<Finding> {
    verdicts.shell.filter(|works| *works)?;
    if verdicts.app == Some(false) {
        let found = working(case).into_iter().flat_map(|driver| driver.names.clone());
        let summary = "OpenCL works from the shell, and apps may not open it";
        let finding = Finding::warning("android-app-blocked", summary)
            .evidence(format!("{VENDOR_LIST} lacks {}", Vec::from_iter(found).join(" and ")));
        let finding = finding.fix("Only the phone's maker can list it. In an app, use the CPU.");
        return (verdicts.app_basis == Basis::Inferred).then_some(finding);
    }
    let summary = "an app that targets API 31 or later must declare the library";
    let unread = format!("{VENDOR_LIST} could not be read, so apps may be refused even then");
    let is_old = android.api_level.is_some_and(|level| level < 31);
    let finding = Finding::info("android-manifest", summary)
        .facts(is_old.then_some("this phone does not demand it, and Android 12 and later do"))
        .facts(verdicts.app.is_none().then_some(unread));
    Some(finding.fix(format!("Inside <application>:\n{}", verdicts.manifest.join("\n"))))
}

fn termux_loader(case: &Case, termux: &Termux) -> Option<Finding> {
    let loader = case.report.loaders.first();
    let is_served = match loader {
        Some(loader) => loader.session.devices().next().is_some(),
        None => case.has_device(),
    };
    let driver = case.report.drivers.iter().find(|driver| is_phones(driver));
    driver.filter(|_| !is_served)?;
    let lib = if case.report.system.process.bits == 64 { "lib64" } else { "lib" };
    let first = loader.map(|it| format!("they load {}, which sees no device", it.path));
    let finding = Finding::error("termux-no-driver", "Termux's programs get no device")
        .facts(first)
        .evidence(format!("the phone's own library gives {}", names(case.usable())));
    Some(finding.fix(format!(
        "Give the loader the phone's driver:\npkg install opencl-vendor-driver\n\
         or put the phone's folder first for the one command:\n\
         LD_LIBRARY_PATH=/vendor/{lib}:{} PROGRAM",
        crate::doctor::case::path(&format!("{}/lib", termux.prefix))
    )))
}

fn termux_copy(termux: &Termux) -> Option<Finding> {
    let summary = format!("{} is a copy of an older driver", termux.stale_copy.as_ref()?);
    let finding = Finding::warning("termux-stale-copy", summary)
        .evidence("its code differs from the phone's own library, as after a system update");
    Some(finding.fix("Copy it again:\npkg reinstall opencl-vendor-driver"))
}
