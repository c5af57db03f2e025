//! A payload that has arrived on a machine, and the jobs that can run there.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clforge_twin::FAULTS_VARIABLE;

use super::payload::{LIBRARIES, PROGRAMS, Payload};
use super::twinned::Twinned;
use crate::app::{App, Contents};
use crate::deploy::twin;
use crate::machine::{Job, Machine, On, Workspace, check_variable};
use crate::project::files::target_values;
use crate::project::placeholders::{self, expand};
use crate::project::settings::{AppSettings, Words};
use crate::support::console::Usage;
use crate::support::process::Captured;
use crate::support::variables;
use crate::toolchain::Options;

/// What placeholders stand for. Of two with one name, the first counts.
type Values = Vec<(&'static str, String)>;

/// The options that say where and how programs run.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Conditions {
    /// local, adb, adb:SERIAL, ssh:HOST, qemu:ROOT, wine, or all attached devices; may be repeated
    /// [default: the best way to run the target]
    #[arg(long, value_name = "MACHINE")]
    pub on: Vec<On>,
    /// Which OpenCL device: an index, part of a name, gpu or cpu. Programs get it as CLFORGE_DEVICE
    #[arg(long, env = variables::DEVICE)]
    pub device: Option<String>,
    /// A variable for the programs; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub env: Vec<(String, String)>,
    /// End each program after this long
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<NonZeroU32>,
    /// The app to run them inside.
    #[arg(skip)]
    pub app: Option<AppSettings>,
}

impl Conditions {
    pub fn device(&self) -> Option<String> {
        self.device.clone().filter(|device| !device.is_empty())
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.timeout.map(|seconds| Duration::from_secs(seconds.get().into()))
    }
}

fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    check_variable(name)?;
    Ok((name.to_owned(), value.to_owned()))
}

pub struct Stage<'a> {
    pub machine: &'a Machine,
    pub payload: &'a Payload,
    pub workspace: Workspace<'a>,
    pub twin: Option<Twinned>,
    pub app: Option<App>,
    values: Values,
    /// These beat the payload's, and have no placeholders.
    variables: Vec<(String, String)>,
}

impl<'a> Stage<'a> {
    /// Delivers `payload`, and the twin of the profile `like` if there is one. `values` are the
    /// placeholders that the verb adds, or gives another meaning.
    pub fn set(
        machine: &'a Machine,
        payload: &'a Payload,
        conditions: &Conditions,
        like: Option<&str>,
        options: &Options,
        values: impl FnOnce(&Workspace) -> Result<Values>,
    ) -> Result<Self> {
        let workspace = machine.workspace()?;
        let mut values = values(&workspace)?;
        values.extend(target_values(payload.target));
        values.push(("folder", workspace.folder().to_owned()));
        values.push(("cache", workspace.path("cache")));
        let known: Vec<_> = values.iter().map(|(name, _)| *name).collect();
        let check = |value: &String| placeholders::check(value, &known);
        payload.env.values().try_for_each(check).context("in `smoke.env`")?;
        let device = conditions.device().map(|it| (variables::DEVICE.to_owned(), it));
        let variables = device.into_iter().chain(conditions.env.clone()).collect();
        let mut stage =
            Self { machine, payload, workspace, twin: None, app: None, values, variables };
        stage.twin = match like {
            Some(profile) => Some(stage.set_twin(profile, conditions, options)?),
            None => Twinned::unasked(&stage),
        };
        stage.variables.extend(stage.twin.iter().flat_map(|twin| twin.variables.clone()));
        match &conditions.app {
            Some(settings) => {
                let (workspace, target) = (&stage.workspace, payload.target);
                let contents = Contents::sort(payload.files_for(machine), target);
                stage.app = Some(App::set(workspace, target, contents, settings, options)?);
            }
            None => payload.deliver(machine, &stage.workspace)?,
        }
        Ok(stage)
    }

    /// The run's folder, as its programs know it.
    pub fn folder(&self) -> &str {
        self.app.as_ref().map_or(self.workspace.folder(), |app| app.folder(&self.workspace))
    }

    /// Why `job` could never start there.
    pub fn obstacle(&self, job: &Job) -> Option<String> {
        match &self.app {
            Some(app) => app.obstacle(&self.workspace, job),
            // That a program of the project's own is missing is a failure.
            None if self.payload.own.contains(&job.program) => None,
            None => self.workspace.obstacle(job),
        }
    }

    pub fn capture(&self, job: &Job, deadline: Duration) -> Result<Captured> {
        match &self.app {
            Some(app) => app.capture(&self.workspace, job, deadline),
            None => Ok(self.machine.as_judged(self.workspace.capture(job, deadline)?)),
        }
    }

    fn set_twin(
        &self,
        profile: &str,
        conditions: &Conditions,
        options: &Options,
    ) -> Result<Twinned> {
        let request = twin::Request {
            profile: profile.to_owned(),
            wrap: conditions.device(),
            offline: options.offline,
            variables: self.environment(),
            ..Default::default()
        };
        let twin = Twinned::set(self, &request)?;
        let is_lost = |name: &str| {
            let is_read = self.machine.is_local() && twin::READ_VARIABLES.contains(&name);
            name != FAULTS_VARIABLE && !is_read && twin.variables.iter().any(|(its, _)| its == name)
        };
        if let Some((name, _)) = conditions.env.iter().find(|(name, _)| is_lost(name)) {
            bail!(Usage(format!(
                "--like sets {name} itself: choose the real device with --device"
            )));
        }
        Ok(twin)
    }

    /// Whether `words` take the file of `--model`, and none was given.
    pub fn lacks_model(&self, words: &Words) -> bool {
        words.mentions("model") && self.values.iter().all(|(name, _)| *name != "model")
    }

    /// A command of the project's settings, with its placeholders filled in.
    pub fn command(&self, words: &Words) -> Job {
        let arguments = words.arguments.iter().map(|word| expand(word, &self.values));
        self.job(&expand(&words.program, &self.values)).args(arguments)
    }

    /// Runs a program of the payload, or else one that the machine has.
    pub fn job(&self, word: &str) -> Job {
        let program = self.payload.program(word).map(|name| self.workspace.path(name));
        let job = Job::new(program.unwrap_or_else(|| word.to_owned()));
        let job = job.programs(self.workspace.path(PROGRAMS)).envs(self.environment());
        if self.payload.is_whole { job } else { job.libraries(self.workspace.path(LIBRARIES)) }
    }

    /// The variables that every job gets, of which the later win.
    pub fn environment(&self) -> Vec<(String, String)> {
        let listed = self.payload.env.iter();
        let listed = listed.map(|(name, value)| (name.clone(), expand(value, &self.values)));
        listed.chain(self.variables.clone()).collect()
    }
}
