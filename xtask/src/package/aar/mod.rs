//! An Android library: a package's native libraries and Java classes, as Gradle consumes them.

mod java;
mod names;
mod prefab;
#[cfg(test)]
mod tests;
mod xml;

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clforge_targets::Target;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

pub use self::names::Names;
use super::sources::Sources;
use crate::audit;
use crate::audit::Expectations;
use crate::binary::Binary;
use crate::project::Package;
use crate::support::finding::Severity;

/// Older plugins cannot read version 2 of Prefab's schema.
const GRADLE_METADATA: &str = "aarFormatVersion=1.0\naarMetadataVersion=1.0\nminCompileSdk=1\n\
    minAndroidGradlePluginVersion=7.1.0\n";

pub struct Input<'a> {
    pub package: &'a Package,
    pub version: &'a str,
    pub sources: &'a Sources,
    pub api_level: u32,
    /// Shared libraries, each under the file name that it keeps.
    pub libraries: &'a [(&'a Target, PathBuf)],
    /// Each with its name under `include`.
    pub headers: &'a [(String, PathBuf)],
    /// Licences, each with its file name.
    pub notices: &'a [(String, Vec<u8>)],
    /// Whether a missing JDK is an error instead of a download.
    pub offline: bool,
}

/// The contents of an archive, by path.
type Entries = BTreeMap<String, Vec<u8>>;

struct Library {
    abi: String,
    file_name: String,
    bytes: Vec<u8>,
    binary: Binary,
}

/// Writes the AAR and its POM into `out`, unless the AAR fails its audit.
pub fn write(input: &Input, out: &Path) -> Result<Vec<PathBuf>> {
    let names = Names::new(input.package, input.version)?;
    let archive = zipped(&entries(input, &names)?)?;
    let draft = tempfile::NamedTempFile::new_in(out)
        .with_context(|| format!("cannot write in {}", out.display()))?;
    fs::write(&draft, &archive)?;
    let findings = audit::file(draft.path(), &Expectations::default())?;
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error);
    let errors: String = errors.map(|finding| format!("\n{finding}")).collect();
    ensure!(errors.is_empty(), "the Android library fails its audit:{}", errors.trim_end());
    let lacking = xml::lacking_for_central(input).join(", ");
    if input.package.settings.android.group.is_some() && !lacking.is_empty() {
        crate::support::progress::note(format_args!(
            "Maven Central would refuse the POM: give {} its {lacking}",
            input.package.name
        ));
    }
    let pom = xml::pom(input, &names).into_bytes();
    let save = |(extension, bytes): (&str, Vec<u8>)| {
        let path = out.join(format!("{}-{}.{extension}", names.artifact, input.version));
        crate::support::files::replace(&path, bytes)?;
        Ok(path)
    };
    [("aar", archive), ("pom", pom)].into_iter().map(save).collect()
}

fn entries(input: &Input, names: &Names) -> Result<Entries> {
    let libraries: Vec<_> = input.libraries.iter().map(read_library).collect::<Result<_>>()?;
    ensure!(!libraries.is_empty(), "an Android library needs a shared library, such as a `cdylib`");
    let mut classes = java::compile(input)?;
    let keep_rules = java::keep_rules(input, &classes)?;
    let mut entries = prefab::entries(input, names, &libraries)?;
    for (name, text) in input.notices {
        // An app merges what is in the jar, and two libraries must not bring the same path.
        classes.insert(format!("META-INF/{}/{name}", names.namespace), text.clone());
        entries.insert(format!("META-INF/{name}"), text.clone());
    }
    let manifest = xml::manifest(names, input.api_level);
    entries.extend(
        [
            ("AndroidManifest.xml", manifest.into()),
            ("classes.jar", zipped(&classes)?),
            ("proguard.txt", keep_rules),
            ("R.txt", Vec::new()),
            ("META-INF/com/android/build/gradle/aar-metadata.properties", GRADLE_METADATA.into()),
        ]
        .map(|(name, bytes)| (name.to_owned(), bytes)),
    );
    for Library { abi, file_name, bytes, .. } in libraries {
        entries.insert(format!("jni/{abi}/{file_name}"), bytes);
    }
    Ok(entries)
}

fn read_library((target, path): &(&Target, PathBuf)) -> Result<Library> {
    let abi = target.abi.clone().with_context(|| format!("{target} is not an Android target"))?;
    let file_name = path.file_name().unwrap_or_default().display().to_string();
    if audit::driver_names().any(|driver| driver == file_name) {
        bail!("{file_name} would hide each phone's own driver: give the library another name");
    }
    let cannot = || format!("cannot read {}", path.display());
    let bytes = fs::read(path).with_context(cannot)?;
    let binary = Binary::parse(&bytes).with_context(cannot)?.swap_remove(0);
    Ok(Library { abi, file_name, bytes, binary })
}

/// Nothing of the machine or the moment goes into it.
fn zipped(entries: &Entries) -> Result<Vec<u8>> {
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Deflated)
        .last_modified_time(DateTime::default())
        .system(zip::System::Unix)
        .unix_permissions(0o644);
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        zip.start_file(name, options)?;
        zip.write_all(bytes)?;
    }
    Ok(zip.finish()?.into_inner())
}
