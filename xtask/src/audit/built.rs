//! Auditing each artifact after it is linked, and only once.

use std::path::Path;
use std::{env, fs};

use anyhow::{Result, ensure};
use clforge_targets::Target;
use serde::{Deserialize, Serialize};

use crate::audit;
use crate::audit::Expectations;
use crate::builder::{Artifact, Built, Job, Kind};
use crate::support::finding::Severity;
use crate::support::{cache, files, progress};

/// Builds for `target`, and refuses what would not load there. Each of `findings` has its `file`.
pub fn build(
    job: &Job,
    target: &'static Target,
    findings: &mut Vec<serde_json::Value>,
) -> Result<Built> {
    let built = job.build(target)?;
    let (expected, memory) = (expectations(job, target, &built)?, job.folder()?.join("audited"));
    let mut passed = true;
    for one in built.artifacts.iter().filter(|it| it.kind != Kind::Test) {
        let verdict = artifact(one, &expected, &memory)?;
        verdict.complaints.iter().for_each(progress::verbatim);
        findings.extend(verdict.findings);
        passed &= verdict.passed;
    }
    ensure!(passed, "what was built for {target} would not load there");
    Ok(built)
}

fn expectations(job: &Job, target: &'static Target, built: &Built) -> Result<Expectations> {
    let (plan, mut minimums) = (&built.plan, job.options.minimums()?);
    minimums.api_level = plan.api_level.unwrap_or(minimums.api_level);
    let shared = built.artifacts.iter().filter(|it| it.kind == Kind::Cdylib);
    // Programs need a versioned library by the name of a link, which its stripped copy lacks.
    let links = built.files.values().filter(|it| it.is_symlink());
    let libraries = shared.map(|it| &it.path).chain(links);
    Ok(Expectations {
        macos: plan.macos,
        run_paths: plan.opencl.runpath.clone(),
        library_folders: libraries.filter_map(|it| Some(it.parent()?.to_owned())).collect(),
        ..Expectations::for_target(target, minimums)
    })
}

/// What the audit said of one file.
#[derive(Serialize, Deserialize)]
struct Verdict {
    /// The file, the rules and the expectations that it holds for.
    stamp: String,
    findings: Vec<serde_json::Value>,
    /// The errors and warnings, as text.
    complaints: Vec<String>,
    passed: bool,
}

/// `memory` is a folder for verdicts, so that a build with nothing to do reads no artifact.
fn artifact(artifact: &Artifact, expected: &Expectations, memory: &Path) -> Result<Verdict> {
    let age = |file: &Path| fs::metadata(file).and_then(|it| Ok((it.len(), it.modified()?))).ok();
    let own = env::current_exe().ok().and_then(|program| age(&program));
    let stamp = cache::key(format!("{:?} {own:?} {expected:?}", age(&artifact.path)));
    let file = memory.join(cache::key(artifact.path.as_os_str().as_encoded_bytes()));
    let known = fs::read(&file).ok().and_then(|json| serde_json::from_slice::<Verdict>(&json).ok());
    if let Some(verdict) = known.filter(|verdict| verdict.stamp == stamp) {
        return Ok(verdict);
    }
    let findings = audit::file(&artifact.path, expected)?;
    let serious = findings.iter().filter(|finding| finding.severity != Severity::Info);
    let mut verdict = Verdict {
        stamp,
        findings: Vec::new(),
        complaints: serious.map(ToString::to_string).collect(),
        passed: findings.iter().all(|finding| finding.severity != Severity::Error),
    };
    for finding in findings {
        let mut json = serde_json::to_value(finding)?;
        json["file"] = serde_json::to_value(&artifact.path)?;
        verdict.findings.push(json);
    }
    files::replace(&file, serde_json::to_vec(&verdict)?)?;
    Ok(verdict)
}
