//! The `smoke.app` table: what the real app's manifest says.

use clforge_targets::android::API_LEVELS;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};

/// Android 15 installs nothing that targets less.
const LOWEST_TARGET: u32 = 24;
const USUAL_TARGET: u32 = 36;

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct AppSettings {
    #[serde(deserialize_with = "level", skip_serializing_if = "Option::is_none")]
    target_sdk: Option<u32>,
    /// Its `uses-native-library` elements.
    #[serde(deserialize_with = "names", skip_serializing_if = "Option::is_none")]
    pub native_libraries: Option<Vec<String>>,
}

impl AppSettings {
    pub fn target_sdk(&self) -> u32 {
        self.target_sdk.unwrap_or(USUAL_TARGET)
    }
}

fn level<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u32>, D::Error> {
    let (level, newest) = (u32::deserialize(from)?, *API_LEVELS.end());
    let is_known = (LOWEST_TARGET..=newest).contains(&level);
    let unknown = || D::Error::custom(format!("expected a level from {LOWEST_TARGET} to {newest}"));
    is_known.then_some(Some(level)).ok_or_else(unknown)
}

fn names<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<String>>, D::Error> {
    let names = Vec::<String>::deserialize(from)?;
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "+-._@".contains(it);
    match names
        .iter()
        .find(|it| it.len() > 255 || !it.ends_with(".so") || !it.chars().all(is_plain))
    {
        Some(name) => Err(D::Error::custom(format!("`{name}` is no name such as libOpenCL.so"))),
        None => Ok(Some(names)),
    }
}
