//! Checking a project on the machines that it is built for.
//!
//! `checks` runs a project's commands on a stage, and `verdict` judges each, by a `proof`. Nothing
//! here knows the engine.

mod checks;
mod compiled;
mod kernels;
mod outcome;
mod proof;
mod row;
mod said;
mod trial;
mod verdict;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clforge_devices::Profile;
use clforge_targets::Target;

pub use self::outcome::{Evidence, Outcome, Require, Run};
pub use self::row::{Row, Status};
use self::trial::Trials;
pub use self::trial::model_name;
use crate::deploy::{Conditions, Source, Subject, Twinned, twin};
use crate::machine::Place;
use crate::support::console::Usage;
use crate::support::paths::plain_name;
use crate::support::{cache, files, process, progress};

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Request {
    #[command(flatten)]
    pub source: Source,
    /// Check a release archive in place of the project; may be repeated
    #[arg(long = "archive", value_name = "FILE", conflicts_with_all = ["manifest_path", "build_dir"])]
    pub archives: Vec<PathBuf>,
    #[command(flatten)]
    pub conditions: Conditions,
    /// Run on a twin: a profile, `all`, a doctor report or clinfo's output; may be repeated
    #[arg(long, value_name = "PROFILE")]
    pub like: Vec<String>,
    /// Do not put the kernels through the compiler of the twin's GPU, where it is at hand
    #[arg(long, requires = "like")]
    pub no_compiler: bool,
    /// Your own network, for the checks that take {model}
    #[arg(long, value_name = "FILE")]
    pub model: Option<PathBuf>,
    /// Run the checks inside an Android app, which is installed for the run
    #[arg(long, conflicts_with = "like")]
    pub as_app: bool,
    /// Exit with 1 unless, in every run and for each check, the program ran (run), it ran in an app
    /// (app), its kernels ran (driver), or they ran natively on a real GPU (gpu)
    #[arg(long, value_name = "EVIDENCE")]
    pub require: Option<Require>,
}

impl Request {
    pub fn subjects(&self) -> Result<Vec<Subject>> {
        let archives: Vec<_> = self.archives.iter().map(|path| Some(&**path)).collect();
        let archives = if archives.is_empty() { vec![None] } else { archives };
        archives.into_iter().map(|archive| Subject::open(&self.source, archive)).collect()
    }
}

/// Checks the `subjects` of `request`.
pub fn check(request: &Request, subjects: &[Subject]) -> Result<Outcome> {
    let twins = twins(request)?;
    check_targets(request, subjects)?;
    let mut runs = Vec::new();
    for subject in subjects {
        let mut trials = Trials::new(subject, request)?;
        let pairs = subject.pairs(&request.conditions)?;
        if !request.like.is_empty() {
            check_twins(&pairs)?;
        }
        if request.as_app {
            check_apps(&pairs)?;
        }
        trials.prepare(&pairs);

        // Machines work at the same time, and each does one thing after another.
        let mut queues: BTreeMap<_, Vec<_>> = BTreeMap::new();
        let all = pairs.iter().flat_map(|pair| twins.iter().map(move |like| (pair, like)));
        for (order, (pair, like)) in all.enumerate() {
            queues.entry(pair.1.name()).or_default().push((order, pair, like.as_deref()));
        }
        let each = |(order, pair, like)| (order, trials.run(pair, like));
        let work = |queue: Vec<_>| Vec::from_iter(queue.into_iter().map(each));
        let done = BTreeMap::from_iter(process::all_at_once(queues.into_values(), work).concat());
        for mut run in done.into_values() {
            if let Err(error) = keep_logs(&mut run, subject) {
                progress::warning(format_args!("cannot keep the logs: {error:#}"));
            }
            runs.push(run);
        }
    }
    Ok(Outcome { require: request.require, runs })
}

/// Refuses a `--target` that none of the archives is for.
fn check_targets(request: &Request, subjects: &[Subject]) -> Result<()> {
    let mut checked = Vec::new();
    for subject in subjects {
        let [asked, _] = subject.targets()?;
        checked.extend(asked);
    }
    for name in &request.source.target {
        if !Target::select(&[name])?.iter().any(|target| checked.contains(target)) {
            bail!(Usage(format!(
                "no --archive is for `--target {name}`: add one, or leave it out"
            )));
        }
    }
    Ok(())
}

/// Refuses a `--like` that would leave every run without its twin.
fn check_twins(pairs: &[(Option<&Target>, Place)]) -> Result<()> {
    let refusal = |(target, place): &(Option<&Target>, Place)| match place {
        Place::Ready(machine) => Twinned::refusal(machine, (*target)?),
        Place::Unfit { reason, .. } => Some(reason.clone()),
        Place::Lost { .. } => None,
    };
    if let Some([why, ..]) = pairs.iter().map(refusal).collect::<Option<Vec<_>>>().as_deref() {
        bail!(Usage(format!(
            "--like has no effect: {why}. For this machine, write `--target host`"
        )));
    }
    Ok(())
}

/// Refuses an `--as-app` that would leave every run without its app.
fn check_apps(pairs: &[(Option<&Target>, Place)]) -> Result<()> {
    if pairs.iter().all(|(target, _)| target.is_some_and(|it| it.abi.is_none())) {
        bail!(Usage("--as-app is for Android: write `--target android`, or `--on adb`".to_owned()));
    }
    Ok(())
}

/// Refuses a `--model` that is no file, before anything is built.
pub fn check_model(model: &Path) -> Result<()> {
    let found = fs::metadata(model).with_context(|| format!("cannot read {}", model.display()))?;
    ensure!(found.is_file(), "{} is not a file", model.display());
    Ok(())
}

/// The profiles to run under, each known to exist, or else no twin at all.
fn twins(request: &Request) -> Result<Vec<Option<String>>> {
    let mut profiles = Vec::new();
    for profile in &request.like {
        if profile == "all" {
            profiles.extend(Profile::all().iter().map(|profile| Some(profile.id.clone())));
        } else {
            twin::portable(&twin::Request { profile: profile.clone(), ..Default::default() })?;
            profiles.push(Some(profile.clone()));
        }
    }
    Ok(if profiles.is_empty() { vec![None] } else { profiles })
}

fn keep_logs(run: &mut Run, subject: &Subject) -> Result<()> {
    let title = run.title();
    for row in
        run.checks.iter_mut().filter(|row| row.status() == Status::Fail && !row.output.is_empty())
    {
        let folder = subject.log_folder()?;
        // Named after its contents, so that no other run writes over it.
        let (name, key) = (plain_name(&row.name), cache::key(title.clone() + &row.output));
        let log = folder.join(format!("{name:.60}-{key:.8}.log"));
        files::replace(&log, format!("{title}: {}: {}\n{}", row.name, row.detail, row.output))?;
        row.log = Some(log);
    }
    Ok(())
}
