//! A Windows program, library or object.

use anyhow::{Result, ensure};
use clforge_targets::{Arch, Version};
use object::read::pe::{ImageNtHeaders, ImageOptionalHeader, PeFile};
use object::{Architecture, ImportFlags, NameOrOrdinal, Object, ObjectKind, ObjectSection, pe};

use super::{Binary, Format, Import, Kind, Names, Needed};

/// The machine of a file that holds only .NET's own code.
pub const MANAGED: &str = ".NET";

/// What it is, and for which machine. That is all that an object's headers say.
pub fn describe<'data>(file: &impl Object<'data>) -> Binary {
    let kind = match file.kind() {
        ObjectKind::Relocatable => Kind::Objects,
        ObjectKind::Dynamic => Kind::Library,
        _ => Kind::Executable,
    };
    let (arch, machine) = match file.architecture() {
        Architecture::X86_64 => (Arch::X86_64, "x86_64"),
        Architecture::Aarch64 => (Arch::Arm64, "arm64"),
        Architecture::Arm => (Arch::Arm, "arm"),
        Architecture::I386 => (Arch::Other, "x86"),
        _ => (Arch::Other, "unknown"),
    };
    Binary::new(
        Format::Pe,
        kind,
        arch,
        machine.to_owned(),
        matches!(arch, Arch::X86_64 | Arch::Arm64),
    )
}

pub fn parse<Pe: ImageNtHeaders>(data: &[u8], names: &mut Names) -> Result<Binary> {
    let file = PeFile::<Pe>::parse(data)?;
    ensure!(file.sections().all(|it| it.data().is_ok()), "it ends in the middle of a section");
    let (mut binary, header) = (describe(&file), file.nt_headers().optional_header());
    let (major, minor) = (header.major_subsystem_version(), header.minor_subsystem_version());
    binary.subsystem = Some(Version::new(major.into(), minor.into()));
    if file.data_directory(pe::IMAGE_DIRECTORY_ENTRY_COM_DESCRIPTOR).is_some() && !binary.is_64_bit
    {
        binary.machine = MANAGED.to_owned();
    }
    for import in file.imports()? {
        let import = import?;
        let name = match import.name() {
            NameOrOrdinal::Name(name) => names.text(name)?,
            NameOrOrdinal::Ordinal(number) => format!("#{number}"),
        };
        let (library, weak) = (
            names.text(import.library())?,
            matches!(import.flags(), ImportFlags::Pe { delay: true }),
        );
        if binary.needed.last().is_none_or(|last| last.name != library) {
            binary.needed.push(Needed { name: library.clone(), weak });
        }
        binary.imports.push(Import { name, version: None, library: Some(library), weak });
    }
    binary.needed.sort_by(|a, b| (&a.name, a.weak).cmp(&(&b.name, b.weak)));
    binary.needed.dedup_by(|later, first| later.name == first.name);
    for export in file.export_table()?.map(|it| it.exports()).transpose()?.unwrap_or_default() {
        binary.exports.insert(format!("#{}", export.ordinal.0));
        binary.exports.extend(export.name.map(|name| names.text(name)).transpose()?);
    }
    Ok(binary)
}

/// Whether a file that starts so is a program or a library, and not one for DOS or a text.
pub fn is_image(start: &[u8]) -> bool {
    let header = start.get(60..64).map(|it| u32::from_le_bytes([it[0], it[1], it[2], it[3]]));
    let header = header.and_then(|at| start.get(at as usize..));
    start.starts_with(b"MZ") && header.is_some_and(|it| it.starts_with(b"PE\0\0"))
}

/// An object has no mark: this is a header for x86-64 or arm64 that states no optional header, or
/// that of a big object.
pub fn is_object(start: &[u8]) -> bool {
    matches!(start, [0x64, 0x86 | 0xaa, ..] if start.get(16..18) == Some(&[0, 0]))
        || start.starts_with(b"\0\0\xff\xff\x02\0")
}
