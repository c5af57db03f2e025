//! The `project` table: what a release says of a project. A crate has the same in `[package]`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct About {
    pub name: Option<String>,
    pub version: Option<String>,
    /// In SPDX's notation.
    pub license: Option<String>,
    pub description: Option<String>,
    pub homepage: Option<String>,
    pub repository: Option<String>,
    /// Each as `NAME` or `NAME <ADDRESS>`.
    pub authors: Vec<String>,
}

impl About {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// With what it lacks taken from a build system's own account.
    pub fn or(self, other: Self) -> Self {
        Self {
            name: self.name.or(other.name),
            version: self.version.or(other.version),
            license: self.license.or(other.license),
            description: self.description.or(other.description),
            homepage: self.homepage.or(other.homepage),
            ..self
        }
    }
}
