//! A `.tar.gz` or a `.zip` whose bytes depend only on the names and contents of its files.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clforge_targets::Family;
use flate2::Compression;
use flate2::write::GzEncoder;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

/// 2000-01-01. Some tools warn about a time of 0.
const MODIFIED: u64 = 946_684_800;

#[derive(Default)]
pub struct Archive {
    files: BTreeMap<String, PathBuf>,
    links: BTreeMap<String, PathBuf>,
}

impl Archive {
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

    /// Writes it into `folder` as the users of `family` expect it, with every file below `top`, and
    /// returns its name.
    pub fn write(&self, folder: &Path, top: &str, family: Family) -> Result<String> {
        let is_zip = family == Family::Windows;
        let name = format!("{top}.{}", if is_zip { "zip" } else { "tar.gz" });
        let pack = if is_zip { Self::zip } else { Self::tar };
        crate::support::files::replace_with(&folder.join(&name), |file| pack(self, top, file))?;
        Ok(name)
    }

    /// Windows unpacks no links, so each becomes a copy.
    fn zip(&self, top: &str, file: &mut File) -> Result<()> {
        let mut zip = ZipWriter::new(BufWriter::new(file));
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Deflated)
            .last_modified_time(DateTime::from_date_and_time(2000, 1, 1, 0, 0, 0)?)
            .system(zip::System::Unix);
        let mut folded = BTreeMap::new();
        for (name, source) in &self.files {
            check_for_windows(&format!("{top}/{name}"))?;
            if let Some(other) = folded.insert(name.to_lowercase(), name) {
                bail!("{other} and {name} would be one file on Windows: rename one of them");
            }
            let mut append = || {
                let mut file = File::open(source)?;
                let options =
                    options.unix_permissions(if name.starts_with("bin/") { 0o755 } else { 0o644 });
                let is_large = file.metadata()?.len() >= u32::MAX.into();
                zip.start_file(format!("{top}/{name}"), options.large_file(is_large))?;
                anyhow::Ok(io::copy(&mut file, &mut zip)?)
            };
            append().with_context(|| format!("cannot pack {}", source.display()))?;
        }
        Ok(zip.finish()?.flush()?)
    }

    fn tar(&self, top: &str, file: &mut File) -> Result<()> {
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

/// Refuses a path that Windows cannot unpack.
fn check_for_windows(path: &str) -> Result<()> {
    for part in path.split('/') {
        let stem = part.split('.').next().unwrap_or(part).trim_end_matches(' ').to_lowercase();
        let port = stem.strip_prefix("com").or(stem.strip_prefix("lpt"));
        let is_device = matches!(&*stem, "con" | "prn" | "aux" | "nul" | "conin$" | "conout$")
            || port
                .and_then(|it| it.parse().ok())
                .is_some_and(|it: char| "123456789¹²³".contains(it));
        let why = match part.chars().find(|it| *it < ' ' || r#"<>:"\|?*"#.contains(*it)) {
            Some(letter) => format!("no name there holds `{}`", letter.escape_debug()),
            None if is_device => format!("`{stem}` is a device there"),
            None if part.ends_with(['.', ' ']) => "no name there ends in a dot or a space".into(),
            None => continue,
        };
        bail!("Windows could not unpack `{path}`, since {why}: rename it");
    }
    Ok(())
}

#[cfg(unix)]
fn is_executable(metadata: &fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_zip_refuses_the_names_that_windows_cannot_have() {
        let folder = tempfile::tempdir().unwrap();
        let source = clforge_testkit::write(folder.path().join("source"), "text");
        let packs = |name: &str, family| {
            let mut archive = Archive::default();
            archive.add(name, &source).unwrap();
            archive.write(folder.path(), "top", family).is_ok()
        };
        let letters = "<>:\"\\|?*\t".chars().map(|it| format!("a{it}b"));
        let names = ["aux", "d/AUX.tar.gz", "nul .txt", "Com1/a", "lpt²", "a.", "a /b"];
        for name in letters.chain(names.map(String::from)) {
            assert!(!packs(&name, Family::Windows) && packs(&name, Family::Linux), "{name}");
        }
        for name in ["auxiliary", "a.aux", "com", "com10", ".hidden", "a b/é.txt"] {
            assert!(packs(name, Family::Windows), "{name}");
        }
    }
}
