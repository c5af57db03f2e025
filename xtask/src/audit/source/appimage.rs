//! AppImages: a small ELF launcher, followed by a file system that it mounts.

use anyhow::{Context, Result, ensure};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, FileKind, elf};

use super::format::has_ending;
use super::limits::Budget;
use super::{Container, Content, Entry, Source, has_section, squashfs};

/// `strip` and some container tools wipe the mark in the header, and leave the launcher's sections.
pub fn is_one(name: &str, data: &[u8]) -> bool {
    data.starts_with(&elf::ELFMAG)
        && (matches!(data.get(8..11), Some(b"AI\x01" | b"AI\x02"))
            || has_ending(name, "appimage")
            || has_section(data, ".upd_info") && has_section(data, ".sha256_sig"))
}

pub fn read(data: &[u8], budget: Budget) -> Result<Content> {
    if data.get(8..11) == Some(b"AI\x01") {
        return Ok(Content::Unsupported("an AppImage of type 1"));
    }
    let end = match FileKind::parse(data)? {
        FileKind::Elf32 => end_of_launcher::<elf::FileHeader32<Endianness>>(data),
        _ => end_of_launcher::<elf::FileHeader64<Endianness>>(data),
    }?;
    let (launcher, image) = data.split_at_checked(end).context("its launcher is cut short")?;
    if image.starts_with(b"DWARFS") {
        return Ok(Content::Unsupported("an AppImage with a DwarFS file system"));
    }
    ensure!(
        image.starts_with(b"hsqs"),
        "no squashfs follows its launcher, as after `strip`, `patchelf` or a cut download"
    );
    let Some(mut entries) = squashfs::read(image, budget.inside()?).context("in its squashfs")?
    else {
        return Ok(Content::Unsupported("an AppImage compressed with LZO, LZ4 or LZMA"));
    };
    entries.insert("(launcher)".to_owned(), Entry::new(super::code(launcher), None));
    let source = Source { container: Container::AppImage, entries };
    let start = source.follow("AppRun").context("it has no AppRun to start")?;
    ensure!(!start.lacks_execute_bit, "its AppRun is not executable");
    Ok(Content::Package(source))
}

/// As the launcher itself works it out: the end of its section table or of its last section.
fn end_of_launcher<Elf: FileHeader<Endian = Endianness>>(data: &[u8]) -> Result<usize> {
    let header = Elf::parse(data)?;
    let endian = header.endian()?;
    let sections = header.section_headers(endian, data)?;
    let table = (header.e_shoff(endian).into(), size_of_val(sections) as u64);
    let last = sections.last().and_then(|section| section.file_range(endian)).unwrap_or_default();
    let end = |(start, length): (u64, u64)| start.saturating_add(length);
    Ok(end(table).max(end(last)).try_into()?)
}
