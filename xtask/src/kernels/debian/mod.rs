//! Debian's packages, unpacked into a folder of the cache, with no root and no apt.
//!
//! They come from `sid`, whose files do not stay. So none is pinned: each is held to the signed
//! index of the day, and the folder records which versions it got.

mod index;
#[cfg(all(test, unix))]
mod tests;

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use object::read::archive::ArchiveFile;
use serde::{Deserialize, Serialize};

pub use self::index::{Index, Mirror};
use crate::support::cache::Cache;
use crate::support::{meter, process, progress};

const RECORD: &str = "packages.json";
const RECORD_VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arch {
    Amd64,
    Arm64,
}

impl Arch {
    pub fn host() -> Result<Self> {
        match (std::env::consts::OS, std::env::consts::ARCH) {
            ("linux", "x86_64") => Ok(Self::Amd64),
            ("linux", "aarch64") => Ok(Self::Arm64),
            _ => bail!("GPUs' compilers are fetched only for Linux on x86-64 and arm64"),
        }
    }

    pub fn name(self) -> &'static str {
        if self == Self::Amd64 { "amd64" } else { "arm64" }
    }

    pub fn triple(self) -> &'static str {
        if self == Self::Amd64 { "x86_64-linux-gnu" } else { "aarch64-linux-gnu" }
    }

    fn loader(self) -> &'static str {
        if self == Self::Amd64 { "ld-linux-x86-64.so.2" } else { "ld-linux-aarch64.so.1" }
    }
}

/// How far a run may go to get a compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fetch {
    Never,
    Missing,
    /// Also in place of one that is there.
    Newest,
}

#[derive(Debug, Serialize, Deserialize)]
struct Record {
    version: u32,
    /// Of the index.
    date: String,
    packages: BTreeMap<String, String>,
}

/// What a folder is made of.
pub struct Recipe {
    pub name: &'static str,
    pub arch: Arch,
    /// The libraries that these need come with them.
    pub packages: fn(&Index) -> Result<Vec<String>>,
    /// Which files to keep.
    pub keeps: fn(&Path) -> bool,
    pub finish: fn(&Root) -> Result<()>,
}

#[derive(Clone, Debug)]
pub struct Root {
    pub folder: PathBuf,
    pub arch: Arch,
    /// The version of each package.
    pub packages: BTreeMap<String, String>,
}

const ENTRIES: &str = "gpu-compilers";

impl Recipe {
    pub fn get(&self, cache: &Cache, mirror: &Mirror, fetch: Fetch) -> Result<Root> {
        let what = format!("{} for {}", self.name, self.arch.name());
        let entry = format!("{ENTRIES}/{}-{}-{RECORD_VERSION}", self.name, self.arch.name());
        if fetch == Fetch::Never && cache.get(&entry).is_none() {
            bail!("{what} is not in the cache, and --offline forbids a download");
        }
        let fill = |folder: &Path| self.fill(folder, cache, mirror);
        let folder = match fetch {
            Fetch::Newest => cache.replace(&entry, fill),
            Fetch::Never | Fetch::Missing => cache.get_or_fill(&entry, fill),
        };
        let folder = folder.with_context(|| format!("cannot get {what}"))?;
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(folder.join(RECORD))?)?);
        let damaged = || format!("{} is damaged: `kernels --update` replaces it", folder.display());
        let Record { packages, .. } = read().with_context(damaged)?;
        Ok(Root { folder, arch: self.arch, packages })
    }

    fn fill(&self, folder: &Path, cache: &Cache, mirror: &Mirror) -> Result<()> {
        progress::status("Fetching", format_args!("{} for {}", self.name, self.arch.name()));
        let index = Index::signed(mirror, self.arch, cache)?;
        let wanted = index.with_libraries(&(self.packages)(&index)?)?;
        let downloads = Vec::from_iter(wanted.iter().map(|package| package.download(mirror)));
        let fetched = downloads.iter().map(|it| it.fetch(cache, &Default::default()));
        let unpack = |file: PathBuf| {
            let each = |path: &Path, entry: &mut Entry| {
                if (self.keeps)(path) {
                    entry.unpack_in(folder)?;
                }
                Ok(())
            };
            each_file(&file, each).with_context(|| format!("cannot unpack {}", file.display()))
        };
        let files = Result::<Vec<_>>::from_iter(fetched)?;
        let state = || format!("unpacking {}", self.name);
        Result::<()>::from_iter(meter::during(state, || process::all_at_once(files, unpack)))?;
        // Another folder's run may have taken the same file away already.
        downloads.iter().for_each(|download| drop(download.discard(cache)));
        let version = |it: &index::Package| (it.name.clone(), it.version.clone());
        let packages = BTreeMap::from_iter(wanted.iter().map(version));
        let root = Root { folder: folder.to_owned(), arch: self.arch, packages };
        (self.finish)(&root)?;
        let record = Record { version: RECORD_VERSION, date: index.date, packages: root.packages };
        Ok(fs::write(folder.join(RECORD), serde_json::to_vec_pretty(&record)?)?)
    }
}

impl Root {
    pub fn libraries(&self) -> PathBuf {
        self.folder.join("usr/lib").join(self.arch.triple())
    }

    /// The words before a program of this folder, which make it meet only these libraries.
    pub fn launcher(&self) -> Vec<PathBuf> {
        let libraries = self.libraries();
        let loader = libraries.join(self.arch.loader());
        vec![loader, "--inhibit-cache".into(), "--library-path".into(), libraries]
    }

    /// The version of the package whose name starts so.
    pub fn version(&self, start: &str) -> &str {
        let found = self.packages.iter().find(|(name, _)| name.starts_with(start));
        found.map_or("unknown", |(_, version)| version)
    }
}

/// All but what no compiler reads.
pub fn is_code(path: &Path) -> bool {
    !path.starts_with("usr/share") && !path.starts_with("etc")
}

type Entry<'a, 'b> = tar::Entry<'a, Box<dyn Read + 'b>>;

/// Shows `visit` each file that the package in `file` installs.
fn each_file(file: &Path, mut visit: impl FnMut(&Path, &mut Entry) -> Result<()>) -> Result<()> {
    let bytes = fs::read(file)?;
    let mut members = ArchiveFile::parse(&*bytes)?.members().flatten();
    let member = members.find(|it| it.name().starts_with(b"data.tar")).context("it has no data")?;
    let data = member.data(&*bytes)?;
    let stream: Box<dyn Read> = match member.name() {
        b"data.tar.xz" => Box::new(lzma_rust2::XzReader::new(data, true)),
        b"data.tar.gz" => Box::new(flate2::bufread::GzDecoder::new(data)),
        b"data.tar.zst" => Box::new(ruzstd::decoding::StreamingDecoder::new(data)?),
        other => bail!("its {} is packed in an unknown way", other.escape_ascii()),
    };
    for entry in tar::Archive::new(stream).entries()? {
        let mut entry = entry?;
        let path = entry.path()?.into_owned();
        // Its folders may be read-only, and come into being with their files.
        if !entry.header().entry_type().is_dir() {
            visit(path.strip_prefix(".").unwrap_or(&path), &mut entry)?;
        }
    }
    Ok(())
}
