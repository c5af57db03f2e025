//! The toolkit's cache: folders that are either whole or absent.

mod upkeep;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};
pub use upkeep::{Entry, mark_used};

use crate::support::paths::Real;
use crate::support::{lock, paths, progress, variables};

/// Written last: an entry without it was interrupted, and is made again.
pub const COMPLETE: &str = ".complete";

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Cache {
    root: PathBuf,
}

impl Cache {
    /// `CLFORGE_CACHE`, or else `clforge` in the user's cache folder. Creates nothing.
    pub fn open() -> Result<Self> {
        let root = match variables::get(variables::CACHE) {
            Some(root) => std::path::absolute(root)?,
            None => {
                let user = etcetera::base_strategy::choose_native_strategy();
                user.context("no home folder: set CLFORGE_CACHE")?.cache_dir().join("clforge")
            }
        };
        Ok(Self { root: paths::without_parents(&root) })
    }

    #[cfg(test)]
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    /// Where the entry `name` is or would be. `name` may contain `/`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name).components().collect()
    }

    /// The entry `name`, which a tool writes into as it likes.
    pub fn workspace(&self, name: &str) -> Result<PathBuf> {
        let path = self.path(name);
        if self.get(name).is_none() {
            let _lock = self.lock(name)?;
            let made = fs::create_dir_all(&path).and_then(|()| File::create(path.join(COMPLETE)));
            made.with_context(|| unwritable(&path))?;
        }
        Ok(path)
    }

    /// The folder for `purpose` that belongs to the project in `folder` alone.
    pub fn for_project(&self, folder: &Path, purpose: &str) -> Result<PathBuf> {
        let folder = folder.real().unwrap_or_else(|_| folder.to_owned());
        let key = key(folder.as_os_str().as_encoded_bytes());
        self.trim()?;
        Ok(self.workspace(&format!("projects/{key}"))?.join(purpose))
    }

    /// The entry `name`, if it is whole.
    pub fn get(&self, name: &str) -> Option<PathBuf> {
        Some(self.path(name))
            .filter(|path| path.join(COMPLETE).is_file())
            .inspect(|it| mark_used(it))
    }

    /// The entry `name`, which `fill` writes into an empty folder unless it is already whole.
    ///
    /// The folder is filled in its final place, since conda environments cannot be moved. One
    /// process fills it at a time, and the others wait.
    pub fn get_or_fill(
        &self,
        name: &str,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        if let Some(path) = self.get(name) {
            return Ok(path);
        }
        let path = self.path(name);
        let unwritable = || unwritable(&path);
        let _lock = self.lock(name)?;
        if self.get(name).is_none() {
            empty(&path).with_context(unwritable)?;
            if let Err(error) = fill(&path) {
                let _ = fs::remove_dir_all(&path);
                return Err(error);
            }
            File::create(path.join(COMPLETE)).with_context(unwritable)?;
        }
        Ok(path)
    }

    /// The entry `name`, made anew in a folder that is then moved. The old one stays if `fill` fails.
    pub fn replace(&self, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
        let (path, _lock) = (self.path(name), self.lock(name)?);
        // Its removal takes away whichever of the two is not wanted.
        let beside = path.with_added_extension("swap");
        let [new, old] = ["new", "old"].map(|it| beside.join(it));
        let made = empty(&beside).and_then(|()| fs::create_dir(&new));
        made.with_context(|| unwritable(&path))?;
        let swap = || {
            File::create(new.join(COMPLETE))?;
            if path.exists() {
                fs::rename(&path, &old)?;
            }
            fs::rename(&new, &path).inspect_err(|_| drop(fs::rename(&old, &path)))
        };
        let swapped = fill(&new).and_then(|()| swap().with_context(|| unwritable(&path)));
        let _ = fs::remove_dir_all(&beside);
        swapped.map(|()| path)
    }

    /// Waits until no other process holds `name`, and holds it until the file is dropped.
    pub fn lock(&self, name: &str) -> Result<File> {
        let path = self.path(name);
        lock(&path).with_context(|| unwritable(&path))
    }
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {} (CLFORGE_CACHE moves the cache)", path.display())
}

fn lock(entry: &Path) -> io::Result<File> {
    fs::create_dir_all(entry.parent().unwrap_or(entry))?;
    let file = File::create(entry.with_added_extension("lock"))?;
    let reason = format!("while another clforge works on {}", entry.display());
    lock::take(&file, || progress::status("Blocking", reason))?;
    Ok(file)
}

fn empty(folder: &Path) -> io::Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir(folder)
}

/// The SHA-256 of `bytes`, in hexadecimal.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex(Sha256::digest(bytes))
}

pub fn sha256_of(file: &Path) -> Result<String> {
    let cannot = || format!("cannot read {}", file.display());
    let mut opened = File::open(file).with_context(cannot)?;
    let (mut hasher, mut chunk) = (Sha256::new(), vec![0; 1 << 16]);
    while let length @ 1.. = io::Read::read(&mut opened, &mut chunk).with_context(cannot)? {
        hasher.update(&chunk[..length]);
    }
    Ok(hex(hasher.finalize()))
}

pub fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Sixteen digits that stand for `bytes` in the name of an entry.
pub fn key(bytes: impl AsRef<[u8]>) -> String {
    sha256(bytes)[..16].to_owned()
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    fn scratch() -> (tempfile::TempDir, Cache) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { root: folder.path().join("new cache") };
        (folder, cache)
    }

    #[test]
    fn an_interrupted_entry_is_made_again_from_nothing() {
        let (_folder, cache) = scratch();
        clforge_testkit::write(cache.path("std/1.0/half"), "");
        assert_eq!(cache.get("std/1.0"), None);
        let path =
            cache.get_or_fill("std/1.0", |path| Ok(fs::write(path.join("whole"), "")?)).unwrap();
        assert!(path.join("whole").exists() && !path.join("half").exists());
        assert_eq!(cache.get("std/1.0"), Some(path));
    }

    #[test]
    fn a_failed_entry_is_absent() {
        let (_folder, cache) = scratch();
        assert!(cache.get_or_fill("entry", |_| anyhow::bail!("no network")).is_err());
        assert!(!cache.path("entry").exists());
    }

    #[test]
    fn concurrent_callers_fill_once_and_all_see_it_whole() {
        let (_folder, cache) = scratch();
        let fills = AtomicUsize::new(0);
        let fill = |path: &Path| {
            fills.fetch_add(1, Ordering::SeqCst);
            std::thread::sleep(std::time::Duration::from_millis(50));
            Ok(fs::write(path.join("last"), "")?)
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    assert!(cache.get_or_fill("entry", fill).unwrap().join("last").exists())
                });
            }
        });
        assert_eq!(fills.into_inner(), 1);
    }
}
