//! The `android` table.

use serde::{Deserialize, Serialize};

/// Paths are relative to the package.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Android {
    /// Maven's group. Left out, it is `local`.
    pub group: Option<String>,
    /// Maven's artifact, which also names the files and the Prefab package.
    pub artifact: Option<String>,
    /// The manifest's package, which must be unique among an app's libraries.
    pub namespace: Option<String>,
    /// Folders of Java source.
    pub java: Vec<String>,
    /// A file of rules for an app's shrinker. Without one, every class is kept whole.
    pub keep_rules: Option<String>,
}

impl Android {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}
