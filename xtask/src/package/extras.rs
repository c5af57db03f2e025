//! The files of a distribution that no build makes.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::sources::{Files, Sources};
use crate::builder::Distribution;
use crate::project::settings::Dist;
use crate::support::paths::last_part;

/// Each file has its path below what was named.
pub struct Extras {
    pub headers: Files,
    pub files: Files,
    pub licences: Files,
}

impl Extras {
    pub fn of(distribution: &Distribution, sources: &Sources) -> Result<Self> {
        let mut licences = BTreeMap::new();
        for file in &distribution.licences {
            let (folder, name) = (file.parent().unwrap_or(file), last_part(file));
            let real = sources.named(folder, &name)?;
            // Packages that share an archive may each have a LICENSE of their own.
            let differs = |other: &PathBuf| fs::read(other).ok() != fs::read(&real).ok();
            let is_taken = licences.get(&name).is_some_and(differs);
            let name =
                if is_taken { format!("licenses/{}/{name}", last_part(folder)) } else { name };
            licences.insert(name, real);
        }
        Ok(Self {
            headers: named(distribution, sources, |dist| &dist.headers)?,
            files: named(distribution, sources, |dist| &dist.files)?,
            licences: licences.into_iter().collect(),
        })
    }
}

fn named(
    distribution: &Distribution,
    sources: &Sources,
    list: fn(&Dist) -> &[String],
) -> Result<Files> {
    let mut files = Files::new();
    for package in &distribution.project.packages {
        for written in list(&package.settings.dist) {
            let find = || {
                let name = last_part(&package.folder.join(written));
                ensure!(!name.is_empty(), "it must end in the name of a file or a folder");
                let found = sources.tree(&package.folder, written, &name)?;
                ensure!(!found.is_empty(), "it holds no file, or only hidden ones: name those");
                Ok(found)
            };
            files.extend(find().with_context(|| {
                format!("cannot release `{written}`, which `dist` of {} names", package.name)
            })?);
        }
    }
    Ok(files)
}
