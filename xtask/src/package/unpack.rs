//! Unpacking a release archive that may have come from anywhere.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use flate2::bufread::MultiGzDecoder;
use tar::EntryType;

use crate::project::SETTINGS_FILE;
use crate::support::paths::{Real, goes_only_down};

const MAX_BYTES: u64 = 8 << 30;
const MAX_ENTRIES: usize = 100_000;
const DAMAGED: &str = "it is damaged, or is no .tar.gz or .zip file";

/// Unpacks `archive` into the empty folder `into`, and gives the folder with its `clforge.toml`.
pub fn unpack(archive: &Path, into: &Path) -> Result<PathBuf> {
    let unpacked = extract(archive, into).and_then(|()| top_folder(into));
    unpacked.with_context(|| format!("cannot unpack {}", archive.display()))
}

fn extract(archive: &Path, into: &Path) -> Result<()> {
    ensure!(fs::metadata(archive)?.is_file(), "it is not a file");
    let mut file = BufReader::new(File::open(archive)?);
    // Some browsers take the gzip layer off as they download.
    let stream: Box<dyn Read> = match file.fill_buf()? {
        [] => bail!("it is empty"),
        [b'P', b'K', 3, 4, ..] => return unzip(file, into),
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(file)),
        _ => Box::new(file),
    };
    let mut tar = tar::Archive::new(stream.take(MAX_BYTES));
    let (mut bytes, mut links) = (0, Vec::new());
    for (index, entry) in tar.entries().context(DAMAGED)?.enumerate() {
        let mut entry = entry.map_err(|_| anyhow::anyhow!(DAMAGED))?;
        let path = entry.path()?.into_owned();
        bytes = entry.size().saturating_add(bytes);
        ensure!(index < MAX_ENTRIES, "it has more than {MAX_ENTRIES} entries");
        ensure!(bytes <= MAX_BYTES, "it unpacks to more than {} GiB", MAX_BYTES >> 30);
        let outside = || format!("{path:?} would land outside the folder");
        ensure!(goes_only_down(&path), outside());
        match entry.header().entry_type() {
            EntryType::XGlobalHeader => continue,
            EntryType::Regular | EntryType::Directory => {}
            EntryType::Link => {
                ensure!(entry.link_name()?.is_some_and(|to| goes_only_down(&to)), outside());
            }
            EntryType::Symlink => links.push(path.clone()),
            _ => bail!("{path:?} is neither a file, a folder nor a link"),
        }
        ensure!(!links.iter().any(|link| path != *link && path.starts_with(link)), outside());
        entry.unpack_in(into).with_context(|| format!("at {path:?}"))?;
    }
    // The checksum of a gzip stream comes after the last entry.
    io::copy(&mut tar.into_inner(), &mut io::sink()).context(DAMAGED)?;
    let root = into.real()?;
    for link in links {
        let is_inside = into.join(&link).real().is_ok_and(|to| to.starts_with(&root));
        ensure!(is_inside, "{link:?} is a link to nothing, or to something outside the folder");
    }
    Ok(())
}

fn unzip(file: BufReader<File>, into: &Path) -> Result<()> {
    let mut zip = zip::ZipArchive::new(file).context(DAMAGED)?;
    ensure!(zip.len() <= MAX_ENTRIES, "it has more than {MAX_ENTRIES} entries");
    let mut room = MAX_BYTES;
    for index in 0..zip.len() {
        let entry = zip.by_index(index).context(DAMAGED)?;
        // Older versions of PowerShell write backslashes.
        let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
        ensure!(goes_only_down(name.as_ref()), "{name:?} would land outside the folder");
        ensure!(!entry.is_symlink(), "{name:?} is a link, which Windows does not unpack");
        if name.ends_with('/') {
            continue;
        }
        let path = into.join(&name);
        fs::create_dir_all(path.parent().unwrap_or(into))?;
        room -= io::copy(&mut entry.take(room), &mut File::create(path)?).context(DAMAGED)?;
        ensure!(room > 0, "it unpacks to more than {} GiB", MAX_BYTES >> 30);
    }
    Ok(())
}

fn top_folder(unpacked: &Path) -> Result<PathBuf> {
    let children = fs::read_dir(unpacked)?.filter_map(|child| Some(child.ok()?.path()));
    let mut folders = std::iter::once(unpacked.to_owned()).chain(children);
    let top = folders.find(|folder| folder.join(SETTINGS_FILE).is_file());
    top.with_context(|| format!("it has no {SETTINGS_FILE}, as an archive from `dist` does"))
}

#[cfg(all(test, unix))]
mod tests {
    use std::io::Write;

    use flate2::write::GzEncoder;
    use tar::Header;

    use super::*;

    type Entry<'a> = (EntryType, &'a str, &'a str);
    const SETTINGS: Entry = (EntryType::Regular, "top/clforge.toml", "");

    /// Names go into the header as they are, which `tar`'s own setters would refuse.
    fn archive(entries: &[Entry]) -> Vec<u8> {
        let mut tar = tar::Builder::new(Vec::new());
        for (kind, name, link) in entries {
            let mut header = Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
            header.set_entry_type(*kind);
            header.set_mode(0o755);
            header.set_size(0);
            header.set_cksum();
            tar.append(&header, io::empty()).unwrap();
        }
        tar.into_inner().unwrap()
    }

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    /// Also asserts that nothing appeared beside the folder.
    fn attempt(make: impl FnOnce(&str) -> Vec<u8>) -> Result<(), String> {
        let scratch = tempfile::tempdir().unwrap();
        let (file, into) = (scratch.path().join("a.tar.gz"), scratch.path().join("into"));
        fs::write(&file, make(scratch.path().to_str().unwrap())).unwrap();
        fs::create_dir(&into).unwrap();
        let top = unpack(&file, &into);
        assert_eq!(fs::read_dir(&scratch).unwrap().count(), 2);
        top.map(|top| assert_eq!(top, into.join("top"))).map_err(|error| format!("{error:#}"))
    }

    #[test]
    fn links_that_stay_inside_are_kept_with_or_without_gzip() {
        let entries = [
            SETTINGS,
            (EntryType::Symlink, "./top/lib/a.so", "../clforge.toml"),
            (EntryType::Link, "top/copy", "top/clforge.toml"),
        ];
        assert_eq!(attempt(|_| gzip(&archive(&entries))), Ok(()));
        assert_eq!(attempt(|_| archive(&entries)), Ok(()));
    }

    #[test]
    fn nothing_lands_outside_the_folder() {
        use EntryType::{Link, Regular, Symlink};
        let cases: [&[Entry]; 8] = [
            &[(Regular, "../escaped", "")],
            &[(Regular, "top/../../escaped", "")],
            &[(Regular, "SCRATCH/escaped", "")],
            &[(Symlink, "top/up", "../.."), (Regular, "top/up/escaped", "")],
            &[(Symlink, "top/up", "SCRATCH"), (Regular, "top/up/escaped", "")],
            &[(Symlink, "top/a", ".."), (Symlink, "top/b", "a/..")],
            &[(Symlink, "top/out", "SCRATCH/a.tar.gz")],
            &[(Link, "top/out", "../a.tar.gz")],
        ];
        for case in cases {
            let refusal = attempt(|scratch| {
                let place = |text: &str| text.replace("SCRATCH", scratch);
                let placed: Vec<_> =
                    case.iter().map(|it| (it.0, place(it.1), place(it.2))).collect();
                let entries = placed.iter().map(|(kind, name, link)| (*kind, &**name, &**link));
                gzip(&archive(&Vec::from_iter([SETTINGS].into_iter().chain(entries))))
            });
            assert!(refusal.clone().unwrap_err().contains("outside the folder"), "{refusal:?}");
        }
    }

    #[test]
    fn a_zip_file_is_held_to_the_same() {
        let zipped = |name: &str| {
            let mut zip = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
            for name in [SETTINGS.1, name] {
                zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
            }
            zip.finish().unwrap().into_inner()
        };
        assert_eq!(attempt(|_| zipped(r"top\bin\a.exe")), Ok(()));
        for name in ["../escaped", r"top\..\..\escaped", "SCRATCH/escaped"] {
            let refusal = attempt(|scratch| zipped(&name.replace("SCRATCH", scratch))).unwrap_err();
            assert!(refusal.contains("outside the folder"), "{refusal}");
        }
        assert!(attempt(|_| zipped("top/a")[..60].to_vec()).unwrap_err().contains("damaged"));
    }

    #[test]
    fn other_mistakes_are_named() {
        let whole = gzip(&archive(&[SETTINGS]));
        for (bytes, message) in [
            (Vec::new(), "it is empty"),
            (b"<html>Not found</html>".to_vec(), "damaged"),
            (whole[..whole.len() - 4].to_vec(), "damaged"),
            (archive(&[(EntryType::Regular, "top/bin/app", "")]), "has no clforge.toml"),
            (archive(&[SETTINGS, (EntryType::Fifo, "top/pipe", "")]), "neither a file"),
        ] {
            let error = attempt(|_| bytes).unwrap_err();
            assert!(error.contains(message), "{error}");
        }
    }
}
