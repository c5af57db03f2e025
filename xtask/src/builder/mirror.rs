//! A copy of the sources, for a build that would write into them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::tree::Tree;
use crate::binary::is_code;
use crate::support::{files, paths};

/// The time of each copied object, library or program, so that make builds its own in its place.
pub const LONG_AGO: SystemTime = SystemTime::UNIX_EPOCH;

/// The length and the time of each file, by its relative path.
type Listing = BTreeMap<PathBuf, (u64, SystemTime)>;

/// Brings the copy in `tree` up to date, and gives its folder. What a build left there stays,
/// unless it must start `afresh`.
pub fn update(tree: &Tree, afresh: bool) -> Result<PathBuf> {
    let (from, to, record) =
        (&tree.source, tree.folder.join("source"), tree.folder.join("source.json"));
    let old = fs::read(&record).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let (mut old, new): (Listing, _) = (old.unwrap_or_default(), listing(from)?);
    let is_changed = |old: &Listing, name: &PathBuf| old.get(name) != new.get(name);
    // make sees neither that its rules have changed, nor a library whose copy is always old.
    let is_unseen = |name: &PathBuf| {
        let file = paths::last_part(name).to_lowercase();
        file.contains("makefile") || file.ends_with(".mk") || is_code(&from.join(name))
    };
    if afresh || old.is_empty() || new.keys().any(|it| is_changed(&old, it) && is_unseen(it)) {
        let _ = (fs::remove_file(&record), fs::remove_dir_all(&to));
        old.clear();
    }
    for gone in old.keys().filter(|name| is_changed(&old, name)) {
        let _ = fs::remove_file(to.join(gone));
    }
    for name in new.keys().filter(|name| is_changed(&old, name)) {
        let failed = || format!("cannot copy {}", from.join(name).display());
        // A first copy keeps the order of the times. A later one is newer than what was built.
        let time = if old.is_empty() { new[name].1 } else { SystemTime::now() };
        copy(from, name, &to.join(name), time).with_context(failed)?;
    }
    files::replace(&record, serde_json::to_vec(&new)?)?;
    Ok(to)
}

fn listing(folder: &Path) -> Result<Listing> {
    let is_output =
        |path: &Path| ["CACHEDIR.TAG", "sbom.cdx.json"].iter().any(|it| path.join(it).exists());
    let is_taken = |it: &walkdir::DirEntry| {
        let is_staging = it.path().extension().is_some_and(|end| end == "clforge");
        it.depth() == 0 || !(is_staging || it.file_type().is_dir() && is_output(it.path()))
    };
    let (mut files, mut walk) =
        (Listing::new(), WalkDir::new(folder).into_iter().filter_entry(is_taken));
    while let Some(entry) = walk.next() {
        let entry = entry?;
        let (name, about) = (entry.path().strip_prefix(folder)?.to_owned(), entry.metadata()?);
        if about.is_dir() {
            if entry.file_name() == ".git" {
                walk.skip_current_dir();
            }
            files.insert(name, (0, LONG_AGO));
        } else if about.is_file() || about.is_symlink() {
            files.insert(name, (about.len(), about.modified()?));
        }
    }
    Ok(files)
}

fn copy(sources: &Path, name: &Path, to: &Path, time: SystemTime) -> Result<()> {
    let from = sources.join(name);
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    let _ = fs::remove_file(to);
    match from.read_link() {
        // A link that leaves the sources must lead to the same place from the copy.
        Ok(link) => {
            let real = paths::without_parents(&from.with_file_name(&link));
            files::link(if real.starts_with(sources) { &link } else { &real }, to)
        }
        // Makefiles ask Git for their version.
        Err(_) if from.is_dir() && name.ends_with(".git") => files::link(&from, to),
        Err(_) if from.is_dir() => Ok(fs::create_dir_all(to)?),
        Err(_) => {
            fs::copy(&from, to)?;
            let time =
                if is_code(to) { LONG_AGO } else { time.max(LONG_AGO + Duration::from_secs(1)) };
            Ok(File::open(to)?.set_modified(time)?)
        }
    }
}
