//! `manifest.json` and `SHA256SUMS`: what a release holds.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::sbom;
use crate::support::{cache, files};

pub const FILE: &str = crate::project::outputs::MANIFEST;
pub const SUMS: &str = "SHA256SUMS";
pub const EVIDENCE: &str = "evidence";
const SCHEMA: u32 = 1;
const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Archive,
    Debug,
    Aar,
    Pom,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub file: String,
    pub kind: Kind,
    pub name: String,
    pub version: String,
    pub target: String,
    /// The commit that was checked out, for a project in Git, with `-dirty` if it was changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// As `build --json` gives it.
    pub toolchain: serde_json::Value,
    /// None for `host`, which is built for the machine that built it.
    pub minimum_os: Option<String>,
    /// The build ids of each program and shared library, by its path in the archive.
    pub build_ids: BTreeMap<String, Vec<String>>,
    pub sha256: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Manifest {
    schema: u32,
    pub artifacts: Vec<Entry>,
}

impl Manifest {
    pub fn new(mut artifacts: Vec<Entry>) -> Self {
        artifacts.sort_by(|a, b| a.file.cmp(&b.file));
        Self { schema: SCHEMA, artifacts }
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(folder.join(FILE))?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
            ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than 16 MiB");
            let document: serde_json::Value = serde_json::from_slice(&bytes)?;
            let schema = &document["schema"];
            ensure!(*schema == SCHEMA, "its schema is {schema}, and this clforge reads {SCHEMA}");
            let manifest = Self::deserialize(document)?;
            for Entry { file, .. } in &manifest.artifacts {
                let plain = Path::new(file).file_name().is_some_and(|name| name == &**file);
                ensure!(plain, "{file:?} is not a file's name");
            }
            Ok(manifest)
        };
        read().with_context(|| format!("cannot read {}", folder.join(FILE).display()))
    }

    pub fn archives(&self) -> impl Iterator<Item = &Entry> {
        self.artifacts.iter().filter(|entry| entry.kind == Kind::Archive)
    }

    /// Every name that lies directly in the release's folder.
    pub fn names(&self) -> BTreeSet<&str> {
        let files = self.artifacts.iter().map(|entry| &*entry.file);
        files.chain([sbom::FILE, FILE, SUMS, EVIDENCE]).collect()
    }

    /// Writes the manifest, and then the sums of it and of all that it lists.
    pub fn write(&self, folder: &Path) -> Result<()> {
        files::replace(&folder.join(FILE), serde_json::to_string_pretty(self)? + "\n")?;
        write_sums(folder, self.summed())
    }

    /// Fails unless each file has the sum that it was released with.
    pub fn verify(&self, folder: &Path) -> Result<()> {
        verify_sums(folder, self.summed())
    }

    fn summed(&self) -> impl Iterator<Item = &str> {
        self.names().into_iter().filter(|name| ![SUMS, EVIDENCE].contains(name))
    }
}

/// Writes the `SHA256SUMS` of the files `names` in `folder`.
pub fn write_sums(folder: &Path, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
    let lines = names.into_iter().map(|name| Ok(sum_line(folder, name.as_ref())? + "\n"));
    files::replace(&folder.join(SUMS), lines.collect::<Result<String>>()?)
}

pub fn verify_sums<'a>(folder: &Path, names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let file = folder.join(SUMS);
    let listed =
        fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
    for name in names {
        let line = sum_line(folder, name)?;
        let agrees = listed.lines().any(|listed| listed == line);
        ensure!(agrees, "{} does not match {SUMS}", folder.join(name).display());
    }
    Ok(())
}

fn sum_line(folder: &Path, name: &str) -> Result<String> {
    Ok(format!("{}  {name}", sha256_of(&folder.join(name))?))
}

pub fn sha256_of(file: &Path) -> Result<String> {
    Ok(cache::sha256(fs::read(file).with_context(|| format!("cannot read {}", file.display()))?))
}
