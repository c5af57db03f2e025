//! Supplying what a build needs and the machine lacks, into the cache and without root.
//!
//! A target's toolchain is put together twice by the same code: once to learn what is missing, so
//! that clforge can say so first, and once more to supply it.

pub mod android_sysroot;
pub mod build_tools;
pub mod conda;
pub mod libraries;
pub mod lld;
pub mod macos_sdk;
pub mod ndk;
pub mod rust;
mod rust_std;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::support::cache::Cache;
use crate::support::progress;

/// Something that a build would provision first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Need {
    pub what: String,
    /// The command that installs it by hand. None for what clforge generates without a network.
    pub command: Option<String>,
}

pub struct Supply {
    pub cache: Cache,
    /// What was missing.
    pub needs: Vec<Need>,
    acts: bool,
    offline: bool,
}

impl Supply {
    /// Only notes what is missing. Its paths are where things will be.
    pub fn survey() -> Result<Self> {
        Ok(Self { cache: Cache::open()?, needs: Vec::new(), acts: false, offline: true })
    }

    pub fn provide(offline: bool) -> Result<Self> {
        Ok(Self { acts: true, offline, ..Self::survey()? })
    }

    /// Notes that something is missing, and tells whether to supply it now.
    pub fn lacks(&mut self, what: impl Into<String>, command: Option<String>) -> bool {
        let need = Need { what: what.into(), command };
        let acts = self.acts && !(self.offline && need.command.is_some());
        if !self.needs.contains(&need) {
            if acts {
                let verb = if need.command.is_some() { "Fetching" } else { "Generating" };
                progress::status(verb, &need.what);
            }
            self.needs.push(need);
        }
        acts
    }

    /// The entry `name`, which needs no network.
    fn generated(
        &mut self,
        what: &str,
        name: &str,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        if self.cache.get(name).is_none() && self.lacks(what, None) {
            self.cache
                .get_or_fill(name, fill)
                .with_context(|| format!("cannot generate {what}"))?;
        }
        Ok(self.cache.path(name))
    }

    /// The folder that holds the `bin` and `lib` of conda-forge's `specs`.
    pub fn conda(&mut self, what: &str, name: &str, specs: &[&str]) -> Result<PathBuf> {
        let environment = conda::Environment::new(name, specs)?;
        let what = format!("{what} from conda-forge");
        if !environment.is_installed() && self.lacks(&what, Some(environment.command())) {
            environment.install().with_context(|| format!("cannot fetch {what}"))?;
        }
        Ok(environment.root())
    }
}

/// Copies the contents of the folder `from` into `to`.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for child in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let child = child?;
        if child.path().is_dir() {
            copy_tree(&child.path(), &to.join(child.file_name()))?;
        } else {
            fs::copy(child.path(), to.join(child.file_name()))?;
        }
    }
    Ok(())
}
