//! Rules on an Android package as a whole: its manifest, its layout and its ABIs.

use std::collections::{BTreeMap, BTreeSet};

use clforge_targets::android::PAGE_SIZE;

use super::{Abi, error_if, list, platform};
use crate::audit::manifest::Manifest;
use crate::audit::source::Entry;
use crate::audit::strings::driver_names;
use crate::finding::{Finding, Severity};

/// From this target SDK, an app opens only the vendor libraries that it declares.
const DECLARATIONS_SINCE: u32 = 31;

type Entries = BTreeMap<String, Entry>;

pub fn check(manifest: &Manifest, entries: &Entries) -> Vec<Finding> {
    let declarations = [undeclared(manifest, entries), required(manifest)];
    declarations.into_iter().flatten().chain(placement(manifest, entries)).collect()
}

fn undeclared(manifest: &Manifest, entries: &Entries) -> Option<Finding> {
    // A library's own target SDK does not count: the app's does.
    let target_sdk = manifest.target_sdk.or(manifest.min_sdk).filter(|_| manifest.compiled);
    if target_sdk.is_some_and(|level| level < DECLARATIONS_SINCE) {
        return None;
    }
    let (mut users, mut used) = (BTreeSet::new(), BTreeSet::new());
    for (name, entry) in entries.iter().filter(|(name, _)| !platform::is_opencl(name)) {
        for (binary, strings) in entry.code.iter().flatten() {
            for driver in driver_names() {
                if binary.needs(driver) || strings.driver_names.contains(&driver) {
                    users.insert(name);
                    used.insert(driver);
                }
            }
        }
    }
    let is_declared = |name: &&str| manifest.native_libraries.iter().any(|one| one.name == *name);
    let missing: Vec<_> =
        driver_names().filter(|name| used.contains(name) && !is_declared(name)).collect();
    // Without the first name, most phones are lost. Without another, only some are.
    let usual = driver_names().find(|name| used.contains(name));
    let severity = error_if(Some(*missing.first()?) == usual);
    let summary = format!("the manifest does not declare {}", list(&missing));
    let applies = match target_sdk {
        Some(level) => format!("the app targets SDK {level}"),
        None => format!("an app that targets SDK {DECLARATIONS_SINCE} or later is affected"),
    };
    let element = |name| {
        format!("\n<uses-native-library android:name=\"{name}\" android:required=\"false\" />")
    };
    Some(
        Finding::new("native-library-undeclared", severity, summary)
            .evidence(format!("OpenCL is used by {}", list(users)))
            .evidence(format!("{applies}: from Android 12, undeclared vendor libraries are hidden"))
            .fix(format!(
                "Add inside <application>:{}",
                missing.iter().map(element).collect::<String>()
            )),
    )
}

fn required(manifest: &Manifest) -> Option<Finding> {
    let drivers =
        manifest.native_libraries.iter().filter(|one| driver_names().any(|it| it == one.name));
    let names: Vec<_> = drivers.filter(|one| one.required).map(|one| &one.name).collect();
    (!names.is_empty()).then(|| {
        let summary = format!("the app cannot be installed on a phone without {}", list(names));
        Finding::new("native-library-required", Severity::Warning, summary)
            .evidence("<uses-native-library> is required unless it says otherwise")
            .fix("Add android:required=\"false\", and fall back when there is no driver.")
    })
}

/// Libraries that are mapped straight from the APK must lie in it as they would in memory.
fn placement(manifest: &Manifest, entries: &Entries) -> Vec<Finding> {
    let mapped = entries.iter().filter(|(name, _)| {
        manifest.compiled && manifest.maps_libraries && name.starts_with("lib/")
    });
    let misplaced = mapped.filter_map(|(name, entry)| {
        let is_64_bit = entry.code.as_ref().ok()?.first()?.0.is_64_bit;
        let page = if is_64_bit { PAGE_SIZE } else { 4096 };
        let evidence = match entry.stored_at {
            None => "it is compressed".to_owned(),
            Some(offset) if offset % page == 0 => return None,
            Some(offset) => format!("it starts at byte {offset}, which is no multiple of {page}"),
        };
        let summary = format!("{name} cannot be mapped from the APK");
        let finding = Finding::new("apk-alignment", Severity::Error, summary).evidence(evidence);
        Some(finding.evidence("the manifest has extractNativeLibs=\"false\"").fix(
            "Store libraries uncompressed and run `zipalign -P 16 4`, as the Android Gradle plugin\n\
             does from 8.5.1.",
        ))
    });
    misplaced.collect()
}

/// `libraries` has the file names in each ABI's folder, by the folder above it and the ABI.
pub fn check_abis(
    libraries: &BTreeMap<(&str, &str), BTreeSet<&str>>,
    is_package: bool,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (&(parent, abi), own) in libraries {
        let siblings = libraries.iter().filter(|((other, _), _)| *other == parent);
        let missing: BTreeSet<_> = siblings.flat_map(|(_, names)| names.difference(own)).collect();
        if !missing.is_empty() {
            let summary = format!("{abi} lacks {}, which another ABI has", list(missing));
            findings.push(
                Finding::new("abi-incomplete", Severity::Warning, summary)
                    .evidence(
                        "a phone installs the libraries of one ABI, and takes none from the others",
                    )
                    .fix(format!(
                        "Build them for {abi} too, or leave that ABI out with abiFilters."
                    )),
            );
        }
        let wider = Abi::named(abi).and_then(|abi| abi.wider).filter(|_| is_package);
        if let Some(wider) = wider.filter(|wider| !libraries.contains_key(&(parent, *wider))) {
            findings.push(
                Finding::new(
                    "no-64-bit-abi",
                    Severity::Warning,
                    format!("there is {abi} but no {wider}"),
                )
                .evidence("many recent phones run only 64-bit code")
                .fix(format!("Build the libraries for {wider} too.")),
            );
        }
    }
    findings
}
