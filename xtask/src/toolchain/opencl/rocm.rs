//! Finding ROCm, in each of the layouts that it has had.

use std::cmp::Reverse;
use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::places::{SYSTEM_LIBRARY_FOLDERS, has_headers, is_loader_in};
use crate::toolchain::discover::{Fact, Host};

/// Where the loader is on a machine with any ROCm from 5.2.
pub const USUAL_LIBRARY_FOLDER: &str = "/opt/rocm/lib";
const DRIVER: &str = "libamdocl64.so";
/// Newest first: 5.2 to 5.7 also have links at the older places.
const LIBRARY_FOLDERS: [&str; 5] =
    ["lib", "lib64", "lib/opencl", "opencl/lib", "opencl/lib/x86_64"];
const INCLUDE_FOLDERS: [&str; 2] = ["include", "opencl/include"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rocm {
    /// As it was named, with links unresolved: `/opt/rocm` in a RUNPATH survives an upgrade.
    pub prefix: PathBuf,
    pub version: Option<String>,
    pub include_dir: Option<PathBuf>,
    /// The folder of its own ICD loader. Recent releases and distributions use the system's.
    pub loader_dir: Option<PathBuf>,
    /// Whether it is a distribution's packages, spread over the system's own folders.
    pub is_system: bool,
}

impl Rocm {
    /// What `prefix` holds, if that is any part of ROCm's OpenCL.
    fn at(prefix: &Path) -> Option<Self> {
        let under = |folders: &[&str], holds: &dyn Fn(&Path) -> bool| {
            folders.iter().map(|folder| prefix.join(folder)).find(|folder| holds(folder))
        };
        let include_dir = under(&INCLUDE_FOLDERS, &has_headers);
        let loader_dir = under(&LIBRARY_FOLDERS, &is_loader_in);
        if include_dir.is_none() && loader_dir.is_none() {
            under(&LIBRARY_FOLDERS, &has_driver)?;
        }
        let (prefix, version) = (prefix.to_owned(), version_of(prefix));
        Some(Self { prefix, version, include_dir, loader_dir, is_system: false })
    }

    /// As [`Self::at`], or in `core`, where TheRock's packages keep everything.
    fn at_or_in_core(prefix: &Path) -> Option<Self> {
        Self::at(prefix).or_else(|| Self::at(&prefix.join("core")))
    }

    fn of_distribution(root: &Path) -> Option<Self> {
        SYSTEM_LIBRARY_FOLDERS.iter().find(|folder| has_driver(&root.join(folder)))?;
        let include_dir = Some(root.join("usr/include")).filter(|folder| has_headers(folder));
        let prefix = root.join("usr");
        Some(Self { prefix, version: None, include_dir, loader_dir: None, is_system: true })
    }

    /// Whether `wanted`, such as 6 or 6.1, is its version or the start of it.
    fn has_version(&self, wanted: &str) -> bool {
        self.version.as_deref().is_some_and(|own| numbers(own).starts_with(&numbers(wanted)))
    }
}

impl Display for Rocm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let version = self.version.as_ref().map(|version| format!(" {version}"));
        write!(f, "ROCm{} at {}", version.unwrap_or_default(), self.prefix.display())
    }
}

/// `wanted` is a folder or a version, and an error if there is no such ROCm.
pub fn find(wanted: Option<&str>, host: &Host, root: &Path) -> Result<Fact<Rocm>> {
    let mut fact = Fact::new("ROCm");
    let is_version = |text: &&str| text.split('.').all(|part| part.parse::<u32>().is_ok());
    let version = wanted.filter(is_version);
    if let Some(folder) = wanted.filter(|_| version.is_none()) {
        return match Rocm::at_or_in_core(&std::path::absolute(folder)?) {
            Some(rocm) => Ok(fact.found(rocm, "--rocm")),
            None => bail!("--rocm: {folder} has no {DRIVER}, libOpenCL.so or CL/cl.h"),
        };
    }
    let mut installed = Vec::new();
    for (prefix, source) in candidates(host, root) {
        match Rocm::at_or_in_core(&prefix) {
            Some(rocm) if installed.iter().any(|(other, _)| *other == rocm) => {}
            Some(rocm) => installed.push((rocm, source)),
            None if prefix.is_dir() => fact.reject(prefix.display(), "it has no OpenCL runtime"),
            None => fact.reject(prefix.display(), "there is no such folder"),
        }
    }
    installed.extend(Rocm::of_distribution(root).map(|it| (it, "the distribution's packages")));
    if let Some(version) = version {
        if !installed.iter().any(|(rocm, _)| rocm.has_version(version)) {
            let all: String = installed.iter().map(|(rocm, _)| format!("\n  {rocm}")).collect();
            bail!("--rocm: no ROCm {version} is installed{all}");
        }
        // A stated version is meant to stay, so its own folder goes before the link to it.
        installed.sort_by_key(|(rocm, _)| (!rocm.has_version(version), rocm.prefix.is_symlink()));
    }
    let mut installed = installed.into_iter();
    let Some((chosen, source)) = installed.next() else { return Ok(fact) };
    let real = |rocm: &Rocm| dunce::canonicalize(&rocm.prefix).ok();
    for (other, _) in installed.filter(|(other, _)| real(other) != real(&chosen)) {
        fact.reject(other, "another comes first; --rocm chooses");
    }
    Ok(fact.found(chosen, if version.is_some() { "--rocm" } else { source }))
}

fn candidates(host: &Host, root: &Path) -> Vec<(PathBuf, &'static str)> {
    let variables = ["ROCM_PATH", "ROCM_HOME"].map(|name| Some((host.path(name)?, name)));
    let usual = root.join("opt/rocm");
    let mut numbered = children(&root.join("opt"), "rocm-");
    numbered.extend(children(&usual, "core-"));
    numbered.sort_by_cached_key(|prefix| Reverse(version_of(prefix).as_deref().map(numbers)));
    let numbered = numbered.into_iter().map(|prefix| (prefix, "the newest under /opt"));
    variables.into_iter().flatten().chain([(usual, "the usual place")]).chain(numbered).collect()
}

fn children(folder: &Path, start: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).into_iter().flatten().flatten();
    let named = all.filter(|child| child.file_name().to_string_lossy().starts_with(start));
    let mut paths: Vec<_> = named.map(|child| child.path()).filter(|path| path.is_dir()).collect();
    paths.sort();
    paths
}

/// The driver's file has a version after its name in some releases.
fn has_driver(folder: &Path) -> bool {
    let mut all = fs::read_dir(folder).into_iter().flatten().flatten();
    all.any(|child| child.file_name().to_string_lossy().starts_with(DRIVER))
}

/// From `.info/version`, which reads like `6.1.2-119`, or else from the name of the real folder.
fn version_of(prefix: &Path) -> Option<String> {
    let leading_number = |text: &str| {
        let mut parts = text.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
        parts.find(|part| part.starts_with(|it: char| it.is_ascii_digit())).map(str::to_owned)
    };
    let stated = fs::read_to_string(prefix.join(".info/version")).ok();
    stated.and_then(|text| leading_number(&text)).or_else(|| {
        let real = dunce::canonicalize(prefix).ok()?;
        leading_number(real.file_name()?.to_str()?.split_once('-')?.1)
    })
}

fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}
