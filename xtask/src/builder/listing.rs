//! What a folder of sources holds, to tell what has changed since an earlier build.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use crate::project::outputs::is_output;
use crate::project::{SETTINGS_FILE, repository};
use crate::support::files;
use crate::support::paths::Real;

/// The length and the time of each file, and nothing for a folder, by its relative path.
pub type Listing = BTreeMap<PathBuf, Option<(u64, SystemTime)>>;

/// Builds and releases are left out. A link to a neighbouring folder counts as that folder.
pub fn of(folder: &Path) -> Listing {
    let near = repository(folder).or(folder.parent()).unwrap_or(folder);
    let is_neighbour = |real: PathBuf| {
        let is_apart = !real.starts_with(folder) && !folder.starts_with(&real);
        real.is_dir() && real.starts_with(near) && is_apart
    };
    let mut files = Listing::new();
    for link in add(folder, folder, &mut files) {
        if link.real().is_ok_and(is_neighbour) {
            add(&link, folder, &mut files);
        }
    }
    files
}

/// Adds what lies in `folder` by its path from `root`, and gives the links among that.
fn add(folder: &Path, root: &Path, files: &mut Listing) -> Vec<PathBuf> {
    let is_taken = |it: &DirEntry| {
        let is_gits = it.path().parent().is_some_and(|above| above.ends_with(".git"));
        it.depth() == 0 || !is_gits && (it.path_is_symlink() || !is_output(it.path()))
    };
    let mut links = Vec::new();
    for entry in WalkDir::new(folder).into_iter().filter_entry(is_taken).flatten() {
        let name = entry.path().strip_prefix(root).unwrap_or(entry.path()).to_owned();
        let Ok(about) = entry.metadata() else { continue };
        if about.is_dir() || entry.depth() == 0 {
            files.insert(name, None);
        } else if about.is_file() || about.is_symlink() {
            files.insert(name, about.modified().ok().map(|time| (about.len(), time)));
            links.extend(about.is_symlink().then(|| entry.into_path()));
        }
    }
    links
}

/// What a build system can be trusted to follow, with nothing left over.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Follows {
    NoChange,
    NewerFiles,
}

/// Removes the `build` folder of a release, unless it was last built with these `settings` and
/// from these `sources`. A build would keep the copy of a deleted kernel, and the object of a file
/// that an older one has replaced.
pub fn remove_if_stale(
    build: &Path,
    sources: &Path,
    settings: &str,
    follows: Follows,
) -> Result<()> {
    let record = build.with_added_extension("json");
    let recorded = record.metadata().and_then(|it| it.modified()).ok();
    let mut new = of(repository(sources).unwrap_or(sources));
    new.retain(|name, it| it.is_some() && !name.ends_with(SETTINGS_FILE));
    let holds = |(before, old): (String, Listing)| {
        let is_followed = |(name, was): (&PathBuf, &Option<(u64, SystemTime)>)| {
            let now = new.get(name).copied().flatten();
            now == *was || now.map(|it| it.1) > recorded
        };
        before == settings
            && (old == new || follows == Follows::NewerFiles && old.iter().all(is_followed))
    };
    let old = fs::read(&record).ok().and_then(|json| serde_json::from_slice(&json).ok());
    if !old.is_some_and(holds) && build.exists() {
        fs::remove_dir_all(build)?;
    }
    // A name that is no text has no place in JSON, and so no record.
    files::replace(&record, serde_json::to_vec(&(settings, new)).unwrap_or_default())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::package::sources::Sources;

    #[test]
    fn builds_scans_and_releases_agree_on_what_is_a_source() {
        let written = ["a.c", "lib/CMakeLists.txt", "web/manifest.json", "zlib/sbom.cdx.json"];
        let made = "target/CACHEDIR.TAG cmake/CMakeCache.txt cmake/b.c meson/meson-private/b.c \
            lib/CMakeCache.txt lib/CMakeFiles/b.c v1/manifest.json v1/sbom.cdx.json .v2.clforge/lock";
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path();
        for name in made.split(' ').chain(written) {
            clforge_testkit::write(root.join(name), "");
        }
        let listed = of(root).into_iter().filter_map(|(name, file)| file.map(|_| name));
        assert_eq!(Vec::from_iter(listed), written.map(PathBuf::from));
        assert_eq!(crate::project::source_files(root), written.map(|it| root.join(it)));
        let released = Sources::new(root, &root.join("x"), &root.join("y")).tree(root, ".", "");
        assert_eq!(Vec::from_iter(released.unwrap().into_iter().map(|it| it.0)), written);
    }
}
