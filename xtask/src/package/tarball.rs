//! A `.tar.gz` whose bytes depend only on the names and contents of its files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;

/// 2000-01-01. Some tools warn about a time of 0.
const MODIFIED: u64 = 946_684_800;

#[derive(Default)]
pub struct Tarball {
    files: BTreeMap<String, PathBuf>,
    links: BTreeMap<String, PathBuf>,
}

impl Tarball {
    pub fn add(&mut self, name: impl Into<String>, source: impl Into<PathBuf>) -> Result<()> {
        let (name, source) = (name.into(), source.into());
        if let Some(other) = self.files.get(&name) {
            let same = fs::read(other)? == fs::read(&source)?;
            ensure!(same, "{} and {} would both be {name}", other.display(), source.display());
        }
        self.files.insert(name, source);
        Ok(())
    }

    /// As [`Self::add`], but a link stays a link.
    pub fn add_as_it_is(&mut self, name: &str, source: &Path) -> Result<()> {
        self.links.extend(source.read_link().map(|target| (name.to_owned(), target)));
        self.add(name, source)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// Writes `TOP.tar.gz` into `folder`, with every file below `top`, and returns its name.
    pub fn write(&self, folder: &Path, top: &str) -> Result<String> {
        let name = format!("{top}.tar.gz");
        crate::support::files::replace_with(&folder.join(&name), |file| self.pack(top, file))?;
        Ok(name)
    }

    fn pack(&self, top: &str, file: &mut File) -> Result<()> {
        let file = BufWriter::new(file);
        let mut tar = tar::Builder::new(GzEncoder::new(file, Compression::default()));
        for (name, source) in &self.files {
            let mut append = || {
                let mut header = tar::Header::new_gnu();
                header.set_mtime(MODIFIED);
                header.set_uid(0);
                header.set_gid(0);
                if let Some(target) = self.links.get(name) {
                    header.set_entry_type(tar::EntryType::Symlink);
                    header.set_size(0);
                    header.set_mode(0o777);
                    return tar.append_link(&mut header, format!("{top}/{name}"), target);
                }
                let file = File::open(source)?;
                let metadata = file.metadata()?;
                header.set_size(metadata.len());
                let runs = name.starts_with("bin/") || is_executable(&metadata);
                header.set_mode(if runs { 0o755 } else { 0o644 });
                tar.append_data(&mut header, format!("{top}/{name}"), file)
            };
            append().with_context(|| format!("cannot pack {}", source.display()))?;
        }
        Ok(tar.into_inner()?.finish()?.flush()?)
    }
}

#[cfg(unix)]
fn is_executable(metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    false
}
