//! How a debugger matches a stripped binary with its symbols.

use anyhow::Result;
use object::read::macho::{FatArch, MachOFatFile32};
use object::{FileKind, Object};

/// Where the symbols of the binary `name` lie in the debug archive. For ELF, where gdb looks.
pub fn place(name: &str, build_ids: &[String], is_macho: bool) -> String {
    match build_ids.first().and_then(|id| id.split_at_checked(2)) {
        Some(_) if is_macho => format!("{}/{name}", build_ids.join("+")),
        Some((folder, rest)) => format!(".build-id/{folder}/{rest}.debug"),
        None => format!("{name}.debug"),
    }
}

/// ELF's build id, or Mach-O's UUIDs.
pub fn build_ids(bytes: &[u8]) -> Result<Vec<String>> {
    let slices = match FileKind::parse(bytes) {
        Ok(FileKind::MachOFat32) => {
            let fat = MachOFatFile32::parse(bytes)?;
            fat.arches().iter().map(|arch| arch.data(bytes)).collect::<Result<_, _>>()?
        }
        Ok(FileKind::Elf32 | FileKind::Elf64 | FileKind::MachO64) => vec![bytes],
        _ => Vec::new(),
    };
    let mut ids = Vec::new();
    for slice in slices {
        let file = object::File::parse(slice)?;
        let id = file.build_id()?.map(Vec::from).or(file.mach_uuid()?.map(Vec::from));
        ids.extend(id.map(crate::cache::hex));
    }
    Ok(ids)
}
