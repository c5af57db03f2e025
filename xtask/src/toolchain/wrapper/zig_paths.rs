//! Keeping this machine's folders out of the runtime that zig compiles and links in.
//!
//! Its debug information would name zig's own folder, and that of whichever build first needed it.
//! No flag reaches those compilations, but a variable of clang's does.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::Result;
use tempfile::NamedTempFile;

use super::response_file;

/// The flags that give zig's `library` folder its lasting name.
pub fn maps(library: &Path) -> impl Iterator<Item = String> {
    // zig names what lies under its current folder by a relative path.
    let relative = env::current_dir().ok().and_then(|here| library.strip_prefix(here).ok());
    let folders = [library].into_iter().chain(relative);
    folders.map(|folder| format!("-ffile-prefix-map={}=/zig", folder.display()))
}

/// Keep the returned file until `zig` has ended.
pub fn hide(zig: &mut Command, library: &Path) -> Result<Option<NamedTempFile>> {
    // The variable has no way to quote a space, so such a flag goes into a file.
    let (spaced, mut flags): (Vec<_>, Vec<_>) = maps(library).partition(|flag| flag.contains(' '));
    let folder = if spaced.is_empty() { None } else { temporary_folder_without_a_space() };
    let file = folder.map(NamedTempFile::new_in).transpose()?;
    if let Some(file) = &file {
        fs::write(file, response_file::join(&spaced))?;
        flags.push(format!("--config={}", file.path().display()));
    }
    flags.push("-fdebug-compilation-dir=.".to_owned());
    zig.env("CCC_OVERRIDE_OPTIONS", format!("# +{}", flags.join(" +")));
    Ok(file)
}

fn temporary_folder_without_a_space() -> Option<PathBuf> {
    let usable = |folder: &PathBuf| folder.is_dir() && !folder.to_string_lossy().contains(' ');
    [env::temp_dir(), "/tmp".into()].into_iter().find(usable)
}
