//! `evidence/`: for each archive, the smoke runs that it passed.
//!
//! It is published, so a run keeps only the fields that [`public_run`] lists. It depends on the
//! machines at hand, so it has sums of its own, and each run names the hash of what it tested.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Request, public, unused};
use crate::package::manifest::{self, EVIDENCE, Entry, Manifest};
use crate::smoke;
use crate::smoke::{Evidence, Require, Run};
use crate::support::{files, progress};

/// Version 1 had the whole of `smoke --json`, no sums and no hash.
const SCHEMA: u32 = 2;

/// What must have been shown of a release's archives.
#[derive(clap::Args, Clone, Debug)]
pub struct Demand {
    /// Refuse the release unless this much was shown of every archive
    #[arg(long, value_enum)]
    require: Option<Require>,
    /// A distribution that --require leaves out, such as a library with no check; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "require")]
    except: Vec<String>,
}

impl Demand {
    /// Fails unless one run of each archive, on any of its machines, showed that much.
    pub fn check(&self, release: &Path, manifest: &Manifest) -> Result<()> {
        unused::exceptions(&self.except, manifest)?;
        manifest.archives().try_for_each(|archive| self.check_one(release, archive))
    }

    fn check_one(&self, release: &Path, archive: &Entry) -> Result<()> {
        let Some(require) = self.require.filter(|_| !self.except.contains(&archive.name)) else {
            return Ok(());
        };
        let mut lacks = Vec::new();
        for mut run in read(release, archive)? {
            if run["sha256"] != *archive.sha256 {
                lacks.push(
                    "an older clforge did not record what it tested: release it again".into(),
                );
                continue;
            }
            for row in run["checks"].as_array_mut().into_iter().flatten() {
                row.as_object_mut().map(|row| row.insert("detail".into(), "skipped".into()));
            }
            let Some(lack) = Run::deserialize(run)?.shortfall(require) else { return Ok(()) };
            lacks.push(lack);
        }
        bail!("no run of {} meets --require: {}", archive.file, lacks.join("; "))
    }
}

pub fn file(release: &Path, archive: &str) -> PathBuf {
    release.join(EVIDENCE).join(name(archive))
}

fn name(archive: &str) -> String {
    format!("{}.json", archive.trim_end_matches(".tar.gz").trim_end_matches(".zip"))
}

/// Unpacks, audits and smoke-tests each archive, and keeps what that showed.
pub fn gather(release: &Path, manifest: &Manifest, request: &Request) -> Result<()> {
    let Request { on, model, demand, .. } = request;
    unused::exceptions(&demand.except, manifest)?;
    let (mut all, mut is_model_used) = (Vec::new(), false);
    for archive in manifest.archives() {
        progress::status("Testing", &archive.file);
        let mut trial = smoke::Request {
            archives: vec![release.join(&archive.file)],
            conditions: crate::deploy::Conditions { on: on.to_vec(), ..Default::default() },
            ..Default::default()
        };
        let subjects = trial.subjects()?;
        if subjects[0].settings().takes_model() {
            (trial.model, is_model_used) = (model.clone(), true);
        }
        let is_android = subjects[0].targets()?[1].iter().any(|target| target.abi.is_some());
        let is_held =
            demand.require == Some(Require::App) && !demand.except.contains(&archive.name);
        trial.as_app = is_held && is_android;
        let outcome = smoke::check(&trial, &subjects)?;
        if let Some(reason) = outcome.failure() {
            bail!("{} is not fit to release: {reason}\n{outcome}", archive.file);
        }
        let keep = |run| Ok(public_run(&serde_json::to_value(run)?, Some(&archive.sha256)));
        add(release, archive, outcome.runs.iter().map(keep).collect::<Result<_>>()?)?;
        demand.check_one(release, archive).map_err(|error| anyhow!("{error:#}\n{outcome}"))?;
        all.extend(outcome.runs);
    }
    ensure!(is_model_used || model.is_none(), "--model would go unused: no check takes {{model}}");
    unused::machines(on, &all)
}

/// The runs of `archive`. Those that version 1 stored name no hash.
pub fn read(release: &Path, archive: &Entry) -> Result<Vec<Value>> {
    let (folder, file) = (release.join(EVIDENCE), file(release, &archive.file));
    let read = || {
        let document: Value = serde_json::from_slice(&fs::read(&file)?)?;
        let (schema, runs) = (&document["schema"], Vec::<Value>::deserialize(&document["runs"])?);
        if *schema != 1 || folder.join(manifest::SUMS).exists() {
            manifest::verify_sums(&folder, [&*name(&archive.file)])?;
        }
        if *schema == 1 {
            return Ok(runs.iter().map(|run| public_run(run, None)).collect());
        }
        ensure!(*schema == SCHEMA, "its schema is {schema}, and this clforge reads 1 and {SCHEMA}");
        let is_its = |run: &Value| run["sha256"].is_null() || run["sha256"] == *archive.sha256;
        ensure!(runs.iter().all(is_its), "it is about another build of {}", archive.file);
        Ok(runs)
    };
    read().with_context(|| format!("cannot use {}", file.display()))
}

/// What each run of `archive` showed.
pub fn of(release: &Path, archive: &Entry) -> Result<Vec<Evidence>> {
    let runs = read(release, archive)?;
    Ok(runs.iter().map(|run| Evidence::deserialize(&run["evidence"])).collect::<Result<_, _>>()?)
}

/// Adds `runs` to those of `archive` in a release that is being made.
pub fn add(release: &Path, archive: &Entry, runs: Vec<Value>) -> Result<()> {
    let (folder, file) = (release.join(EVIDENCE), file(release, &archive.file));
    let known = if file.exists() { read(release, archive)? } else { Vec::new() };
    let new = runs.iter().filter(|run| !known.contains(run));
    let runs: Vec<_> = known.iter().chain(new).collect();
    files::replace(&file, format!("{:#}\n", json!({ "schema": SCHEMA, "runs": runs })))?;
    let names = fs::read_dir(&folder)?.map(|it| Ok(crate::support::paths::last_part(&it?.path())));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    names.retain(|name| name != manifest::SUMS);
    names.sort();
    manifest::write_sums(&folder, names)
}

/// What may be published of a `run` of `smoke --json`: nothing that a check printed but the names
/// in its report, and of the machine only its kind.
fn public_run(run: &Value, sha256: Option<&str>) -> Value {
    let machine = run["machine"].as_str();
    let names = public::names(machine.unwrap_or_default());
    let quoted = |text: &Value| text.as_str().map(|text| public::text(text, &names));
    let row = |row: &Value| {
        let mut kept = json!({ "name": quoted(&row["name"]), "status": row["status"] });
        for key in
            ["execution", "driver", "driver_hidden"].into_iter().filter(|key| !row[key].is_null())
        {
            kept[key] = row[key].clone();
        }
        kept
    };
    let (evidence, list) =
        (&run["evidence"], |key: &str| run[key].as_array().into_iter().flatten());
    json!({
        "sha256": sha256,
        "target": run["target"],
        "machine": machine.and_then(|name| name.split(':').next()),
        "evidence": {
            "execution": evidence["execution"],
            "driver": evidence["driver"],
            "device": quoted(&evidence["device"]),
            "twin": quoted(&evidence["twin"]),
            "context": evidence["context"],
        },
        "caveats": list("caveats").map(quoted).collect::<Vec<_>>(),
        "checks": list("checks").map(row).collect::<Vec<_>>(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { cases: 32, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

        #[test]
        fn nothing_private_is_kept_wherever_a_check_puts_it(
            secret in "zq[a-z]{6}",
            before in "[A-Za-z0-9 ]{0,9}[ (='\"]",
            shape in prop::sample::select(&["/srv/a b/S", "~/S", r"D:\S", "S@box", "me@S", "S"][..]),
        ) {
            let text = before + &shape.replace('S', &secret);
            let run = json!({
                "machine": format!("{}:{}", "adb", if shape == "S" { &secret } else { "1" }),
                "archive": text,
                "new": secret,
                "evidence": { "device": text, "twin": text, "new": secret },
                "caveats": [text],
                "checks": [{ "name": text, "detail": secret, "log": text, "new": secret }],
            });
            prop_assert!(!public_run(&run, None).to_string().contains(&secret));
        }
    }
}
