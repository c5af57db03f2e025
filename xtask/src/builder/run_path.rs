//! Giving a gathered ELF file the RUNPATH that suits its place.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::binary::{Binary, Format};
use crate::support::files;

/// Linked in to keep room for the way to `lib` from a deeper folder.
pub const SPARE: &str = "$ORIGIN/../lib/../lib/../lib/../lib";

/// Takes out the padding of CMake and Meson, which would have the loader search the current folder,
/// and leads from `place` to `lib`. The new text is shorter, so nothing else in the file moves.
pub fn settle(file: &Path, place: &str) -> Result<()> {
    let mut bytes = fs::read(file)?;
    let binary = Binary::parse(&bytes).ok().and_then(|mut all| all.pop());
    let Some(old) = binary.filter(|it| it.format == Format::Elf).map(|it| it.run_paths) else {
        return Ok(());
    };
    let mut new: Vec<_> =
        old.iter().filter(|it| it.bytes().any(|letter| letter != b'X')).cloned().collect();
    if let Some(spare) = new.iter().position(|it| it == SPARE) {
        new.remove(spare);
        new.retain(|it| it != "$ORIGIN/../lib");
        new.push(format!("$ORIGIN/{}lib", "../".repeat(place.matches('/').count())));
    }
    let [old, new] = [old, new].map(|entries| entries.join(":") + "\0");
    let Some(at) = memchr::memmem::find(&bytes, old.as_bytes()).filter(|_| new.len() < old.len())
    else {
        return Ok(());
    };
    // The old text's end stays, since the linker may have let a symbol's name share it.
    bytes[at..at + new.len()].copy_from_slice(new.as_bytes());
    let linked = file.metadata()?.modified()?;
    files::replace(file, bytes)?;
    Ok(files::set_modified(file, linked)?)
}
