//! Reading what is to be audited: one binary, a folder, or a package and the packages inside it.
//!
//! Every file that is met becomes an [`Entry`], so none can be passed over in silence.

mod appimage;
mod disk;
mod format;
mod limits;
mod squashfs;
mod tarball;
mod zipped;

use std::collections::BTreeMap;
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

pub use self::disk::read;
use self::format::Format;
pub use self::format::{is_library_name, may_name_code};
use self::limits::Budget;
use super::manifest::Manifest;
use super::manifest::proto::Uncompressed;
use super::strings::Strings;
use crate::binary::{Binary, is_binary};

/// By their paths inside the container, with `/` between the parts.
pub type Entries = BTreeMap<String, Entry>;

pub struct Source {
    pub container: Container,
    pub entries: Entries,
}

pub enum Container {
    /// A single file, and the folder that it lies in.
    File(PathBuf),
    Folder(PathBuf),
    /// A tar or zip file that users unpack.
    Archive,
    Jar,
    AppImage,
    /// With its platform tags.
    Wheel(Vec<String>),
    /// An APK, an AAR or an app bundle.
    Android(App),
}

pub struct App {
    pub manifest: Manifest,
    /// The versions of the APK signature scheme that it has a signature of.
    pub schemes: Vec<u8>,
    /// Whether its file is named as Gradle names one that a later step signs.
    pub is_named_unsigned: bool,
    /// What an app bundle says of the APKs that will be made from it.
    pub uncompressed: Option<Uncompressed>,
}

pub struct Entry {
    pub content: Content,
    /// Where its bytes start in a zip file that does not compress it.
    pub stored_at: Option<u64>,
    /// Whether an archive gives it no permission to be executed.
    pub lacks_execute_bit: bool,
}

pub enum Content {
    Code {
        binaries: Vec<(Binary, Strings)>,
        /// What else it holds that is code, and cannot be judged.
        rest: Option<&'static str>,
    },
    Package(Source),
    /// With the path that it leads to.
    Link(String),
    /// Neither machine code nor anything that is known to hold some.
    Data,
    /// What it is, as in "a disk image".
    Unsupported(&'static str),
    Unreadable(anyhow::Error),
}

impl Entry {
    fn new(content: Result<Content>, mode: Option<u32>) -> Self {
        Self {
            content: content.unwrap_or_else(Content::Unreadable),
            stored_at: None,
            lacks_execute_bit: mode.is_some_and(|mode| mode & 0o100 == 0),
        }
    }

    pub fn binaries(&self) -> &[(Binary, Strings)] {
        match &self.content {
            Content::Code { binaries, .. } => binaries,
            _ => &[],
        }
    }
}

impl Source {
    pub fn app(&self) -> Option<&App> {
        match &self.container {
            Container::Android(app) => Some(app),
            _ => None,
        }
    }

    /// The folder on disk that the names of its entries start from.
    pub fn root(&self) -> Option<&Path> {
        match &self.container {
            Container::File(root) | Container::Folder(root) => Some(root),
            _ => None,
        }
    }

    /// Where `path` leads once its links are followed, unless that is out of the package.
    pub fn resolve(&self, path: &str) -> Option<String> {
        const MAX_LINKS: usize = 40;
        let (mut pending, mut parts, mut links) = (Vec::from_iter(path.rsplit('/')), Vec::new(), 0);
        while let Some(part) = pending.pop() {
            match part {
                "" | "." => continue,
                ".." => {
                    // The way back leads only through a folder that is there.
                    let inside = parts.join("/") + "/";
                    self.entries
                        .range(inside.clone()..)
                        .next()
                        .filter(|it| it.0.starts_with(&inside))?;
                    parts.pop();
                }
                _ => parts.push(part),
            }
            if let Some(Entry { content: Content::Link(target), .. }) =
                self.entries.get(&parts.join("/"))
            {
                links += 1;
                if links > MAX_LINKS || target.starts_with('/') {
                    return None;
                }
                parts.pop();
                pending.extend(target.rsplit('/'));
            }
        }
        Some(parts.join("/"))
    }

    pub fn follow(&self, path: &str) -> Option<&Entry> {
        self.entries.get(&self.resolve(path)?)
    }
}

/// What the file `name` holds. Data is not read to its end.
fn content(name: &str, reader: &mut dyn Read, budget: Budget) -> Result<Content> {
    let start = format::start(reader)?;
    let format = Format::of(name, &start);
    let mut reader = Cursor::new(start).chain(reader);
    match format {
        Format::Binary => binary(name, &limits::whole(&mut reader)?, budget),
        Format::Zip => zipped::read(name, Cursor::new(limits::whole(&mut reader)?), budget),
        Format::Tar => tarball::read(&mut reader, budget),
        Format::Compressed(method) => tarball::unpack(name, method, &mut reader, budget),
        Format::Unsupported(what) => Ok(Content::Unsupported(what)),
        Format::Misnamed(what) => bail!("it is {what}, not what its name says"),
        Format::Data => Ok(Content::Data),
    }
}

fn binary(name: &str, data: &[u8], budget: Budget) -> Result<Content> {
    match appimage::is_one(name, data) {
        true => appimage::read(data, budget).context("it is a broken AppImage"),
        false => code(data),
    }
}

fn code(data: &[u8]) -> Result<Content> {
    let scanned = |binary: Binary| {
        let strings = Strings::scan(&data[binary.range.clone()]);
        (binary, strings)
    };
    let rest = hidden_code(data);
    match (Binary::parse(data), rest) {
        (Ok(all), _) => {
            let is_slim = all.iter().any(|it| it.exports.contains("__gnu_lto_slim"));
            let rest = rest.or(is_slim.then_some("GCC's bytecode for link-time optimisation"));
            Ok(Content::Code { binaries: all.into_iter().map(scanned).collect(), rest })
        }
        (Err(_), Some(what)) => Ok(Content::Unsupported(what)),
        (Err(error), None) => Err(error),
    }
}

/// Code that a binary's own headers and symbols say nothing of.
fn hidden_code(data: &[u8]) -> Option<&'static str> {
    if let Ok(archive) = ArchiveFile::parse(data) {
        let mut members = archive.members().map_while(|member| member.ok()?.data(data).ok());
        let is_foreign =
            |bytes| matches!(Format::of("", bytes), Format::Unsupported(_)) && !is_binary(bytes);
        return members.any(is_foreign).then_some("a static archive of bitcode");
    }
    if memchr::memmem::find(&data[..data.len().min(1024)], b"UPX!").is_some() {
        return Some("a program that UPX has packed");
    }
    // On Windows, packers and installers append what they hold.
    let appended = |mark: &[u8]| {
        data.starts_with(b"MZ") && memchr::memmem::rfind(appendix(data), mark).is_some()
    };
    if [&b"NullsoftInst"[..], b"Inno Setup Setup Data", b"7z\xbc\xaf\x27\x1c", b"PK\x05\x06"]
        .into_iter()
        .any(appended)
    {
        return Some("an installer, or an archive that unpacks itself");
    }
    (has_section(data, "pydata") || appended(b"MEI\x0c\x0b\x0a\x0b\x0e"))
        .then_some("a program that PyInstaller has packed")
}

/// What follows a file's last section.
fn appendix(data: &[u8]) -> &[u8] {
    let Ok(file) = object::File::parse(data) else { return &[] };
    let ends = file.sections().filter_map(|it| it.file_range()).map(|(start, size)| start + size);
    data.get(ends.max().unwrap_or(0) as usize..).unwrap_or_default()
}

fn has_section(data: &[u8], name: &str) -> bool {
    object::File::parse(data).is_ok_and(|file| file.section_by_name(name).is_some())
}

/// The path of an archive's member, as it is once unpacked.
fn member_name(raw: &[u8]) -> String {
    let name = crate::binary::printable(raw);
    Vec::from_iter(name.split('/').filter(|part| !matches!(*part, "" | "."))).join("/")
}
