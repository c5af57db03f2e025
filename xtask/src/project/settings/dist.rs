//! The `dist` table of `[package.metadata.clforge]`.

use serde::{Deserialize, Serialize};

/// Paths are relative to the package's folder.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Dist {
    /// What the archives are called. Packages that give the same name share theirs.
    pub name: Option<String>,
    /// The only targets for which this package is released.
    pub targets: Option<Vec<String>>,
    /// Release this package, but leave it out of other verbs unless they name it.
    pub only: bool,
    /// Files and folders for the archive's `include`.
    pub headers: Vec<String>,
    /// Files and folders for the archive's top folder.
    pub files: Vec<String>,
    /// Release files that name the folders of their sources or their build.
    pub allow_build_paths: bool,
}

impl Dist {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
