//! Stripped binaries: mending them, and how a debugger matches them with their symbols.

use anyhow::{Context, Result};
use object::read::macho::{FatArch, LoadCommandVariant, MachOFatFile32, MachOFile64, Segment};
use object::{Endianness, FileKind, Object, macho};
use sha2::{Digest, Sha256};

use crate::binary::Signature;

/// The Mach-O file `bytes` with its string table on a multiple of 8, or `None` if there is nothing
/// to mend, or no way to.
///
/// llvm-objcopy, with which rustc strips too, puts that table straight after a list of 4-byte
/// entries, and dyld refuses that. The padding before the signature has room for the move.
pub fn align_strings(bytes: &[u8]) -> Result<Option<Vec<u8>>> {
    let Ok(file) = MachOFile64::<Endianness>::parse(bytes) else { return Ok(None) };
    let (endian, mut symbols, mut signature, mut linkedit) = (file.endian(), None, None, None);
    for command in file.macho_load_commands()? {
        let command = command?;
        let at = command.raw_data().as_ptr().addr() - bytes.as_ptr().addr();
        match command.variant()? {
            LoadCommandVariant::Symtab(it) => symbols = Some((at, it)),
            LoadCommandVariant::Segment64(it, _) if it.name() == b"__LINKEDIT" => {
                linkedit = Some((at, it));
            }
            LoadCommandVariant::LinkeditData(it) if command.cmd() == macho::LC_CODE_SIGNATURE => {
                signature = Some(it);
            }
            _ => {}
        }
    }
    let Some(((symbols_at, symbols), (linkedit_at, linkedit))) = symbols.zip(linkedit) else {
        return Ok(None);
    };
    let start = symbols.stroff.get(endian) as usize;
    let end = start + symbols.strsize.get(endian) as usize;
    if start % 8 != 4 {
        return Ok(None);
    }
    let mut mended = bytes.to_vec();
    let pages = match signature {
        Some(command) => {
            let padding = bytes.get(end..command.dataoff.get(endian) as usize);
            let has_room = padding.is_some_and(|it| (4..16).contains(&it.len()));
            match Signature::verify(command, endian, bytes) {
                Ok(signature) if signature.is_ad_hoc && has_room => signature.pages,
                _ => return Ok(None),
            }
        }
        None if end == bytes.len() => {
            mended.extend([0; 4]);
            let size = linkedit.filesize.get(endian) + 4;
            let (segment, _) = header::<macho::SegmentCommand64<_>>(&mut mended, linkedit_at)?;
            segment.filesize.set(endian, size);
            segment.vmsize.set(endian, size.max(linkedit.vmsize.get(endian)));
            Vec::new()
        }
        None => return Ok(None),
    };
    mended[start..end + 4].rotate_right(4);
    let (symbols, _) = header::<macho::SymtabCommand<_>>(&mut mended, symbols_at)?;
    symbols.stroff.set(endian, u32::try_from(start + 4)?);
    for (page, at) in pages {
        let hash = Sha256::digest(&mended[page]);
        mended[at..at + hash.len()].copy_from_slice(&hash);
    }
    Ok(Some(mended))
}

fn header<T: object::Pod>(bytes: &mut [u8], at: usize) -> Result<(&mut T, &mut [u8])> {
    object::from_bytes_mut(&mut bytes[at..]).ok().context("a load command is cut short")
}

/// Where the symbols of the binary `name` lie in the debug archive. For ELF and PE, where gdb looks.
pub fn place(name: &str, build_ids: &[String], is_macho: bool) -> String {
    match build_ids.first().and_then(|id| id.split_at_checked(2)) {
        Some(_) if is_macho => format!("{}/{name}", build_ids.join("+")),
        Some((folder, rest)) => format!(".build-id/{folder}/{rest}.debug"),
        None => format!("{name}.debug"),
    }
}

/// ELF's build id, Mach-O's UUIDs, or the GUID of a PE file's CodeView record.
pub fn build_ids(bytes: &[u8]) -> Result<Vec<String>> {
    let slices = match FileKind::parse(bytes) {
        Ok(FileKind::MachOFat32) => {
            let fat = MachOFatFile32::parse(bytes)?;
            fat.arches().iter().map(|arch| arch.data(bytes)).collect::<Result<_, _>>()?
        }
        Ok(FileKind::Elf32 | FileKind::Elf64 | FileKind::MachO64 | FileKind::Pe64) => vec![bytes],
        _ => Vec::new(),
    };
    let mut ids = Vec::new();
    for slice in slices {
        let file = object::File::parse(slice)?;
        let id = file.build_id()?.map(Vec::from).or(file.mach_uuid()?.map(Vec::from));
        // As a GUID is written: its first three numbers are stored with the low byte first.
        let written = |guid: [u8; 16]| {
            [3, 2, 1, 0, 5, 4, 7, 6]
                .map(|at| guid[at])
                .into_iter()
                .chain(guid.into_iter().skip(8))
                .collect()
        };
        let id = id.or(file.pdb_info()?.map(|it| written(it.guid())));
        ids.extend(id.map(crate::support::cache::hex));
    }
    Ok(ids)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;
    use std::process::Command;

    use clforge_testkit::{run, tool, write};
    use object::ObjectSymbol;

    use super::*;
    use crate::binary::{Binary, Mark};

    #[test]
    #[ignore = "needs clang and lld"]
    fn a_stripped_file_is_mended_and_keeps_its_names_and_a_good_signature() {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path().join("a.c"), "extern int far; int *near(void) { return &far; }");
        let after = |program, arguments: &str| {
            run(Command::new(tool(program)).args(arguments.split(' ')).current_dir(&folder))
                .success();
            fs::read(folder.path().join("a")).unwrap()
        };
        let marks = |bytes: &[u8]| {
            Vec::from_iter(Binary::parse(bytes).unwrap().remove(0).marks.into_keys())
        };
        let names = |bytes: &[u8]| {
            let file = object::File::parse(bytes).unwrap();
            Vec::from_iter(file.symbols().map(|symbol| symbol.name().unwrap().to_owned()))
        };
        // Only the first is signed.
        for arch in ["arm64", "x86_64"] {
            let flags =
                "-mlinker-version=609 -fuse-ld=lld -nostdlib -shared -undefined dynamic_lookup";
            let whole =
                after("clang-15", &format!("a.c -o a --target={arch}-apple-macos11 {flags}"));
            assert_eq!(align_strings(&whole).unwrap(), None);
            let stripped = after("llvm-objcopy-15", "--strip-debug a");
            assert_eq!(marks(&stripped), [Mark::MisalignedTable]);
            let mended = align_strings(&stripped).unwrap().unwrap();
            assert_eq!((marks(&mended), names(&mended)), (Vec::new(), names(&whole)));
        }
    }
}
