//! Judging the binaries that lie together in a package or a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::binary::{Binary, Kind, System, file_name};
use super::rules::{self, Abi, Subject};
use super::source::{Container, Source};
use super::{Audit, Expectations, Summary};
use crate::finding::{Finding, Severity};

pub fn check(source: &Source, expected: &Expectations) -> Audit {
    let mut audit = Audit::default();
    let mut libraries: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
    let mut machines = Vec::new();
    for (name, entry) in &source.entries {
        let code = match &entry.code {
            Ok(code) => code,
            Err(error) => {
                audit.findings.push(rules::unreadable(format!("cannot read {name}: {error:#}")));
                continue;
            }
        };
        for (binary, strings) in code {
            let abi = abi_folder(source, name, binary);
            // Code for a signal processor or a GPU, and a package's assets for other systems, are
            // data that the system's loader never sees.
            let is_asset = is_android_package(source) && abi.is_none();
            if !matches!(source.container, Container::File(_))
                && (matches!(&*binary.machine, "hexagon" | "amdgpu")
                    || is_asset && binary.system() != Some(System::Android))
            {
                continue;
            }
            if let Some(abi) = abi {
                let key = (folder(folder(name)), abi.name);
                libraries.entry(key).or_default().insert(file_name(name));
            }
            let mut expected = expected.clone();
            expected.api_level = expected.api_level.or(min_sdk(source));
            expected.before_packaging |= is_asset;
            let shipped = |path: &str| shipped(source, folder(name), path);
            let label = match code.len() {
                1 => name.clone(),
                _ => format!("{name} ({})", binary.machine),
            };
            let subject = Subject::new(&label, binary, strings, abi, &expected, &shipped);
            audit.findings.extend(rules::check(&subject));
            audit.binaries.push(Summary::new(&subject));
            machines.push(binary);
        }
    }
    if audit.findings.iter().all(|finding| finding.id != "wrong-architecture") {
        audit.findings.extend(rules::missing_targets(&machines, expected));
    }
    if !matches!(source.container, Container::File(_)) {
        audit.findings.extend(rules::package::check_abis(&libraries, is_android_package(source)));
    }
    match &source.container {
        Container::Apk(manifest) | Container::Aar(manifest) => {
            audit.findings.extend(rules::package::check(manifest, &source.entries));
        }
        Container::Aab => audit.findings.push(
            Finding::new("manifest-not-read", Severity::Info, "the manifest was not checked")
                .evidence("an app bundle keeps it in another format than an APK")
                .fix("Audit the output of `bundletool build-apks --mode=universal` as well."),
        ),
        _ => {}
    }
    audit.findings.sort_by_key(|finding| finding.severity);
    audit
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn is_android_package(source: &Source) -> bool {
    matches!(source.container, Container::Apk(_) | Container::Aar(_) | Container::Aab)
}

fn min_sdk(source: &Source) -> Option<u32> {
    match &source.container {
        Container::Apk(manifest) | Container::Aar(manifest) => manifest.min_sdk,
        _ => None,
    }
}

/// The ABI that the folder of an entry promises.
fn abi_folder(source: &Source, name: &str, binary: &Binary) -> Option<&'static Abi> {
    let path = match &source.container {
        Container::File(root) | Container::Folder(root) => root.join(name),
        _ => PathBuf::from(name),
    };
    let mut folders = path.iter().rev().skip(1).map(|part| part.to_str().unwrap_or_default());
    let abi = Abi::named(folders.next()?)?;
    let above = folders.next();
    let is_meant = if is_android_package(source) {
        matches!(above, Some("lib" | "jni")) && !name.starts_with("assets/")
    } else {
        // Other systems also have folders named `x86_64`.
        abi.name.starts_with("arm")
            || above == Some("jniLibs")
            || binary.system() == Some(System::Android)
    };
    is_meant.then_some(abi)
}

/// The code of the file at `path`, which is absolute or relative to the entry's `folder`.
fn shipped(source: &Source, folder: &str, path: &str) -> Option<Vec<Binary>> {
    let on_disk = |path: &Path| {
        Binary::read(path).ok().filter(|code| code.iter().all(|one| one.kind != Kind::Objects))
    };
    match &source.container {
        _ if Path::new(path).is_absolute() => on_disk(Path::new(path)),
        Container::File(root) | Container::Folder(root) => on_disk(&root.join(folder).join(path)),
        _ => {
            let mut parts = Vec::new();
            for part in folder.split('/').chain(path.split('/')) {
                match part {
                    "" | "." => {}
                    ".." => drop(parts.pop()?),
                    _ => parts.push(part),
                }
            }
            let code = source.entries.get(&parts.join("/"))?.code.as_ref().ok()?;
            Some(code.iter().map(|(binary, _)| binary.clone()).collect())
        }
    }
}
