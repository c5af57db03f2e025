//! A copy of the sources, for a build that would write into them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use super::listing::{self, Listing};
use super::tree::Tree;
use crate::binary::is_code;
use crate::support::{files, paths};

/// The time of each copied object, library or program, so that make builds its own in its place.
pub const LONG_AGO: SystemTime = SystemTime::UNIX_EPOCH;

/// Brings the copy in `tree` up to date, and gives its folder. What a build left there stays,
/// unless it must start `afresh`.
pub fn update(tree: &Tree, afresh: bool) -> Result<PathBuf> {
    let (from, to, record) =
        (&tree.source, tree.folder.join("source"), tree.folder.join("source.json"));
    let old = fs::read(&record).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let (mut old, new): (Listing, _) = (old.unwrap_or_default(), listing::of(from));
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
        let time = new[name].map(|(_, time)| if old.is_empty() { time } else { SystemTime::now() });
        copy(from, name, &to.join(name), time).with_context(failed)?;
    }
    files::replace(&record, serde_json::to_vec(&new)?)?;
    Ok(to)
}

/// What has no `time` is a folder.
fn copy(sources: &Path, name: &Path, to: &Path, time: Option<SystemTime>) -> Result<()> {
    let from = sources.join(name);
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    let _ = fs::remove_file(to);
    match (time, from.read_link()) {
        // Makefiles ask Git for their version.
        (None, _) if name.ends_with(".git") && cfg!(windows) => {
            files::replace(to, format!("gitdir: {}\n", from.display()))
        }
        (None, _) if name.ends_with(".git") => files::link(&from, to),
        (None, _) => Ok(fs::create_dir_all(to)?),
        // A link that leaves the sources must lead to the same place from the copy.
        (_, Ok(link)) => {
            let real = paths::without_parents(&from.with_file_name(&link));
            files::link(if real.starts_with(sources) { &link } else { &real }, to)
        }
        (Some(time), Err(_)) => {
            fs::copy(&from, to)?;
            let time =
                if is_code(to) { LONG_AGO } else { time.max(LONG_AGO + Duration::from_secs(1)) };
            Ok(files::set_modified(to, time)?)
        }
    }
}
