//! The schema of `[package.metadata.clforge]` and of `clforge.toml`.

use anyhow::{Result, anyhow, ensure};
use clforge_targets::{Target, Version};
use serde::{Deserialize, Serialize};

pub const SCHEMA: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Settings {
    /// The version of this format. Left out, it is 1.
    pub schema: Option<u32>,
    /// What to build for when no `--target` is given.
    pub targets: Option<Vec<String>>,
    pub platform: Option<u32>,
    pub glibc: Option<Version>,
    pub macos_min: Option<Version>,
    pub forwarder: Option<bool>,
    /// Whether a build script includes the OpenCL headers.
    pub opencl_headers: Option<bool>,
    /// What `linux-rocm` compiles for its report. Left out, it is each `.cl` file by itself.
    pub kernels: Option<Vec<crate::gfx::Program>>,
    #[serde(skip_serializing_if = "crate::package::aar::Settings::is_default")]
    pub android: crate::package::aar::Settings,
    pub smoke: crate::smoke::Settings,
    #[serde(skip_serializing_if = "crate::package::Settings::is_default")]
    pub dist: crate::package::Settings,
}

impl Settings {
    pub(super) fn parse(table: &serde_json::Value) -> Result<Self> {
        // Before the keys, since a later version may have keys that this one would call unknown.
        let schema = table["schema"].as_u64().unwrap_or(SCHEMA.into());
        ensure!(
            schema == u64::from(SCHEMA),
            "it has `schema = {schema}`, and this clforge reads {SCHEMA}: update clforge"
        );
        let settings: Self = serde_path_to_error::deserialize(table)
            .map_err(|error| anyhow!("at `{}`: {}", error.path(), error.inner()))?;
        Target::select(settings.targets.as_deref().unwrap_or_default())?;
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    fn holds(read: &Value, written: &Value) -> bool {
        match written {
            Value::Object(keys) => keys.iter().all(|(key, value)| holds(&read[key], value)),
            Value::Array(items) => items.iter().enumerate().all(|(at, it)| holds(&read[at], it)),
            _ => read == written,
        }
    }

    #[test]
    fn the_settings_of_the_first_release_open_whole() {
        let written: Value = toml::from_str(include_str!("settings-v1.toml")).unwrap();
        let read = serde_json::to_value(Settings::parse(&written).unwrap()).unwrap();
        assert!(holds(&read, &written), "{read:#}");
    }
}
