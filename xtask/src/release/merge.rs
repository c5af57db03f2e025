//! Joining the releases that several jobs made.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::evidence::Demand;
use super::{Staging, evidence};
use crate::package::manifest::{Entry, Kind, Manifest, sha256_of};
use crate::package::sbom::Sbom;
use crate::support::console::Usage;
use crate::support::files;

/// Stages for `folder` every file of `parts`, each checked against its sums.
pub fn merge(parts: &[PathBuf], demand: &Demand, folder: &Path) -> Result<(Staging, Manifest)> {
    let absolute = crate::support::paths::without_parents(&std::path::absolute(folder)?);
    let is_around = |part: &&PathBuf| {
        absolute.ancestors().any(|it| same_file::is_same_file(it, part).unwrap_or(false))
    };
    if let Some(part) = parts.iter().find(is_around) {
        let part = part.display();
        bail!(Usage(format!("--out would change the input {part}: name another folder")));
    }
    let staging = Staging::beside(folder)?;
    let out = staging.release();
    let (mut entries, mut sbom) = (BTreeMap::<String, Entry>::new(), Sbom::default());
    for part in parts {
        let manifest = Manifest::read(part)?;
        manifest.verify(part)?;
        sbom.add_from(part)
            .with_context(|| format!("cannot read the SBOM in {}", part.display()))?;
        for entry in manifest.artifacts {
            require_agreement(&entry, entries.values(), part)?;
            let (from, to) = (part.join(&entry.file), out.join(&entry.file));
            files::copy(&from, &to)?;
            let is_listed = sha256_of(&to)? == entry.sha256;
            ensure!(is_listed, "{} is not the file that its manifest describes", from.display());
            if entry.kind == Kind::Archive {
                evidence::add(&out, &entry, evidence::read(part, &entry)?)?;
            }
            entries.insert(entry.file.clone(), entry);
        }
    }
    sbom.write(&out)?;
    let manifest = Manifest::new(entries.into_values().collect());
    demand.check(&out, &manifest)?;
    manifest.write(&out)?;
    Ok((staging, manifest))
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
        if let Some((ours, theirs)) = new.commit.as_ref().zip(old.commit.as_ref()) {
            ensure!(
                old.name != new.name || ours == theirs,
                "{} holds {} of commit {ours}, and another part of {theirs}: build all from one",
                part.display(),
                new.name
            );
        }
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
