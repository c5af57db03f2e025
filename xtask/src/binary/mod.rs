//! What an ELF, Mach-O or PE file is, needs, imports and exports.
//!
//! Linked files are read as a loader reads them, so one without section headers tells as much as
//! any other.

mod elf;
mod elf_layout;
mod joined;
mod macho;
mod macho_layout;
mod marks;
mod pe;
mod relocations;
mod signature;
pub mod symbols;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::fs;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clforge_targets::{Arch, Family, Target, Version};
use object::{Endianness, FileKind, Object, ObjectSymbol};
use serde::Serialize;

use self::joined::{archive, slices};
pub use self::marks::Mark;
pub use self::pe::MANAGED;
pub use self::signature::Signature;

/// The largest file that is read, on disk or inflated from a package.
pub const MAX_SIZE: u64 = 2 << 30;
/// A Java class starts like a universal file with 45 slices or more.
const MAX_SLICES: u8 = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    #[default]
    Elf,
    MachO,
    /// Windows's, and that of its objects.
    Pe,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Executable,
    Library,
    /// An object file, or all those of a static archive that are for one machine.
    Objects,
}

/// The C library that a file was linked against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Libc {
    Android,
    Glibc,
    Musl,
    Apple,
    Windows,
}

impl Libc {
    pub fn family(self) -> Family {
        match self {
            Self::Android => Family::Android,
            Self::Glibc | Self::Musl => Family::Linux,
            Self::Apple => Family::Macos,
            Self::Windows => Family::Windows,
        }
    }
}

impl Display for Libc {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Android => "Android",
            Self::Glibc => "Linux with glibc",
            Self::Musl => "Linux with musl",
            Self::Apple => "macOS",
            Self::Windows => "Windows",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Needed {
    pub name: String,
    /// Whether the file loads without it. ELF cannot say so.
    pub weak: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    /// As C spells it: without Mach-O's leading underscore. An ordinal is written `#1`.
    pub name: String,
    pub version: Option<String>,
    /// Where the linker found it, if the file records that.
    pub library: Option<String>,
    /// Whether the file loads without it.
    pub weak: bool,
}

/// The code for one machine.
#[derive(Clone, Debug, Default)]
pub struct Binary {
    pub format: Format,
    pub kind: Kind,
    pub arch: Arch,
    /// A name for the machine, also where `arch` is `Other`.
    pub machine: String,
    pub is_64_bit: bool,
    /// Where it lies in the file that it was read from.
    pub range: Range<usize>,
    pub interpreter: Option<String>,
    /// The SONAME or the install name.
    pub name: Option<String>,
    pub needed: Vec<Needed>,
    /// RUNPATH, RPATH or `LC_RPATH`, one folder an entry.
    pub run_paths: Vec<String>,
    /// Whether `run_paths` is an RPATH, which is searched before `LD_LIBRARY_PATH`.
    pub legacy_rpath: bool,
    pub imports: Vec<Import>,
    /// The symbol versions that must exist for it to load, such as `GLIBC_2.28`, each with its
    /// library.
    pub needed_versions: Vec<(String, String)>,
    pub defined_versions: BTreeSet<String>,
    pub exports: BTreeSet<String>,
    /// The largest page size at which an ELF file can be mapped.
    pub load_alignment: Option<u64>,
    /// Whether it was linked for one address.
    pub is_fixed: bool,
    pub text_relocations: bool,
    /// Whether `DT_GNU_HASH` is its only hash table.
    pub gnu_hash_only: bool,
    /// The API level in its Android note.
    pub android_api: Option<u32>,
    /// The oldest macOS that loads it.
    pub min_os: Option<Version>,
    /// The oldest Windows that starts it, in the kernel's numbers.
    pub subsystem: Option<Version>,
    /// Whether it carries a code signature, good or not.
    pub signed: bool,
    /// The oldest Linux in its ABI note.
    pub kernel: Option<Version>,
    /// Each with the first thing that showed it.
    pub marks: BTreeMap<Mark, String>,
}

impl Binary {
    /// One binary for each machine that the file has code for.
    pub fn read(path: &Path) -> Result<Vec<Self>> {
        Self::parse(&read_file(path)?).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn parse(data: &[u8]) -> Result<Vec<Self>> {
        ensure!(is_binary(data), "it is not an ELF, Mach-O or PE file, or a static archive");
        let slices = match FileKind::parse(data) {
            Ok(FileKind::MachOFat32) => slices::<object::macho::FatArch32>(data),
            Ok(FileKind::MachOFat64) => slices::<object::macho::FatArch64>(data),
            _ => Ok(std::iter::once(0..data.len()).collect()),
        };
        let mut names = Names::for_file(data);
        let mut binaries = Vec::new();
        for range in slices.context("it is damaged")? {
            let bytes = &data[range.clone()];
            ensure!(!bytes.starts_with(b"!<thin>\n"), "a thin archive holds no code of its own");
            let parsed = match FileKind::parse(bytes) {
                Ok(FileKind::Archive) => archive(bytes, &mut names),
                _ => single(bytes, &mut names).map(|binary| vec![binary]),
            };
            let placed = |binary| Self { range: range.clone(), ..binary };
            binaries.extend(parsed.context("it is damaged")?.into_iter().map(placed));
        }
        ensure!(!binaries.is_empty(), "it holds no ELF, Mach-O or PE code");
        Ok(binaries)
    }

    /// Whether `file` is code of that `format`.
    pub fn is(file: &Path, format: Format) -> bool {
        is_code(file) && Self::read(file).is_ok_and(|all| all[0].format == format)
    }

    pub fn needs(&self, library: &str) -> bool {
        self.needed.iter().any(|needed| needed.name == library)
    }

    /// `None` for an ELF file that names no C library, such as an object or a static program.
    pub fn system(&self) -> Option<Libc> {
        match self.format {
            Format::MachO => return Some(Libc::Apple),
            Format::Pe => return Some(Libc::Windows),
            Format::Elf => {}
        }
        const ANDROID: [&str; 6] =
            ["libc.so", "libm.so", "libdl.so", "liblog.so", "libandroid.so", "libc++_shared.so"];
        let interpreter = self.interpreter.as_deref().map_or("", file_name);
        let musl = self.needed.iter().any(|needed| needed.name.starts_with("libc.musl"));
        let glibc = self.needed_versions.iter().any(|(name, _)| name.starts_with("GLIBC_"));
        if glibc || self.needs("libc.so.6") {
            Some(Libc::Glibc)
        } else if musl || interpreter.starts_with("ld-musl") {
            Some(Libc::Musl)
        } else if self.android_api.is_some() || ANDROID.iter().any(|name| self.needs(name)) {
            Some(Libc::Android)
        } else if interpreter.starts_with("ld-linux") {
            Some(Libc::Glibc)
        } else {
            interpreter.starts_with("linker").then_some(Libc::Android)
        }
    }

    /// Whether it is for the processor and the system of `target`.
    pub fn runs_on(&self, target: &Target) -> bool {
        let is_elfs = matches!(target.family, Family::Linux | Family::Android);
        self.arch == target.arch && self.system().map_or(is_elfs, |it| it.family() == target.family)
    }

    fn mark(&mut self, mark: Mark, seen: impl Into<String>) {
        self.marks.entry(mark).or_insert_with(|| seen.into());
    }

    fn new(format: Format, kind: Kind, arch: Arch, machine: String, is_64_bit: bool) -> Self {
        Self { format, kind, arch, machine, is_64_bit, ..Self::default() }
    }
}

/// Whether a file that starts with these bytes (4 KiB are enough) claims to hold code.
pub fn is_binary(start: &[u8]) -> bool {
    matches!(
        start,
        [0x7f, b'E', b'L', b'F', ..]
            | [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..]
            | [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..]
            | [0xca, 0xfe, 0xba, 0xbe | 0xbf, 0, 0, 0, 0..=MAX_SLICES, ..]
    ) || start.starts_with(b"!<arch>\n")
        || start.starts_with(b"!<thin>\n")
        || pe::is_image(start)
        || pe::is_object(start)
}

/// Whether `file` claims to be machine code, and is no script.
pub fn is_code(file: &Path) -> bool {
    let mut start = Vec::new();
    fs::File::open(file).and_then(|file| file.take(4096).read_to_end(&mut start)).is_ok()
        && is_binary(&start)
}

/// The last part of a path as a binary or a package spells it.
pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// A whole file, unless it is too large or is something that may never end, such as a pipe.
pub(super) fn read_file(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let metadata = fs::metadata(path)?;
        ensure!(metadata.is_file(), "it is not a regular file");
        ensure!(metadata.len() <= MAX_SIZE, "it is larger than {} GiB", MAX_SIZE >> 30);
        Ok(fs::read(path)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Text from a file, with nothing in it that a terminal would act on.
pub(super) fn printable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(char::is_control, "\u{fffd}")
}

/// Copies names out of a file. A damaged one may point every symbol at one huge string, so the
/// total is bounded.
struct Names {
    room: usize,
}

impl Names {
    fn for_file(data: &[u8]) -> Self {
        Self { room: data.len().saturating_mul(8) }
    }

    fn text(&mut self, bytes: &[u8]) -> Result<String> {
        self.room = self.room.checked_sub(bytes.len() + 1).context("its names overlap")?;
        Ok(printable(bytes))
    }

    fn symbol(&mut self, format: Format, bytes: &[u8]) -> Result<String> {
        let bare = bytes.strip_prefix(b"_").filter(|_| format == Format::MachO);
        self.text(bare.unwrap_or(bytes))
    }
}

fn single(data: &[u8], names: &mut Names) -> Result<Binary> {
    let mut binary = match FileKind::parse(data)? {
        FileKind::Elf32 => elf::parse::<object::elf::FileHeader32<Endianness>>(data, names),
        FileKind::Elf64 => elf::parse::<object::elf::FileHeader64<Endianness>>(data, names),
        FileKind::MachO32 => macho::parse::<object::macho::MachHeader32<Endianness>>(data, names),
        FileKind::MachO64 => macho::parse::<object::macho::MachHeader64<Endianness>>(data, names),
        FileKind::Pe32 => pe::parse::<object::pe::ImageNtHeaders32>(data, names),
        FileKind::Pe64 => pe::parse::<object::pe::ImageNtHeaders64>(data, names),
        FileKind::Coff | FileKind::CoffBig => Ok(pe::describe(&object::File::parse(data)?)),
        other => bail!("it holds {other:?} where code should be"),
    }?;
    if binary.kind == Kind::Objects {
        for symbol in object::File::parse(data)?.symbols().filter(|symbol| !symbol.is_local()) {
            let name = names.symbol(binary.format, symbol.name_bytes()?)?;
            if symbol.is_undefined() {
                let weak = symbol.is_weak();
                binary.imports.push(Import { name, version: None, library: None, weak });
            } else {
                binary.exports.insert(name);
            }
        }
    }
    Ok(binary)
}
