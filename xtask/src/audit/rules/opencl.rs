//! How a binary reaches OpenCL, and what it hands to the driver.

use clforge_devices::Version;
use clforge_opencl::Function;

use super::{Subject, error_if, list, platform};
use crate::audit::strings::DESKTOP_LOADER;
use crate::binary::{Binary, Kind, Libc};
use crate::support::finding::{Finding, Severity};

/// All that macOS has, and the most that every phone with a driver has.
const PORTABLE: Version = Version { major: 1, minor: 2 };

/// The OpenCL functions that must exist for `binary` to load.
pub fn opencl_imports(binary: &Binary) -> impl Iterator<Item = &'static Function> {
    let strong = binary.imports.iter().filter(|one| !one.weak && one.name.starts_with("cl"));
    strong.filter_map(|import| Function::find(&import.name))
}

pub fn linked(subject: &Subject) -> Option<Finding> {
    let driver = subject.dependencies.iter().find(|one| platform::is_opencl(one.name))?;
    let (severity, predicate, fix) = match subject.system {
        Some(Libc::Android) => (
            Severity::Warning,
            if subject.binary.kind == Kind::Executable {
                "dies before `main` on a phone with no OpenCL driver, or one under another name"
            } else {
                "does not load on a phone with no OpenCL driver, or one under another name"
            },
            "Open the driver at run time: `clforge build --forwarder` does that with no change to the source.",
        ),
        _ if driver.found.is_some() || subject.expected.is_for_host() => return None,
        Some(Libc::Windows) => (
            Severity::Info,
            "starts only where a GPU's driver has installed OpenCL.dll",
            "To have it start everywhere, build with --forwarder.",
        ),
        _ if driver.name == "libOpenCL.so" => (
            Severity::Warning,
            "needs a name that only OpenCL's development package installs",
            "Link against a loader whose SONAME is libOpenCL.so.1.",
        ),
        _ => (
            Severity::Info,
            "starts only where an OpenCL loader is installed",
            "Depend on a loader package, such as ocl-icd, or build with --forwarder.",
        ),
    };
    let finding = subject.finding("opencl-linked", severity, predicate);
    Some(finding.evidence(format!("it needs {}", driver.name)).fix(fix))
}

pub fn desktop_name(subject: &Subject) -> Option<Finding> {
    let opens = subject.strings.desktop_loader_only && !subject.binary.needs(DESKTOP_LOADER);
    (opens && subject.is_for(Libc::Android)).then(|| {
        let predicate = "looks for OpenCL under a name that phones do not have";
        subject
            .warning("opencl-desktop-name", predicate)
            .evidence(format!("it names {DESKTOP_LOADER}, and none of Android's drivers"))
            .fix(
                "Link -lOpenCL instead, and build with --forwarder.\n\
                 For the crates opencl3 and cl3, turn the feature `dynamic` off and `static` on.",
            )
    })
}

pub fn shipped(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    if subject.abi.is_none() || !platform::is_opencl(subject.file_name()) {
        return None;
    }
    let private: Vec<_> = subject.dependencies.iter().map(|one| one.name).collect();
    let opens_another = binary.imports.iter().any(|import| import.name.contains("dlopen"));
    let (certain, evidence) = if !private.is_empty() {
        (true, format!("it needs {}, as a copy of one phone's driver does", list(private)))
    } else if opens_another {
        (
            false,
            "it may be a loader, but the phone's library of the same name is hidden by it".into(),
        )
    } else {
        (true, "it opens no other library, so it is a link stub or one phone's driver".into())
    };
    let predicate = "is packed with the app, and takes the place of each phone's own driver";
    let finding = subject.finding("opencl-shipped", error_if(certain), predicate);
    Some(
        finding.evidence(evidence).fix(
            "Leave it out. In Gradle: packaging { jniLibs { excludes += \"**/libOpenCL.so\" } }",
        ),
    )
}

pub fn version(subject: &Subject) -> Option<Finding> {
    let stated = subject.expected.opencl;
    // An app may bring its own loader to a Mac.
    let has_own_loader = subject.dependencies.iter().any(|one| one.name.contains("OpenCL"));
    let on_apple = subject.is_for(Libc::Apple) && !has_own_loader;
    let minimum = match stated {
        Some(stated) if on_apple => stated.min(PORTABLE),
        Some(stated) => stated,
        // A Linux loader exports every version's functions, whatever its drivers have.
        None if on_apple || subject.is_for(Libc::Android) => PORTABLE,
        None => return None,
    };
    let mut newer: Vec<_> =
        opencl_imports(subject.binary).filter(|one| one.version > minimum).collect();
    newer.sort_by_key(|function| (std::cmp::Reverse(function.version), function.name));
    let needs = newer.first()?.version;
    let finding = if on_apple && needs > PORTABLE {
        let predicate = format!("needs OpenCL {needs}, and macOS stops at {PORTABLE}");
        subject.finding("opencl-not-on-macos", subject.import_severity(), predicate)
    } else {
        let severity = if stated.is_some() { subject.import_severity() } else { Severity::Warning };
        let predicate = format!("needs OpenCL {needs}, and fails on a driver for {minimum}");
        subject.finding("opencl-too-new", severity, predicate)
    };
    let imports = list(newer.iter().map(|one| format!("{} ({})", one.name, one.version)));
    Some(finding.evidence(format!("it imports {imports}")).fix(format!(
        "Build for OpenCL {minimum} (CL_TARGET_OPENCL_VERSION={}{}0, or the crate's version features),\n\
         or with --forwarder, which returns an error for a function that the driver lacks.",
        minimum.major, minimum.minor
    )))
}

pub fn vendor_assembly(subject: &Subject) -> Option<Finding> {
    let instruction = subject.strings.unguarded_ptx?;
    subject.is_for(Libc::Android).then(|| {
        subject
            .warning("unguarded-ptx", "holds a kernel with NVIDIA's assembly")
            .evidence(format!("it has `{instruction}` in an asm statement, and never names NVIDIA"))
            .evidence("a Mali compiler can end the process on such source instead of refusing it")
            .fix("Build that kernel only on a device whose vendor is NVIDIA.")
    })
}

pub fn decimal_comma(subject: &Subject) -> Option<Finding> {
    let Subject { binary, strings, .. } = subject;
    // A program stays in the C locale until it asks for another. A library has no say in that,
    // and bionic prints a point in every locale.
    let follows_locale = !subject.is_for(Libc::Android)
        && (binary.kind != Kind::Executable
            || binary.imports.iter().any(|one| one.name == "setlocale"));
    let evidence = match (&strings.comma_option, &strings.formatted_option) {
        (Some(option), _) => format!("it holds the build option {option}"),
        (None, Some(option)) if follows_locale => {
            format!("it formats the build option {option}, and printf follows the user's locale")
        }
        _ => return None,
    };
    let predicate = "can hand the kernel compiler a number with a decimal comma";
    let finding = subject.warning("decimal-comma", predicate);
    Some(finding.evidence(evidence).fix(
        "Pass the value as a kernel argument, or write its bits: -DSCALE=as_float(0x3f000000)",
    ))
}
