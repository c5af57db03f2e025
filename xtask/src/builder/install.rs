//! Following a project's install rules, into a folder that becomes a release.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use walkdir::WalkDir;

use super::Kind;
use super::gather::{Output, place, real_name};
use crate::binary::{Binary, file_name};
use crate::support::cache::Cache;
use crate::support::{files, process};

/// `rules` install below `DESTDIR`, in `prefix`. What is there becomes `stage`.
pub fn install(mut rules: Command, prefix: &str, outputs: &[&Output], stage: &Path) -> Result<()> {
    let whole = stage.with_file_name("installed");
    let _ = fs::remove_dir_all(&whole);
    process::read(rules.env("DESTDIR", &whole), Duration::from_secs(3600))?;
    let prefix = Path::new(prefix).components().filter(|it| matches!(it, Component::Normal(_)));
    let prefix: PathBuf = prefix.collect();
    for entry in WalkDir::new(&whole).into_iter().collect::<Result<Vec<_>, _>>()? {
        let below = entry.path().strip_prefix(&whole)?;
        let to = stage.join(below.strip_prefix(&prefix).unwrap_or(below));
        if !entry.file_type().is_dir() {
            fs::create_dir_all(to.parent().unwrap_or(stage))?;
            fs::rename(entry.path(), &to)?;
            forget_cache(&to)?;
        }
    }
    // A rule is often missing for a shared library that an installed program needs.
    let mut queue: Vec<_> = outputs.iter().filter(|it| it.is_installed).collect();
    let mut left: Vec<_> =
        outputs.iter().filter(|it| !it.is_installed && it.kind == Kind::Cdylib).collect();
    while let Some(user) = queue.pop().map(|it| Binary::read(&it.path).unwrap_or_default()) {
        let is_needed = |library: &mut &&Output| {
            let mut needed = user.iter().flat_map(|it| &it.needed);
            needed.any(|it| {
                real_name(&library.path.with_file_name(file_name(&it.name)))
                    == real_name(&library.path)
            })
        };
        for library in left.extract_if(.., is_needed) {
            place(library, stage)?;
            queue.push(library);
        }
    }
    Ok(())
}

/// An installed CMake package or pkg-config file names the OpenCL library that it was linked
/// with, which lies in this machine's cache.
fn forget_cache(file: &Path) -> Result<()> {
    let (library, prefix) = match file.extension().and_then(|it| it.to_str()) {
        _ if file.is_symlink() => return Ok(()),
        Some("cmake") => ("OpenCL", "$${_IMPORT_PREFIX}"),
        Some("pc") => ("-lOpenCL", "$${prefix}"),
        _ => return Ok(()),
    };
    let cache = regex_lite::escape(&Cache::open()?.path("").to_string_lossy());
    let libraries = regex_lite::Regex::new(&format!(r#"{cache}[^\s;">]*/(lib)?OpenCL[^\s;">]*"#))?;
    let folders = regex_lite::Regex::new(&format!(r#"{cache}[^\s;">]*"#))?;
    let Ok(text) = fs::read_to_string(file) else { return Ok(()) };
    let text = folders.replace_all(&libraries.replace_all(&text, library), prefix).into_owned();
    files::update(file, text.as_bytes(), None).map(drop)
}
