//! The published limits of well-known devices, embedded from `data/profiles.json`.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::Device;

/// One machine's device, as its owner published it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Profile {
    pub id: String,
    /// Where the figures were published. Empty when the report has no known address.
    pub sources: Vec<String>,
    /// What the figures describe, and how far to trust them.
    pub note: String,
    pub device: Device,
}

#[derive(Debug, thiserror::Error)]
#[error("no device profile is named `{0}`; the profiles are {ids}", ids = ids())]
pub struct UnknownProfile(String);

fn ids() -> String {
    Profile::all().iter().map(|profile| profile.id.as_str()).collect::<Vec<_>>().join(", ")
}

impl Profile {
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Profile>> = LazyLock::new(|| {
            serde_json::from_str(include_str!("../data/profiles.json")).expect("a test reads it")
        });
        &ALL
    }

    /// The profile named `id`, in either case.
    pub fn find(id: &str) -> Result<&'static Self, UnknownProfile> {
        let found = Self::all().iter().find(|profile| profile.id.eq_ignore_ascii_case(id));
        found.ok_or_else(|| UnknownProfile(id.to_owned()))
    }
}
