//! Keeping the cache within its limit. Only what clforge itself marked as an entry is ever removed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::Serialize;
use walkdir::WalkDir;

use super::{COMPLETE, Cache, lock};
use crate::support::progress;
use crate::support::variables::{self, CACHE_LIMIT};

const USUAL_LIMIT: &str = "20 GiB";
/// A build that is running may need whatever was used within this time.
const IN_USE: Duration = Duration::from_secs(24 * 3600);
/// Measuring reads every folder, so it is done no more often.
const BETWEEN_TRIMS: Duration = Duration::from_secs(3600);

#[derive(Debug, Serialize)]
pub struct Entry {
    pub path: PathBuf,
    pub bytes: u64,
    #[serde(skip)]
    pub unused_for: Duration,
}

pub fn mark_used(entry: &Path) {
    // A cache that cannot be written to is never trimmed either.
    let mark = File::options().write(true).open(entry.join(COMPLETE));
    let _ = mark.and_then(|mark| mark.set_modified(SystemTime::now()));
}

fn age(file: &Path) -> Option<Duration> {
    Some(fs::metadata(file).ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

impl Cache {
    /// The one that has lain unused the longest comes first.
    pub fn entries(&self) -> Vec<Entry> {
        let entry = |lock: walkdir::DirEntry| {
            let path = lock.path().extension().filter(|it| *it == "lock");
            let path = path.map(|_| lock.path().with_extension(""))?;
            let unused_for = age(&path.join(COMPLETE))?;
            let files = WalkDir::new(&path).into_iter().flatten();
            let bytes = files.filter_map(|file| file.metadata().ok()).map(share).sum();
            Some(Entry { path, bytes, unused_for })
        };
        let files = WalkDir::new(&self.root).max_depth(2).into_iter().flatten();
        let mut entries: Vec<_> = files.filter_map(entry).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.unused_for));
        entries
    }

    /// Removes the entries that have lain unused the longest, until the rest is within the limit.
    pub fn trim(&self) -> Result<()> {
        let given = variables::text(CACHE_LIMIT);
        let limit: bytesize::ByteSize = (given.as_deref().unwrap_or(USUAL_LIMIT).parse().ok())
            .with_context(|| format!("{CACHE_LIMIT} is no size: write one like {USUAL_LIMIT}"))?;
        let stamp = self.path(".trimmed");
        if age(&stamp).is_some_and(|it| it < BETWEEN_TRIMS) || File::create(stamp).is_err() {
            return Ok(());
        }
        self.trim_to(limit.as_u64())
    }

    fn trim_to(&self, limit: u64) -> Result<()> {
        let entries = self.entries();
        let mut total: u64 = entries.iter().map(|entry| entry.bytes).sum();
        for entry in entries.iter().filter(|entry| entry.unused_for > IN_USE) {
            if total > limit {
                progress::status(
                    "Removing",
                    format_args!("{} from the cache", entry.path.display()),
                );
                entry.remove()?;
                total -= entry.bytes;
            }
        }
        Ok(())
    }
}

impl Entry {
    pub fn remove(&self) -> Result<()> {
        let removed = lock(&self.path).and_then(|_held| {
            // First the mark, so that an entry which is half gone counts as absent.
            let _ = fs::remove_file(self.path.join(COMPLETE));
            if self.path.exists() { fs::remove_dir_all(&self.path) } else { Ok(()) }
        });
        removed.with_context(|| format!("cannot remove {}", self.path.display()))
    }
}

/// The wrappers of all plans are links to one file.
fn share(file: fs::Metadata) -> u64 {
    #[cfg(unix)]
    return file.len() / std::os::unix::fs::MetadataExt::nlink(&file).max(1);
    #[cfg(not(unix))]
    file.len()
}

#[cfg(test)]
mod tests {
    use clforge_testkit::write;

    use super::*;

    #[test]
    fn the_least_used_go_first_and_neither_a_foreign_file_nor_one_in_use() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { root: folder.path().to_owned() };
        let names = ["zig-0.15", "a/old", "a/used again", "a/recent"];
        for (name, days) in names.into_iter().zip([9, 5, 7, 0]) {
            let fill = |path: &Path| Ok(fs::write(path.join("file"), [0; 100_000])?);
            let mark = cache.get_or_fill(name, fill).unwrap().join(COMPLETE);
            File::create(mark).unwrap().set_modified(SystemTime::now() - IN_USE * days).unwrap();
        }
        let foreign = ["projects/mine/.complete", "Cargo.lock", "Cargo/notes"];
        let foreign = foreign.map(|name| write(cache.path(name), ""));
        let left = || names.map(|name| cache.path(name).exists());
        cache.get("a/used again").unwrap();
        cache.trim_to(350_000).unwrap();
        assert_eq!(left(), [false, true, true, true]);
        cache.trim_to(0).unwrap();
        assert_eq!(left(), [false, false, true, true]);
        cache.entries().iter().for_each(|entry| entry.remove().unwrap());
        assert!(left() == [false; 4] && foreign.iter().all(|file| file.exists()));
    }
}
