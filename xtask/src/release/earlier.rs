//! `earlier/`: the releases that a folder held before its present one, each of them whole.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;

use crate::package::manifest::{Manifest, sha256_of};
use crate::support::paths::{last_part, plain_name};

pub const FOLDER: &str = "earlier";

/// Gives the release `new` whatever would be lost when it takes the place of `old`. Returns where
/// in `new` the release of `old` is kept, unless `new` has every byte of it already.
///
/// `old` does not change, so a failure or a power cut at any point loses nothing.
pub fn carry_over(old: &Path, new: &Path) -> Result<Option<PathBuf>> {
    if old.join(FOLDER).exists() {
        share(&old.join(FOLDER), &new.join(FOLDER))?;
    }
    let Ok(manifest) = Manifest::read(old) else { return Ok(None) };
    let mut own = children(old)?;
    own.retain(|name| ![FOLDER, ".DS_Store"].contains(&&**name));
    if own.iter().all(|name| is_within(&old.join(name), &new.join(name))) {
        return Ok(None);
    }
    let version = manifest.artifacts.first().map_or("empty", |it| &it.version);
    let version = version.split('.').map(plain_name).collect::<Vec<_>>().join(".");
    let mut places = (1..).map(|count| Path::new(FOLDER).join(format!("{version}-{count}")));
    let place = places.find(|it| new.join(it).symlink_metadata().is_err()).expect("is endless");
    fs::create_dir_all(new.join(&place))?;
    for name in own {
        share(&old.join(&name), &new.join(&place).join(&name))?;
    }
    Ok(Some(place))
}

fn is_within(old: &Path, new: &Path) -> bool {
    match children(old) {
        Ok(names) => names.iter().all(|name| is_within(&old.join(name), &new.join(name))),
        Err(_) => matches!((sha256_of(old), sha256_of(new)), (Ok(old), Ok(new)) if old == new),
    }
}

/// Gives the file or folder `from` the second name `to`.
fn share(from: &Path, to: &Path) -> Result<()> {
    if !from.symlink_metadata()?.is_dir() {
        // FAT and some shared folders have no hard links.
        return fs::hard_link(from, to).or_else(|_| crate::support::files::copy(from, to));
    }
    fs::create_dir(to)?;
    for child in fs::read_dir(from)? {
        let name = child?.file_name();
        share(&from.join(&name), &to.join(&name))?;
    }
    Ok(())
}

fn children(folder: &Path) -> io::Result<Vec<String>> {
    fs::read_dir(folder)?.map(|child| Ok(last_part(&child?.path()))).collect()
}
