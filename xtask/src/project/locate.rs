//! Finding the file that says what a project is.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::Settings;
use crate::support::paths::{Real, without_parents};

pub const SETTINGS_FILE: &str = "clforge.toml";
/// Of several in one folder, the first counts.
pub const MANIFESTS: [&str; 7] = [
    "Cargo.toml",
    SETTINGS_FILE,
    "CMakeLists.txt",
    "meson.build",
    "GNUmakefile",
    "makefile",
    "Makefile",
];

/// The manifest that `path` is or holds, or else the nearest one around the current folder.
pub fn manifest(path: Option<&Path>) -> Result<Option<PathBuf>> {
    let among = |names: &[&str], folder: &Path| {
        names.iter().map(|name| folder.join(name)).find(|file| file.is_file() && is_top(file))
    };
    let Some(path) = path else {
        let here = env::current_dir()?;
        // A Makefile may be one that CMake wrote, or that of a crate's manual.
        let (certain, makefiles) = MANIFESTS.split_at(4);
        let nearest = |names| here.ancestors().find_map(|folder| among(names, folder));
        return Ok(nearest(certain).or_else(|| nearest(makefiles)));
    };
    let whole = without_parents(&std::path::absolute(path)?);
    let found = if whole.is_file() { Some(whole) } else { among(&MANIFESTS, &whole) };
    let neither = || format!("{} is neither a manifest nor a folder with one", path.display());
    found.with_context(neither).map(Some)
}

/// Whether the project at `path`, as [`manifest`] finds it, is cargo's. So is one that is not found.
pub fn is_cargo(path: Option<&Path>) -> bool {
    manifest(path).ok().flatten().is_none_or(|file| file.ends_with(MANIFESTS[0]))
}

/// CMake and Meson have a file of the same name in each subfolder.
fn is_top(file: &Path) -> bool {
    let declares = regex_lite::Regex::new(r"(?i)(^|[\r\n\u{feff}])\s*project\s*\(").expect("valid");
    !MANIFESTS[2..4].iter().any(|name| file.ends_with(name))
        || !file
            .ancestors()
            .skip(2)
            .any(|above| above.join(file.file_name().unwrap_or_default()).exists())
        || fs::read(file).is_ok_and(|text| declares.is_match(&String::from_utf8_lossy(&text)))
}

/// The settings for the sources in `folder`, with their own folder: it is that one, or one above
/// whose `build.source` leads there.
pub fn settings_of(folder: &Path) -> Result<Option<(PathBuf, Settings)>> {
    let Some(home) = folder.ancestors().find(|it| it.join(SETTINGS_FILE).is_file()) else {
        return Ok(None);
    };
    let settings = Settings::read(&home.join(SETTINGS_FILE))?;
    let source = home.join(settings.build.source.as_deref().unwrap_or("."));
    let is_idle = settings.build.command.is_none()
        && MANIFESTS[2..4].iter().all(|it| !source.join(it).exists());
    ensure!(
        home == folder || !is_idle || settings.build.is_default() && settings.project.is_default(),
        "{} has settings for no build: name the folder of the sources in its `build.source`",
        home.join(SETTINGS_FILE).display()
    );
    let is_its = home == folder || same_file::is_same_file(source, folder).unwrap_or(false);
    Ok(is_its.then(|| (home.to_owned(), settings)))
}

/// The Git repository that `folder` lies in. A home folder that is kept in Git is none.
pub fn repository(folder: &Path) -> Option<&Path> {
    let home = env::home_dir().and_then(|home| home.real().ok());
    let mut above = folder.ancestors().take_while(|it| it.real().ok() != home);
    above.find(|it| it.join(".git").exists())
}
