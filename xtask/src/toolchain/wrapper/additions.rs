//! What one build adds to each call of a plan's compilers. It travels in a variable, so that the
//! project's own flags stay as they are.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::support::cache::Cache;
use crate::support::paths::Real;
use crate::support::variables::COMPILER_ADDITIONS as VARIABLE;

#[derive(Default, Serialize, Deserialize)]
pub struct Additions {
    /// As [`remaps`] gives them.
    pub remaps: Vec<(String, String)>,
    pub compile: Vec<String>,
    pub link: Vec<String>,
}

impl Additions {
    pub fn give(&self, command: &mut Command) -> Result<()> {
        command.env(VARIABLE, serde_json::to_string(self)?);
        Ok(())
    }

    pub(super) fn inherited() -> Result<Self> {
        let Ok(json) = env::var(VARIABLE) else { return Ok(Self::default()) };
        serde_json::from_str(&json).with_context(|| format!("{VARIABLE} is not this clforge's"))
    }
}

/// Each folder that differs between checkouts or machines, with the name that it has in the
/// artifacts: the project's `root` and those above it, `folders`, and the cache. The last match wins.
pub fn remaps(root: &Path, mut folders: Vec<(PathBuf, String)>) -> Result<Vec<(String, String)>> {
    let above = root.ancestors().take_while(|it| it.parent().is_some()).enumerate();
    let name = |steps| if steps == 0 { ".".to_owned() } else { vec![".."; steps].join("/") };
    // The cache may hold the root, and keeps its one name for all else that it holds.
    let cache = Cache::open()?.path("");
    let above = above
        .filter(|(steps, it)| *steps == 0 || !root.starts_with(&cache) && *it != Path::new("/usr"));
    folders.extend(above.map(|(steps, folder)| (folder.to_owned(), name(steps))));
    folders.push((cache, "/clforge".to_owned()));
    // A compiler sees its current folder with every link resolved.
    let real = |(folder, name): &(PathBuf, String)| {
        Some((folder.real().ok().filter(|real| real != folder)?, name.clone()))
    };
    folders.extend(folders.iter().filter_map(real).collect::<Vec<_>>());
    folders.sort_by_key(|(folder, _)| folder.components().count());
    let text = |folder: &Path| folder.components().as_path().display().to_string();
    Ok(folders.into_iter().map(|(folder, name)| (text(&folder), name)).collect())
}
