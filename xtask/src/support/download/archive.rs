//! Checking a downloaded archive against its pin, and unpacking it.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::support::cache::{hex, sha256};

/// The most that is read of an archive whose bytes are not vouched for.
const MAX_UNPINNED: u64 = 1 << 30;

/// What an archive must be. Digests are in lower-case hexadecimal.
#[derive(Clone, Copy, Debug)]
pub enum Pin {
    Sha256(&'static str),
    /// For a publisher who gives no other sum.
    Sha1(&'static str),
    /// For a tar file that its server packs anew each time. Only the regular files that are or lie
    /// `under` one of these paths count, and only they are unpacked. `sha256` is what this prints:
    ///
    /// `find UNDER... -type f | LC_ALL=C sort | xargs sha256sum | sha256sum`
    Contents {
        sha256: &'static str,
        under: &'static [&'static str],
    },
}

impl Pin {
    pub fn digest(&self) -> &'static str {
        match *self {
            Self::Sha256(digest) | Self::Sha1(digest) | Self::Contents { sha256: digest, .. } => {
                digest
            }
        }
    }

    pub(super) fn has_stable_bytes(&self) -> bool {
        !matches!(self, Self::Contents { .. })
    }

    pub(super) fn check(&self, file: &Path) -> Result<()> {
        let (name, found) = match self {
            Self::Sha256(_) => ("SHA-256", digest_of::<Sha256>(File::open(file)?)?),
            Self::Sha1(_) => ("SHA-1", digest_of::<sha1::Sha1>(File::open(file)?)?),
            Self::Contents { .. } => {
                ("digest of contents", self.contents(file).context("it is no whole tar file")?)
            }
        };
        let pinned = self.digest();
        ensure!(found == pinned, "it is not the pinned file: its {name} is {found}, not {pinned}");
        Ok(())
    }

    /// Taken from the archive, since some file systems merge names that differ only in case.
    fn contents(&self, file: &Path) -> Result<String> {
        let mut files = Vec::new();
        for entry in tar::Archive::new(decompressed(file)?.take(MAX_UNPINNED)).entries()? {
            let entry = entry?;
            if self.covers(&entry) {
                files.push((name(&entry), digest_of::<Sha256>(entry)?));
            }
        }
        files.sort();
        let lines = files.iter().map(|(name, digest)| format!("{digest}  {name}\n"));
        Ok(sha256(lines.collect::<String>()))
    }

    fn covers(&self, entry: &tar::Entry<impl Read>) -> bool {
        let Self::Contents { under, .. } = self else { return true };
        let name = name(entry);
        entry.header().entry_type().is_file()
            && !name.contains('\n')
            && under.iter().any(|it| Path::new(&name).starts_with(it))
    }
}

/// `file` has passed [`Pin::check`].
pub fn unpack(file: &Path, pin: &Pin, folder: &Path) -> Result<()> {
    let zip = || anyhow::Ok(zip::ZipArchive::new(BufReader::new(File::open(file)?))?);
    match file.extension().and_then(|it| it.to_str()) {
        Some("zip") => Ok(zip()?.extract(folder)?),
        // A zip of two tar files: the package's files, and its `info` folder.
        Some("conda") => {
            let mut zip = zip()?;
            for index in 0..zip.len() {
                let part = zip.by_index(index)?;
                if part.name_raw().ends_with(b".tar.zst") {
                    untar(ruzstd::decoding::StreamingDecoder::new(part)?, pin, folder)?;
                }
            }
            Ok(())
        }
        _ => untar(decompressed(file)?, pin, folder),
    }
}

fn untar(stream: impl Read, pin: &Pin, folder: &Path) -> Result<()> {
    let limit = if pin.has_stable_bytes() { u64::MAX } else { MAX_UNPINNED };
    for entry in tar::Archive::new(stream.take(limit)).entries()? {
        let mut entry = entry?;
        if pin.covers(&entry) {
            // A server's clock must not decide what a build takes to be out of date.
            entry.set_preserve_mtime(false);
            entry.unpack_in(folder)?;
        }
    }
    Ok(())
}

fn name(entry: &tar::Entry<impl Read>) -> String {
    String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned()
}

fn decompressed(file: &Path) -> io::Result<Box<dyn Read>> {
    let stream = BufReader::new(File::open(file)?);
    Ok(match file.extension().is_some_and(|it| it == "bz2") {
        true => Box::new(bzip2::bufread::MultiBzDecoder::new(stream)),
        false => Box::new(flate2::bufread::MultiGzDecoder::new(stream)),
    })
}

fn digest_of<D: Digest>(mut stream: impl Read) -> io::Result<String> {
    let (mut digest, mut chunk) = (D::new(), vec![0; 1 << 16]);
    loop {
        match stream.read(&mut chunk)? {
            0 => return Ok(hex(digest.finalize())),
            length => digest.update(&chunk[..length]),
        }
    }
}
