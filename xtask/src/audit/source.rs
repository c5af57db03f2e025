//! Reading what is to be audited: one binary, a folder, or a zip file such as an APK or an AAR.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use zip::{CompressionMethod, ZipArchive};

use super::binary::{self, Binary, MAX_SIZE, is_binary, printable};
use super::manifest::Manifest;
use super::strings::Strings;

const MANIFEST: &str = "AndroidManifest.xml";
const MAX_MANIFEST: u64 = 16 << 20;
/// How much code is inflated from one package.
const MAX_INFLATED: u64 = 8 << 30;
/// Code deflates to about a third. A large entry that shrank this much is a zip bomb.
const MAX_RATIO: u64 = 200;
const RATIO_APPLIES_FROM: u64 = 16 << 20;

pub struct Source {
    pub container: Container,
    /// By their paths inside the container, with `/` between the parts.
    pub entries: BTreeMap<String, Entry>,
}

pub enum Container {
    /// A single file, and the folder that it lies in.
    File(PathBuf),
    Folder(PathBuf),
    Apk(Manifest),
    Aar(Manifest),
    /// An app bundle, whose manifest is in a format that is not read.
    Aab,
    Zip,
}

pub struct Entry {
    pub code: Result<Vec<(Binary, Strings)>>,
    /// Where its bytes start in a zip file that does not compress it.
    pub stored_at: Option<u64>,
}

pub fn read(path: &Path) -> Result<Source> {
    let cannot = || format!("cannot read {}", path.display());
    let path = std::path::absolute(path).with_context(cannot)?;
    let mut entries = BTreeMap::new();
    if path.is_dir() {
        walk(&path, "", &mut entries)?;
        ensure!(!entries.is_empty(), "{} holds no ELF or Mach-O file", path.display());
        return Ok(Source { container: Container::Folder(path), entries });
    }
    let start = start_of(&path).with_context(cannot)?;
    if start.starts_with(b"PK") {
        return read_zip(&path).with_context(cannot);
    }
    if !is_binary(&start) {
        let what = if start.is_empty() { "empty" } else { "none of them" };
        bail!(
            "audit reads ELF, Mach-O, static archives, APK and AAR: {} is {what}",
            path.display()
        );
    }
    let code = parse(&binary::read_file(&path)?).with_context(cannot)?;
    let name = printable(path.file_name().unwrap_or_default().as_encoded_bytes());
    entries.insert(name, Entry { code: Ok(code), stored_at: None });
    // A loader takes `$ORIGIN` from the file itself, not from a link to it.
    let real = if path.is_symlink() { fs::canonicalize(&path)? } else { path };
    Ok(Source { container: Container::File(real.parent().unwrap_or(&real).to_owned()), entries })
}

fn start_of(path: &Path) -> Result<Vec<u8>> {
    ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
    let mut start = Vec::new();
    File::open(path)?.take(8).read_to_end(&mut start)?;
    Ok(start)
}

fn parse(data: &[u8]) -> Result<Vec<(Binary, Strings)>> {
    let scanned = |binary: Binary| {
        let strings = Strings::scan(&data[binary.range.clone()]);
        (binary, strings)
    };
    Ok(Binary::parse(data)?.into_iter().map(scanned).collect())
}

/// A library of an app that holds no code, such as a Git LFS pointer, must not pass unseen.
fn must_be_code(name: &str) -> bool {
    let mut parts = name.rsplit('/');
    parts.next().is_some_and(|file| file.ends_with(".so") && !file.starts_with("._"))
        && parts.next().is_some_and(|folder| folder.starts_with("arm") && folder.contains('-'))
}

fn walk(folder: &Path, prefix: &str, entries: &mut BTreeMap<String, Entry>) -> Result<()> {
    let cannot = |path: &Path| format!("cannot read {}", path.display());
    for child in fs::read_dir(folder).with_context(|| cannot(folder))? {
        let child = child.with_context(|| cannot(folder))?;
        let path = child.path();
        let name = format!("{prefix}{}", printable(child.file_name().as_encoded_bytes()));
        // Links to folders are not followed, so there is no cycle. A `.dSYM` is never loaded.
        if child.file_type()?.is_dir() && !name.ends_with(".dSYM") {
            walk(&path, &format!("{name}/"), entries)?;
        } else if path.is_file()
            && (must_be_code(&name) || is_binary(&start_of(&path).with_context(|| cannot(&path))?))
        {
            let code = binary::read_file(&path).and_then(|data| parse(&data));
            entries.insert(name, Entry { code, stored_at: None });
        }
    }
    Ok(())
}

fn read_zip(path: &Path) -> Result<Source> {
    let mut zip = ZipArchive::new(BufReader::new(File::open(path)?)).context("it is damaged")?;
    let (mut container, mut entries, mut inflated) = (Container::Zip, BTreeMap::new(), 0);
    for index in 0..zip.len() {
        let mut file = zip.by_index(index).context("it is damaged")?;
        let name = printable(file.name_raw());
        let (size, packed) = (file.size(), file.compressed_size());
        let stored_at =
            file.data_start().filter(|_| file.compression() == CompressionMethod::Stored);
        let mut data = Vec::new();
        let damaged = || format!("{name} is damaged");
        file.by_ref().take(8).read_to_end(&mut data).with_context(damaged)?;
        if name == "base/manifest/AndroidManifest.xml" {
            container = Container::Aab;
        }
        if name != MANIFEST && !is_binary(&data) && !must_be_code(&name) {
            continue;
        }
        let limit = if name == MANIFEST { MAX_MANIFEST } else { MAX_SIZE };
        ensure!(size <= limit, "{name} unpacks to more than {} MiB", limit >> 20);
        ensure!(
            size < RATIO_APPLIES_FROM || size / MAX_RATIO <= packed,
            "{name} unpacks to over {MAX_RATIO} times its size, like a zip bomb"
        );
        inflated += size;
        ensure!(inflated <= MAX_INFLATED, "it unpacks to more than {} GiB", MAX_INFLATED >> 30);
        // Reading past the stated size reaches the end, where the checksum is verified.
        file.take(size + 1).read_to_end(&mut data).with_context(damaged)?;
        ensure!(
            data.len() as u64 == size,
            "{name} is damaged: it is not of the size that it states"
        );
        if name == MANIFEST {
            let manifest = Manifest::parse(&data).with_context(damaged)?;
            container = if manifest.compiled { Container::Apk } else { Container::Aar }(manifest);
        } else {
            entries.insert(name, Entry { code: parse(&data), stored_at });
        }
    }
    if matches!(container, Container::Zip) && entries.is_empty() {
        bail!("it is a zip file with no {MANIFEST} and no ELF or Mach-O file");
    }
    Ok(Source { container, entries })
}
