//! `clforge.lock`: which builds of conda-forge's packages a project uses.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::support::files;
use crate::toolchain::provision::conda::Package;

pub const FILE: &str = "clforge.lock";
const SCHEMA: i64 = 1;
const HEADING: &str = "# Written by clforge. Commit it, and delete it to take newer builds.";

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    schema: i64,
    #[serde(default)]
    choice: Vec<Choice>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Choice {
    /// conda's platform, and the oldest system.
    system: String,
    wanted: Vec<String>,
    package: Vec<Package>,
}

impl Lock {
    pub fn read(file: &Path) -> Result<Self> {
        let read = || {
            let table: toml::Table = files::read_text(file)?.parse()?;
            let schema = table.get("schema").and_then(|it| it.as_integer()).unwrap_or(SCHEMA);
            ensure!(schema == SCHEMA, "it has `schema = {schema}`: update clforge");
            let lock: Self = table.try_into()?;
            lock.choice.iter().flat_map(|it| &it.package).try_for_each(Package::check)?;
            Ok(lock)
        };
        if file.exists() { read() } else { Ok(Self::default()) }
            .with_context(|| format!("cannot read {}", file.display()))
    }

    pub fn packages(&self, system: &str, wanted: &[String]) -> Option<&[Package]> {
        let is_it = |it: &&Choice| it.system == system && it.wanted == wanted;
        self.choice.iter().find(is_it).map(|it| &it.package[..])
    }

    /// Adds a choice to `file`, in place of the one for `system` that the project no longer wants.
    pub fn add(file: &Path, system: &str, wanted: &[String], packages: &[Package]) -> Result<()> {
        let mut lock = Self { schema: SCHEMA, ..Self::read(file)? };
        let (system, wanted, package) = (system.to_owned(), wanted.to_vec(), packages.to_vec());
        lock.choice.retain(|it| it.system != system);
        lock.choice.push(Choice { system, wanted, package });
        lock.choice.sort_by(|a, b| a.system.cmp(&b.system));
        files::replace(file, format!("{HEADING}\n{}", toml::to_string(&lock)?))
    }
}

#[cfg(test)]
mod tests {
    use clforge_testkit::write;

    use super::*;

    const V1: &str = include_str!("v1.lock");

    fn read(text: &str) -> Result<Lock, String> {
        let folder = tempfile::tempdir().unwrap();
        Lock::read(&write(folder.path().join(FILE), text)).map_err(|it| format!("{it:#}"))
    }

    #[test]
    fn the_first_format_opens_however_it_was_saved() {
        for text in [V1.to_owned(), format!("\u{feff}{}", V1.replace('\n', "\r\n"))] {
            let (lock, wanted) = (read(&text).unwrap(), ["libzlib".to_owned()]);
            assert_eq!(lock.packages("osx-arm64, macOS 11.0", &wanted).unwrap()[0].bytes, 47040);
            assert_eq!(lock.packages("osx-arm64, macOS 12.0", &wanted), None);
            assert_eq!(lock.packages("osx-arm64, macOS 11.0", &[]), None);
        }
    }

    #[test]
    fn a_later_or_altered_file_is_refused() {
        let table = [
            ("schema = 1", "schema = 2\nnew = 1", "update clforge"),
            ("name = \"libzlib\"", "name = \"../..\"", "no package of conda's"),
            ("file = \"osx-arm64", "file = \"../other/osx-arm64", "no package of conda's"),
            ("sha256 = \"9c", "sha256 = \"", "no package of conda's"),
        ];
        for (old, new, words) in table {
            let error = read(&V1.replace(old, new)).unwrap_err();
            assert!(error.contains(FILE) && error.contains(words), "{error}");
        }
    }
}
