//! Compiled programs on disk, which make a second start fast.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clforge_tune::{Key, fingerprint, write_atomically};

/// What the programs of all devices, drivers and releases may take together.
const MOST_BYTES: u64 = 256 << 20;

/// The programs of one device, driver and set of kernels. Any failure only means compiling again.
#[derive(Debug)]
pub struct Binaries {
    folder: PathBuf,
}

/// A program's file, which is out of its place until this is dropped. So one that crashes the
/// driver is not there for the next start.
#[derive(Debug)]
pub struct Borrowed(PathBuf);

impl Borrowed {
    fn aside(&self) -> PathBuf {
        self.0.with_extension(std::process::id().to_string())
    }
}

impl Drop for Borrowed {
    fn drop(&mut self) {
        let _ = fs::rename(self.aside(), &self.0);
    }
}

impl Binaries {
    pub fn new(cache: &Path, key: &Key) -> Self {
        Self { folder: cache.join("programs").join(key.file_stem()) }
    }

    /// Drivers crash on damaged binaries, so one whose header does not match it is not returned.
    pub fn load(&self, source: &str) -> Option<Vec<u8>> {
        let file = fs::read(self.path(source)).ok()?;
        let _ = File::open(self.path(source)).and_then(|it| it.set_modified(SystemTime::now()));
        let (stored, binary) = file.split_at_checked(header(source, &[]).len())?;
        (stored == header(source, binary).as_bytes()).then(|| binary.to_vec())
    }

    /// [`Self::load`], for a binary that a driver is to get.
    pub fn borrow(&self, source: &str) -> Option<(Vec<u8>, Borrowed)> {
        let (binary, file) = (self.load(source)?, Borrowed(self.path(source)));
        let _ = fs::rename(&file.0, file.aside());
        Some((binary, file))
    }

    pub fn save(&self, source: &str, binary: &[u8]) {
        if !binary.is_empty() {
            let file = [header(source, binary).as_bytes(), binary].concat();
            let _ = write_atomically(&self.path(source), &file);
            self.trim(MOST_BYTES);
        }
    }

    pub fn forget(&self, source: &str) {
        let _ = fs::remove_file(self.path(source));
    }

    /// Removes the programs that were used longest ago, until all fit in `most` bytes. The folder
    /// is the user's choice, so only names that this module gives are touched.
    fn trim(&self, most: u64) {
        let ours = |folder: &Path| {
            fs::read_dir(folder).into_iter().flatten().flatten().filter(|entry| {
                let name = entry.file_name();
                let stem = name.to_str().and_then(|name| name.split('.').next());
                stem.is_some_and(|stem| stem.len() == 16 && u64::from_str_radix(stem, 16).is_ok())
            })
        };
        let folders = self.folder.parent().into_iter().flat_map(ours);
        let mut files: Vec<_> = (folders.flat_map(|folder| ours(&folder.path())))
            .filter_map(|entry| {
                let metadata = entry.metadata().ok()?;
                Some((metadata.modified().ok()?, metadata.len(), entry.path()))
            })
            .collect();
        files.sort();
        let mut total = 0;
        for (_, size, path) in files.into_iter().rev() {
            total += size;
            if total > most && fs::remove_file(&path).is_ok() {
                let _ = path.parent().map(fs::remove_dir);
            }
        }
    }

    fn path(&self, source: &str) -> PathBuf {
        self.folder.join(fingerprint([source]))
    }
}

fn header(source: &str, binary: &[u8]) -> String {
    format!("clforge-program 1 {}\n", fingerprint([source.as_bytes(), binary]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_programs_used_longest_ago_make_room_and_no_other_file_does() {
        let cache = tempfile::tempdir().unwrap();
        let [old, new] =
            ["old", "new"].map(|it| Binaries::new(cache.path(), &Key::new("", "", it)));
        for (binaries, source) in [(&old, "unused"), (&new, "used")] {
            binaries.save(source, &[0; 1000]);
            let file = File::open(binaries.path(source)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        let users = clforge_testkit::write(new.folder.join("notes.txt"), "x".repeat(5000));
        new.load("used").unwrap();
        new.trim(1500);
        assert!(!old.folder.exists() && new.load("used").is_some() && users.exists());
    }

    #[test]
    fn a_binary_that_its_process_did_not_outlive_is_gone() {
        let folder = tempfile::tempdir().unwrap();
        let binaries = Binaries::new(folder.path(), &Key::new("device", "driver", "kernels"));
        binaries.save("kernel", b"compiled");
        drop(binaries.borrow("kernel").unwrap());
        std::mem::forget(binaries.borrow("kernel").unwrap());
        assert_eq!(binaries.load("kernel"), None);
    }

    #[test]
    fn only_an_intact_binary_of_the_same_source_is_returned() {
        let folder = tempfile::tempdir().unwrap();
        let binaries = Binaries::new(folder.path(), &Key::new("device", "driver", "kernels"));
        binaries.save("kernel", b"compiled");
        assert_eq!(binaries.load("kernel").unwrap(), b"compiled");

        let intact = fs::read(binaries.path("kernel")).unwrap();
        assert_eq!(intact, include_bytes!("../../../tests/opencl/samples/program-v1"));
        fs::write(binaries.path("other"), &intact).unwrap();
        assert_eq!(binaries.load("other"), None);
        for at in 0..intact.len() {
            let mut changed = intact.clone();
            changed[at] ^= 1;
            for damaged in [&changed, &intact[..at]] {
                fs::write(binaries.path("kernel"), damaged).unwrap();
                assert_eq!(binaries.load("kernel"), None);
            }
        }
    }
}
