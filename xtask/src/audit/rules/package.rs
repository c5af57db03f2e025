//! Rules on an Android package as a whole: the libraries that it declares, and its ABIs.

use std::collections::{BTreeMap, BTreeSet};

use clforge_targets::android::API_LEVELS;

use super::{Abi, archive, error_if, list, platform};
use crate::audit::Expectations;
use crate::audit::manifest::{Form, Manifest};
use crate::audit::source::{App, Entries};
use crate::audit::strings::driver_names;
use crate::binary::file_name;
use crate::support::finding::Finding;

/// From this target SDK, an app opens only the vendor libraries that it declares.
const DECLARATIONS_SINCE: u32 = 31;
/// What phones' makers offer to apps, besides OpenCL.
const VENDORS: [&str; 4] =
    ["libadsprpc.so", "libcdsprpc.so", "libsdsprpc.so", "libedgetpu_util.so"];
/// No phone offers these to apps, whatever a manifest declares.
const PRIVATE: &str = "libandroid_runtime.so libbase.so libbinder.so libc++.so libc++_shared.so \
    libcrypto.so libcutils.so libgui.so libhardware.so libhidlbase.so libomp.so libsqlite.so \
    libssl.so libui.so libutils.so";

/// Also adds to `expected` the API level and the libraries that the manifest states.
pub fn check(
    app: &App,
    manifest: &Manifest,
    entries: &Entries,
    expected: &mut Expectations,
) -> Vec<Finding> {
    let declared = manifest.native_libraries.iter().map(|one| one.name.as_str());
    let vendors: BTreeSet<_> = (declared.chain(VENDORS))
        .filter(|name| !platform::is_opencl(name) && !PRIVATE.split(' ').any(|it| it == *name))
        .filter(|name| entries.keys().all(|entry| file_name(entry) != *name))
        .collect();
    expected.system_libraries.extend(vendors.iter().map(|name| (*name).to_owned()));
    let own =
        [minimum(manifest, expected), required(manifest), ignored(manifest)].into_iter().flatten();
    own.filter(|_| !app.manifest.is_split)
        .chain(undeclared(manifest, entries))
        .chain(vendors.iter().filter_map(|name| vendor_library(name, manifest, entries)))
        .collect()
}

fn minimum(manifest: &Manifest, expected: &mut Expectations) -> Option<Finding> {
    let stated = manifest.min_sdk?.max(*API_LEVELS.start());
    let meant = *expected.api_level.get_or_insert(stated);
    // An app may well ask for more than a library of its does.
    if meant == stated || meant > stated && manifest.form == Form::Aar {
        return None;
    }
    expected.api_level = Some(meant.min(stated));
    let fix = format!("Set minSdk to {meant}, or leave --platform out.");
    Some(archive::minimum_mismatch(format!("API level {stated}"), meant.to_string(), fix))
}

/// A library of the phone's maker, which the package's own code may be linked to.
fn vendor_library(library: &str, manifest: &Manifest, entries: &Entries) -> Option<Finding> {
    let needs = entries.iter().filter(|(_, it)| it.binaries().iter().any(|it| it.0.needs(library)));
    let users = Some(list(needs.map(|(name, _)| name))).filter(|users| !users.is_empty())?;
    let finding = match manifest.native_libraries.iter().find(|one| one.name == library) {
        Some(declared) if declared.required => return None,
        None if manifest.targets(DECLARATIONS_SINCE) => {
            let summary = format!("the manifest does not declare {library}");
            Finding::error("native-library-undeclared", summary)
                .fix(format!("Add inside <application>:{}", element(library)))
        }
        _ => {
            let summary = format!("some of its code loads only on a phone that has {library}");
            Finding::info("vendor-library-linked", summary)
                .fix("Catch the failure to load, or declare the library as required.")
        }
    };
    Some(finding.evidence(format!("it is needed by {users}")))
}

fn element(name: &str) -> String {
    format!("\n<uses-native-library android:name=\"{name}\" android:required=\"false\" />")
}

fn undeclared(manifest: &Manifest, entries: &Entries) -> Option<Finding> {
    if !manifest.targets(DECLARATIONS_SINCE) {
        return None;
    }
    let (mut users, mut used) = (BTreeSet::new(), BTreeSet::new());
    for (name, entry) in entries.iter().filter(|(name, _)| !platform::is_opencl(name)) {
        for (binary, strings) in entry.binaries() {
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
    let applies = match manifest.target_sdk {
        Some(level) => format!("the app targets SDK {level}"),
        None => format!("an app that targets SDK {DECLARATIONS_SINCE} or later is affected"),
    };
    Some(
        Finding::new("native-library-undeclared", severity, summary)
            .evidence(format!("OpenCL is used by {}", list(users)))
            .evidence(format!("{applies}: from Android 12, undeclared vendor libraries are hidden"))
            .fix(format!(
                "Add inside <application>:{}",
                missing.iter().copied().map(element).collect::<String>()
            )),
    )
}

/// For an app without code, `LoadedApk` makes a class loader that is told of no native library.
fn ignored(manifest: &Manifest) -> Option<Finding> {
    let declares = !manifest.native_libraries.is_empty() && manifest.targets(DECLARATIONS_SINCE);
    (declares && !manifest.has_code && manifest.form != Form::Aar).then(|| {
        Finding::warning("native-library-ignored", "the libraries that it declares stay hidden")
            .evidence("Android ignores <uses-native-library> with android:hasCode=\"false\"")
            .fix("Remove that attribute, and add a classes.dex: one empty class will do.")
    })
}

fn required(manifest: &Manifest) -> Option<Finding> {
    let drivers =
        manifest.native_libraries.iter().filter(|one| driver_names().any(|it| it == one.name));
    let names: Vec<_> = drivers.filter(|one| one.required).map(|one| &one.name).collect();
    (!names.is_empty()).then(|| {
        let summary = format!("the app cannot be installed on a phone without {}", list(names));
        Finding::warning("native-library-required", summary)
            .evidence("<uses-native-library> is required unless it says otherwise")
            .fix("Add android:required=\"false\", and fall back when there is no driver.")
    })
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
                Finding::warning("abi-incomplete", summary)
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
                Finding::warning("no-64-bit-abi", format!("there is {abi} but no {wider}"))
                    .evidence("many recent phones run only 64-bit code")
                    .fix(format!("Build the libraries for {wider} too.")),
            );
        }
    }
    findings
}
