//! Files that join several binaries: universal files and static archives.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile};

use super::{Binary, Names, is_binary, printable, single};

/// Where each slice of a universal file lies.
pub fn slices<Fat: FatArch>(data: &[u8]) -> Result<Vec<Range<usize>>> {
    let (mut ranges, mut machines) = (Vec::<Range<usize>>::new(), Vec::new());
    for slice in MachOFatFile::<Fat>::parse(data)?.arches() {
        let (bytes, start) = (slice.data(data)?, usize::try_from(slice.file_range().0)?);
        let range = start..start + bytes.len();
        ensure!(!range.is_empty(), "a slice is empty");
        let is_apart = |other: &Range<usize>| other.end <= start || range.end <= other.start;
        ensure!(ranges.iter().all(is_apart), "its slices overlap");
        // The top byte of a subtype holds capabilities.
        let machine = (slice.cputype().0, slice.cpusubtype().0 & 0xff_ffff);
        ensure!(!machines.contains(&machine), "two slices are for one machine");
        if let [0xce | 0xcf, 0xfa, 0xed, 0xfe, a, b, c, d, _, _, _, _, kind, ..] = *bytes {
            let own = u32::from_le_bytes([a, b, c, d]);
            ensure!(own == machine.0, "a slice is for another machine than its header says");
            let page = if own == object::macho::CPU_TYPE_ARM64.0 { 16384 } else { 4096 };
            let is_mapped = matches!(kind, 2 | 6 | 8);
            ensure!(!is_mapped || start % page == 0, "a slice does not start on a page");
        }
        machines.push(machine);
        ranges.push(range);
    }
    Ok(ranges)
}

/// The members of a static archive, merged by machine as a linker would join them.
pub fn archive(data: &[u8], names: &mut Names) -> Result<Vec<Binary>> {
    let mut merged: Vec<Binary> = Vec::new();
    for member in ArchiveFile::parse(data)?.members() {
        let member = member?;
        let bytes = member.data(data)?;
        // Archives also hold bitcode and Rust's metadata.
        if !is_binary(bytes) {
            continue;
        }
        let object =
            single(bytes, names).with_context(|| format!("in {}", printable(member.name())))?;
        let same = |all: &&mut Binary| all.machine == object.machine && all.format == object.format;
        match merged.iter_mut().find(same) {
            Some(all) => {
                all.imports.extend(object.imports);
                all.exports.extend(object.exports);
                all.min_os = all.min_os.max(object.min_os);
            }
            None => merged.push(object),
        }
    }
    for Binary { imports, exports, .. } in &mut merged {
        imports.retain(|import| !exports.contains(&import.name));
        // A strong reference sorts first, and so outlives a weak one to the same name.
        imports.sort();
        imports.dedup_by(|later, first| later.name == first.name);
    }
    Ok(merged)
}
