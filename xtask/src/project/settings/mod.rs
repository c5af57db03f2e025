//! The schema of `[package.metadata.clforge]` and of `clforge.toml`.

mod about;
mod android;
mod app;
mod build;
mod dist;
mod smoke;

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use clforge_targets::{Target, Version};
use serde::{Deserialize, Serialize};

pub use self::about::About;
pub use self::android::Android;
pub use self::app::AppSettings;
pub use self::build::{Build, BuildSystem};
pub use self::dist::Dist;
pub use self::smoke::{Check, Smoke, Words};
use crate::support::files;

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
    /// Libraries for Linux and macOS, each a package's name and perhaps a version.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conda_forge: Vec<String>,
    /// What `linux-rocm` compiles for its report. Left out, it is each `.cl` file by itself.
    pub kernels: Option<Vec<Program>>,
    #[serde(skip_serializing_if = "About::is_default")]
    pub project: About,
    #[serde(skip_serializing_if = "Build::is_default")]
    pub build: Build,
    #[serde(skip_serializing_if = "Android::is_default")]
    pub android: Android,
    pub smoke: Smoke,
    #[serde(skip_serializing_if = "Dist::is_default")]
    pub dist: Dist,
}

impl Settings {
    pub(super) fn read(file: &Path) -> Result<Self> {
        let read = || Self::parse(&toml::from_str(&files::read_text(file)?)?);
        read().with_context(|| format!("cannot read {}", file.display()))
    }

    pub(super) fn parse(table: &serde_json::Value) -> Result<Self> {
        // Before the keys, since a later version may have keys that this one would call unknown.
        let schema = table["schema"].as_u64().unwrap_or(SCHEMA.into());
        ensure!(
            schema == u64::from(SCHEMA),
            "it has `schema = {schema}`, and this clforge reads {SCHEMA}: update clforge"
        );
        let settings: Self = serde_path_to_error::deserialize(migrated(table)?)
            .map_err(|error| anyhow!("at `{}`: {}", error.path(), error.inner()))?;
        Target::select(settings.targets.as_deref().unwrap_or_default())?;
        settings.build.check()?;
        // micromamba would take other words for options, channels or files.
        let package =
            regex_lite::Regex::new(r"^\w[\w+-]*(\.\d[\w+-]*)*([ =<>!~][\w .*+!=<>~,|]+)?$")?;
        for word in &settings.conda_forge {
            ensure!(
                package.is_match(word),
                "{word:?} in `conda-forge` is no package's name: write one like \"zstd=1.5\""
            );
        }
        Ok(settings)
    }
}

/// Release 0.1.0 kept the command as `smoke.build`, and ran it in the sources.
fn migrated(table: &serde_json::Value) -> Result<serde_json::Value> {
    let mut table = table.clone();
    if let Some(command) = table.get_mut("smoke").and_then(|it| it.as_object_mut()?.remove("build"))
    {
        ensure!(table["build"].is_null(), "move `smoke.build` into `build`, as its `command`");
        table["build"] = serde_json::json!({ "command": command, "in-source": true });
    }
    Ok(table)
}

/// An entry of `kernels`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Program {
    /// Joined in this order, as the strings given to `clCreateProgramWithSource` are.
    pub files: Vec<String>,
    /// As given to `clBuildProgram`.
    #[serde(default)]
    pub options: String,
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
        let written: Value = toml::from_str(include_str!("v1.toml")).unwrap();
        let mut read = serde_json::to_value(Settings::parse(&written).unwrap()).unwrap();
        assert_eq!(read["build"]["in-source"], true);
        read["smoke"]["build"] = read["build"]["command"].take();
        assert!(holds(&read, &written), "{read:#}");
    }
}
