//! Compiled programs on disk, which make a second start fast.

use std::fs;
use std::path::{Path, PathBuf};

use clforge_tune::{Key, fingerprint, write_atomically};

/// The programs of one device, driver and set of kernels. Any failure only means compiling again.
#[derive(Debug)]
pub struct Binaries {
    folder: PathBuf,
}

impl Binaries {
    pub fn new(cache: &Path, key: &Key) -> Self {
        Self { folder: cache.join("programs").join(key.file_stem()) }
    }

    /// Drivers crash on damaged binaries, so one whose header does not match it is not returned.
    pub fn load(&self, source: &str) -> Option<Vec<u8>> {
        let file = fs::read(self.path(source)).ok()?;
        let (stored, binary) = file.split_at_checked(header(source, &[]).len())?;
        (stored == header(source, binary).as_bytes()).then(|| binary.to_vec())
    }

    pub fn save(&self, source: &str, binary: &[u8]) {
        if !binary.is_empty() {
            let file = [header(source, binary).as_bytes(), binary].concat();
            let _ = write_atomically(&self.path(source), &file);
        }
    }

    pub fn forget(&self, source: &str) {
        let _ = fs::remove_file(self.path(source));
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
    fn only_an_intact_binary_of_the_same_source_is_returned() {
        let folder = tempfile::tempdir().unwrap();
        let binaries = Binaries { folder: folder.path().to_owned() };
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
