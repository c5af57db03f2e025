//! `evidence/`: for each archive, the smoke runs that it passed, as `smoke --json` prints them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::manifest::EVIDENCE;
use crate::report::SCHEMA;
use crate::smoke::{Evidence, Require};

pub fn file(release: &Path, archive: &str) -> PathBuf {
    release.join(EVIDENCE).join(format!("{}.json", archive.trim_end_matches(".tar.gz")))
}

/// The runs of `archive`.
pub fn read(release: &Path, archive: &str) -> Result<Vec<Value>> {
    let file = file(release, archive);
    let read = || {
        let document: Value = serde_json::from_slice(&fs::read(&file)?)?;
        ensure!(document["schema"] == SCHEMA, "its schema is not {SCHEMA}");
        Ok(Vec::deserialize(&document["runs"])?)
    };
    read().with_context(|| format!("cannot read {}", file.display()))
}

/// What each run of `archive` showed.
pub fn of(release: &Path, archive: &str) -> Result<Vec<Evidence>> {
    let runs = read(release, archive)?;
    Ok(runs.iter().map(|run| Evidence::deserialize(&run["evidence"])).collect::<Result<_, _>>()?)
}

/// Fails unless one run of `archive`, on any of its machines, showed that much.
pub fn require(release: &Path, archive: &str, require: Option<Require>) -> Result<()> {
    let Some(require) = require else { return Ok(()) };
    let shown = of(release, archive)?;
    match shown.iter().map(|run| run.shortfall(require)).collect::<Option<Vec<_>>>() {
        Some(lacks) => bail!("no run of {archive} meets --require: {}", lacks.join("; ")),
        None => Ok(()),
    }
}

pub fn add(release: &Path, archive: &str, mut runs: Vec<Value>) -> Result<()> {
    let file = file(release, archive);
    if file.exists() {
        runs.splice(..0, read(release, archive)?);
        runs.dedup();
    }
    Ok(fs::write(file, format!("{:#}\n", json!({ "schema": SCHEMA, "runs": runs })))?)
}
