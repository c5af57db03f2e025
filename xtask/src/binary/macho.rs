//! One slice of a Mach-O file.

use anyhow::{Result, bail, ensure};
use clforge_targets::{Arch, Version};
use object::read::macho::{LoadCommandVariant, MachHeader, MachOFile};
use object::{Endianness, Object, ObjectSegment, macho};

use super::{Binary, Format, Import, Kind, Mark, Names, Needed, Signature, macho_layout};

pub fn parse<Mach: MachHeader<Endian = Endianness>>(
    data: &[u8],
    names: &mut Names,
) -> Result<Binary> {
    let file = MachOFile::<Mach>::parse(data)?;
    let (header, endian) = (file.macho_header(), file.endian());
    let kind = match header.filetype(endian) {
        macho::MH_OBJECT => Kind::Objects,
        macho::MH_EXECUTE => Kind::Executable,
        macho::MH_DYLIB | macho::MH_BUNDLE | macho::MH_DSYM => Kind::Library,
        other => bail!("Mach-O type {} is neither a program, a library nor an object", other.0),
    };
    let (arch, machine) = match header.cputype(endian) {
        macho::CPU_TYPE_ARM64 => (Arch::Arm64, "arm64".to_owned()),
        macho::CPU_TYPE_X86_64 => (Arch::X86_64, "x86_64".to_owned()),
        macho::CPU_TYPE_X86 => (Arch::Other, "x86".to_owned()),
        other => (Arch::Other, format!("machine {}", other.0)),
    };
    let mut binary = Binary::new(Format::MachO, kind, arch, machine, header.is_type_64());
    let (mut sdk, mut other_platform, mut signature) = (Version::new(0, 0), None, None);
    for command in file.macho_load_commands()? {
        let command = command?;
        let mut string = |at| names.text(command.string(endian, at)?);
        let version = |raw: macho::Version| Version::new(raw.major().into(), raw.minor().into());
        match command.variant()? {
            LoadCommandVariant::Dylib(dylib) => {
                let weak = command.cmd() == macho::LC_LOAD_WEAK_DYLIB;
                binary.needed.push(Needed { name: string(dylib.dylib.name)?, weak });
            }
            LoadCommandVariant::IdDylib(dylib) => binary.name = Some(string(dylib.dylib.name)?),
            LoadCommandVariant::LoadDylinker(dyld) => binary.interpreter = Some(string(dyld.name)?),
            LoadCommandVariant::Rpath(rpath) => binary.run_paths.push(string(rpath.path)?),
            LoadCommandVariant::BuildVersion(build, _)
                if build.platform.get(endian) == macho::PLATFORM_MACOS =>
            {
                binary.min_os = Some(version(build.minos.get(endian)));
                sdk = version(build.sdk.get(endian));
            }
            LoadCommandVariant::BuildVersion(build, _) => {
                let platform = build.platform.get(endian).0;
                other_platform =
                    Some(format!("its LC_BUILD_VERSION has platform {platform}, not 1"));
            }
            LoadCommandVariant::VersionMin(min)
                if command.cmd() == macho::LC_VERSION_MIN_MACOSX =>
            {
                binary.min_os = Some(version(min.version.get(endian)));
                sdk = version(min.sdk.get(endian));
            }
            LoadCommandVariant::VersionMin(_) => {
                other_platform =
                    Some("it has the minimum version of iOS, tvOS or watchOS".to_owned());
            }
            LoadCommandVariant::LinkeditData(it) if command.cmd() == macho::LC_CODE_SIGNATURE => {
                signature = Some(it);
            }
            _ => {}
        }
    }
    binary.signed = signature.is_some();
    if let Some(seen) = other_platform.filter(|_| binary.min_os.is_none()) {
        binary.mark(Mark::OtherPlatform, seen);
    }
    if kind != Kind::Objects {
        let whole = file.segments().all(|segment| segment.data().is_ok());
        ensure!(whole, "it ends in the middle of a segment");
        read_symbols(&file, &mut binary, names)?;
    }
    if kind != Kind::Objects && header.filetype(endian) != macho::MH_DSYM {
        macho_layout::mark(&file, sdk, &mut binary)?;
        match signature.map(|command| Signature::verify(command, endian, data)) {
            Some(Err(why)) => binary.mark(Mark::StaleSignature, why.to_string()),
            Some(Ok(signature)) if signature.pages.is_empty() => {
                binary.mark(
                    Mark::UnreadSignature,
                    "only SHA-256 hashes are checked, and it has none",
                );
            }
            _ => {}
        }
    }
    Ok(binary)
}

fn read_symbols<'data>(
    file: &impl Object<'data>,
    binary: &mut Binary,
    names: &mut Names,
) -> Result<()> {
    for import in file.imports()? {
        let import = import?;
        let name = names.symbol(Format::MachO, import.name().name().unwrap_or_default())?;
        let library = Some(names.text(import.library())?).filter(|name| !name.is_empty());
        binary.imports.push(Import { name, version: None, library, weak: import.is_weak() });
    }
    for export in file.exports()? {
        let export = export?;
        let name = names.symbol(Format::MachO, export.name().name().unwrap_or_default())?;
        binary.exports.insert(name);
    }
    Ok(())
}
