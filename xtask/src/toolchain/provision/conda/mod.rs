//! Packages from conda-forge, on a machine that need have no conda.

mod channel;
mod micromamba;
#[cfg(all(test, unix))]
mod tests;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
pub use micromamba::Platform;
use serde::{Deserialize, Serialize};

use self::channel::Channel;
use crate::support::cache::Cache;
use crate::support::download::{Download, Pin};
use crate::support::{cache, process, progress, variables};
use crate::toolchain::discover::Host;

/// One build of a package.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Package {
    pub name: String,
    pub version: String,
    pub licence: Option<String>,
    /// Its place in the channel.
    pub file: String,
    pub sha256: String,
    pub bytes: u64,
}

impl Package {
    /// Its fields become parts of paths and addresses.
    pub fn check(&self) -> Result<()> {
        let Self { name, file, sha256, .. } = self;
        let form = r"^\w[\w.+-]* [\w-]+/\w[\w.+!-]*\.(conda|tar\.bz2) [0-9a-f]{64}$";
        let form = regex_lite::Regex::new(form).expect("is valid");
        let fields = format!("{name} {file} {sha256}");
        ensure!(form.is_match(&fields), "{fields:?} is no package of conda's with its SHA-256");
        Ok(())
    }
}

/// conda-forge, which one process uses at a time.
pub struct Conda {
    cache: Cache,
    channel: Channel,
    _lock: std::fs::File,
}

impl Conda {
    pub fn open(cache: &Cache) -> Result<Self> {
        let channel = Channel::of(&Host::current())?;
        Ok(Self { cache: cache.clone(), channel, _lock: cache.lock("conda-forge")? })
    }

    /// Unpacks `package` into `folder` as it was packed, and runs none of its scripts.
    pub fn unpack(&self, package: &Package, folder: &Path) -> Result<()> {
        self.download(package).unpack(&self.cache, folder, &self.channel.network)
    }

    /// Downloads all of `packages`. None is lost if another fails.
    pub fn fetch(&self, packages: &[Package]) -> Result<Vec<PathBuf>> {
        let size = ByteSize(packages.iter().map(|it| it.bytes).sum());
        let names: Vec<_> = packages.iter().map(|it| it.name.as_str()).collect();
        progress::status("Downloading", format_args!("{size}: {}", names.join(", ")));
        packages
            .iter()
            .map(|it| self.download(it).fetch(&self.cache, &self.channel.network))
            .collect()
    }

    fn install(&self, specs: &[String], prefix: &Path) -> Result<()> {
        let packages = self.solve(specs, None)?;
        self.link(&packages, &self.fetch(&packages)?, prefix)?;
        packages.iter().try_for_each(|it| self.download(it).discard(&self.cache))
    }

    fn download(&self, package: &Package) -> Download {
        Download {
            what: format!("{} {}", package.name, package.version),
            server: self.channel.url.clone(),
            mirror: variables::CONDA_MIRROR,
            path: package.file.clone(),
            pin: Pin::Sha256(package.sha256.clone().leak()),
            bytes: Some(package.bytes),
        }
    }
}

/// An entry of the cache that holds some packages and what they depend on.
pub struct Environment {
    cache: Cache,
    entry: String,
    specs: Vec<String>,
}

impl Environment {
    pub fn new(name: &str, specs: &[&str]) -> Result<Self> {
        let specs = specs.iter().map(|spec| spec.to_string()).collect();
        Ok(Self { cache: Cache::open()?, entry: format!("conda/{name}"), specs })
    }

    /// Where it is or will be.
    pub fn prefix(&self) -> PathBuf {
        self.cache.path(&self.entry)
    }

    /// The folder that holds its `bin`, `include` and `lib`.
    pub fn root(&self) -> PathBuf {
        if cfg!(windows) { self.prefix().join("Library") } else { self.prefix() }
    }

    pub fn is_installed(&self) -> bool {
        self.cache.get(&self.entry).is_some()
    }

    /// Gives the prefix.
    pub fn install(&self) -> Result<PathBuf> {
        let install = |prefix: &Path| Conda::open(&self.cache)?.install(&self.specs, prefix);
        self.cache.get_or_fill(&self.entry, install)
    }

    /// What installs it by hand.
    pub fn command(&self) -> String {
        let mark = self.prefix().join(cache::COMPLETE).display().to_string();
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--override-channels", "--channel", "conda-forge"]);
        create.arg("--prefix").arg(self.prefix()).args(&self.specs);
        format!("{} && echo done > {}", process::show(&create), process::quote(&mark))
    }
}

/// Unpacks one package of plain data into the new folder `prefix`, and gives the folder that holds
/// its `lib`.
pub fn unpack(cache: &Cache, spec: &str, prefix: &Path) -> Result<PathBuf> {
    let (conda, specs) = (Conda::open(cache)?, [spec.to_owned(), "--no-deps".to_owned()]);
    // Some versions are published only for Windows, with the same files.
    let windows = Platform { name: "win-64", minimum: Some(("WIN", "10".to_owned())) };
    let chosen = (conda.solve(&specs, None))
        .or_else(|error| conda.solve(&specs, Some(&windows)).map_err(|_| error))?;
    std::fs::create_dir(prefix)?;
    conda.unpack(chosen.first().context("micromamba chose nothing")?, prefix)?;
    Ok(Some(prefix.join("Library")).filter(|it| it.is_dir()).unwrap_or_else(|| prefix.to_owned()))
}
