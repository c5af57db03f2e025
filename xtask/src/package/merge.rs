//! Joining the releases that several jobs made.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::manifest::{Entry, Kind, Manifest};
use super::sbom::Sbom;
use super::{Staging, evidence};
use crate::smoke::Require;

/// Fills `staging` with every file of `parts`, each checked against its sums.
pub fn merge(parts: &[PathBuf], require: Option<Require>, staging: &Staging) -> Result<Manifest> {
    let out = staging.release();
    let (mut entries, mut sbom) = (BTreeMap::<String, Entry>::new(), Sbom::default());
    for part in parts {
        let manifest = Manifest::read(part)?;
        manifest.verify(part)?;
        sbom.add_from(part)
            .with_context(|| format!("cannot read the SBOM in {}", part.display()))?;
        for entry in manifest.artifacts {
            require_agreement(&entry, entries.values(), part)?;
            fs::copy(part.join(&entry.file), out.join(&entry.file))?;
            if entry.kind == Kind::Archive {
                evidence::add(&out, &entry.file, evidence::read(part, &entry.file)?)?;
            }
            entries.insert(entry.file.clone(), entry);
        }
    }
    for entry in entries.values().filter(|entry| entry.kind == Kind::Archive) {
        evidence::require(&out, &entry.file, require)?;
    }
    sbom.write(&out)?;
    let manifest = Manifest::new(entries.into_values().collect());
    manifest.write(&out)?;
    Ok(manifest)
}

fn require_agreement<'a>(
    new: &Entry,
    known: impl Iterator<Item = &'a Entry>,
    part: &Path,
) -> Result<()> {
    for old in known {
        ensure!(
            old.name != new.name || old.version == new.version,
            "{} holds {} {}, and another part {}",
            part.display(),
            new.name,
            new.version,
            old.version
        );
        let hint =
            if new.kind == Kind::Aar { ": build all Android targets in one job" } else { "" };
        ensure!(
            old.file != new.file || old.sha256 == new.sha256,
            "{} holds another {} than an earlier part{hint}",
            part.display(),
            new.file
        );
    }
    Ok(())
}
