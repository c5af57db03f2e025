//! An Android program finds the libraries of its archive by its RUNPATH, which old versions of
//! bionic ignore. Such a program states the level that it starts on, whatever its code would serve.

use std::fs;
use std::path::Path;

use anyhow::Result;
use object::{Object, ObjectSection};

use crate::audit::{is_opencl, supplies};
use crate::binary::{Binary, Kind};
use crate::support::paths::last_part;
use crate::support::progress;

pub const RUNPATH_SINCE: u32 = 24;

/// The bytes of `file` with that level in its note, if it is such a program.
pub fn raised(file: &Path) -> Result<Option<Vec<u8>>> {
    let mut bytes = fs::read(file)?;
    let binary = Binary::parse(&bytes)?.remove(0);
    let mut needed = binary.needed.iter().map(|it| &it.name);
    let shipped = needed.find(|name| !supplies(binary.system(), name) && !is_opencl(name));
    let Some(library) = shipped.filter(|_| binary.kind == Kind::Executable) else {
        return Ok(None);
    };
    let elf = object::File::parse(&*bytes)?;
    // The note's three numbers and its name come before the level.
    if let Some((start, 24..)) =
        elf.section_by_name(".note.android.ident").and_then(|it| it.file_range())
    {
        bytes[start as usize + 20..][..4].copy_from_slice(&RUNPATH_SINCE.to_le_bytes());
    }
    let name = last_part(file);
    progress::note(format_args!(
        "{name} needs API level {RUNPATH_SINCE} to find {library} in lib/"
    ));
    Ok(Some(bytes))
}
