//! Telling what a file is from its first bytes and its name.

use std::io::{self, Read};

use crate::binary::{file_name, is_binary};

pub enum Format {
    Binary,
    Zip,
    Tar,
    Compressed(Method),
    /// It is code or may hold some, and there is no reader for it.
    Unsupported(&'static str),
    /// Its name promises code or an archive, and it is this instead.
    Misnamed(&'static str),
    Data,
}

#[derive(Clone, Copy)]
pub enum Method {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

const UNSUPPORTED_STARTS: [(&[u8], &str); 17] = [
    (b"!<arch>\ndebian-binary", "a Debian package"),
    (b"\xed\xab\xee\xdb", "an RPM package"),
    (b"xar!\0", "a macOS installer"),
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive"),
    (b"Rar!\x1a\x07", "a RAR archive"),
    (b"MSCF\0\0\0\0", "a cabinet archive"),
    (b"07070100", "a cpio archive"),
    (b"hsqs", "a snap or another bare squashfs image"),
    (b"flatpak\0", "a Flatpak bundle"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4"),
    (b"LZIP\x01", "compressed with lzip"),
    (b"\x1f\x9d\x90", "compressed with compress"),
    (b"\0asm", "WebAssembly"),
    (b"BC\xc0\xde", "LLVM bitcode"),
    (b"\xde\xc0\x17\x0b", "LLVM bitcode"),
    (b"PK\x07\x08", "a part of a split zip file"),
    (b"Salted__", "encrypted"),
];

/// These have no mark at their start, or one that data has too.
const UNSUPPORTED_ENDINGS: [(&str, &str); 8] = [
    ("dmg", "a disk image"),
    ("iso", "a disk image"),
    ("img", "a disk image"),
    ("msi", "a Windows installer"),
    ("asar", "an Electron archive"),
    ("lzma br", "compressed with LZMA or Brotli"),
    ("cpio deb rpm 7z rar snap flatpak", "a package of a kind that is not read"),
    ("gpg age", "encrypted"),
];

const ARCHIVE_ENDINGS: &str =
    "aab aar apk apks appimage bz2 gz ipa jar tar tbz2 tgz txz whl xapk xz zip zst";

/// As much of a file as [`Format::of`] looks at.
pub fn start(reader: &mut dyn Read) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    reader.take(4096).read_to_end(&mut start)?;
    if start.starts_with(b"#!") {
        // An installer's payload follows its script.
        reader.take(1 << 20).read_to_end(&mut start)?;
    }
    Ok(start)
}

impl Format {
    pub fn of(path: &str, start: &[u8]) -> Self {
        // Debugging information is never loaded, and `._NAME` holds a Mac's file attributes.
        if path.contains(".dSYM/") || start.starts_with(b"\0\x05\x16\x07") {
            return Self::Data;
        }
        let is_tar = start.get(257..262) == Some(b"ustar");
        let known = UNSUPPORTED_STARTS.iter().find(|(mark, _)| start.starts_with(mark));
        match (known, start) {
            _ if is_tar && !is_binary(start) && !start.starts_with(b"PK\x03\x04") => Self::Tar,
            (Some((_, what)), _) => Self::Unsupported(what),
            _ if is_binary(start) => Self::Binary,
            (_, [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..]) => Self::Zip,
            (_, [0x1f, 0x8b, 8, ..]) => Self::Compressed(Method::Gzip),
            (_, [b'B', b'Z', b'h', b'1'..=b'9', ..]) => Self::Compressed(Method::Bzip2),
            (_, [0xfd, b'7', b'z', b'X', b'Z', 0, ..]) => Self::Compressed(Method::Xz),
            (_, [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..]) => {
                Self::Compressed(Method::Zstd)
            }

            (_, [b'#', b'!', ..]) if start.contains(&0) => {
                Self::Unsupported("a script with a binary payload")
            }
            (_, [b'#', b'!', ..]) if !has_ending(path, ARCHIVE_ENDINGS) => Self::Data,
            _ => Self::by_name(path, start),
        }
    }

    fn by_name(path: &str, start: &[u8]) -> Self {
        let is_linker_script = ["/*", "INPUT", "GROUP", "OUTPUT_FORMAT"]
            .iter()
            .any(|word| start.starts_with(word.as_bytes()));
        if let Some((_, what)) = UNSUPPORTED_ENDINGS.iter().find(|(it, _)| has_ending(path, it)) {
            Self::Unsupported(what)
        } else if start.starts_with(b"version https://git-lfs") && may_name_code(path) {
            Self::Misnamed("a Git LFS pointer")
        } else if start.is_empty()
            && (has_ending(path, "a") || is_in_bin(path) && may_name_code(path))
        {
            Self::Misnamed("empty")
        } else if has_ending(path, "tar") && start.len() >= 1024 {
            // The oldest kind of tar file has no mark.
            Self::Tar
        } else if has_ending(path, ARCHIVE_ENDINGS)
            || has_ending(path, "exe dll pyd")
            || is_library_name(path) && !is_linker_script
        {
            Self::Misnamed(if start.is_empty() { "empty" } else { "damaged or of another format" })
        } else {
            Self::Data
        }
    }
}

fn is_in_bin(path: &str) -> bool {
    path.rsplit('/').nth(1) == Some("bin")
}

pub fn has_ending(path: &str, endings: &str) -> bool {
    let ending = file_name(path).rsplit_once('.').map(|(_, ending)| ending);
    ending.is_some_and(|ending| endings.split(' ').any(|it| it.eq_ignore_ascii_case(ending)))
}

/// As `libz.so`, `libz.so.1.3` or `libz.dylib`.
pub fn is_library_name(path: &str) -> bool {
    has_ending(without_version(path), "so dylib")
}

/// Whether this could be the name of a program, a library, an archive or a folder.
pub fn may_name_code(path: &str) -> bool {
    let name = without_version(file_name(path));
    !name.contains('.')
        || has_ending(name, "so dylib a bin exe dll pyd")
        || has_ending(name, ARCHIVE_ENDINGS)
}

fn without_version(mut name: &str) -> &str {
    while let Some((rest, _)) = name.rsplit_once('.').filter(|(_, it)| it.parse::<u32>().is_ok()) {
        name = rest;
    }
    name
}
