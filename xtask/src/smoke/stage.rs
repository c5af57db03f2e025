//! A payload that has arrived on a machine, and the jobs that can run there.

use std::env;
use std::io::Write;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, Result};
use clforge_devices::Device;
use clforge_opencl::LIBRARY_VARIABLE;
use clforge_targets::{Family, Target};
use clforge_twin::PROFILE_VARIABLE;

use super::files::target_values;
use super::payload::{LIBRARIES, PROGRAMS, Payload};
use super::settings::{Words, expand};
use crate::build::Options;
use crate::companion::{self, Kind};
use crate::machine::{Job, Machine, On, Workspace, check_variable};
use crate::{progress, twin};

const DEVICE_VARIABLE: &str = "CLFORGE_DEVICE";

/// The options that say where and how programs run.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Conditions {
    /// local, adb, adb:SERIAL, ssh:HOST, qemu:ROOT, or all attached devices; may be repeated
    /// [default: the best way to run the target]
    #[arg(long, value_name = "MACHINE")]
    pub on: Vec<On>,
    /// Which OpenCL device: an index, part of a name, gpu or cpu. Programs get it as CLFORGE_DEVICE
    #[arg(long, env = DEVICE_VARIABLE)]
    pub device: Option<String>,
    /// A variable for the programs; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    pub env: Vec<(String, String)>,
    /// End each program after this long
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<NonZeroU32>,
}

impl Conditions {
    pub fn deadline(&self) -> Option<Duration> {
        self.timeout.map(|seconds| Duration::from_secs(seconds.get().into()))
    }
}

fn assignment(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("expected NAME=VALUE")?;
    check_variable(name)?;
    Ok((name.to_owned(), value.to_owned()))
}

/// The twin that a stage's programs meet in place of the machine's drivers.
pub struct Twinned {
    pub profile: String,
    /// The real device, where it is known.
    pub beneath: Option<Device>,
}

pub struct Stage<'a> {
    pub machine: &'a Machine,
    pub payload: &'a Payload,
    pub workspace: Workspace<'a>,
    pub twin: Option<Twinned>,
    /// What the placeholders stand for.
    values: Vec<(&'static str, String)>,
    /// These beat the payload's, and have no placeholders.
    variables: Vec<(String, String)>,
}

impl<'a> Stage<'a> {
    /// Delivers `payload`, and the twin of the profile `like` if there is one.
    pub fn set(
        machine: &'a Machine,
        payload: &'a Payload,
        conditions: &Conditions,
        like: Option<&str>,
        options: &Options,
    ) -> Result<Self> {
        payload.env.keys().try_for_each(|name| check_variable(name)).context("in `smoke.env`")?;
        let workspace = machine.workspace()?;
        let mut values = target_values(payload.target).to_vec();
        values.push(("folder", workspace.folder().to_owned()));
        values.push(("cache", workspace.path("cache")));
        let device = conditions.device.clone().filter(|device| !device.is_empty());
        let mut stage = Self { machine, payload, workspace, twin: None, values, variables: vec![] };
        match like {
            Some(profile) => stage.set_twin(profile, device, options.offline)?,
            None => stage.variables.extend(device.map(|it| (DEVICE_VARIABLE.to_owned(), it))),
        }
        stage.variables.extend(conditions.env.iter().cloned());
        stage.twin = stage.twin.take().or_else(|| stage.unasked_twin());
        payload.deliver(machine, &stage.workspace)?;
        Ok(stage)
    }

    /// Why no twin can run there, if none can.
    pub fn twin_refusal(machine: &Machine, target: &Target) -> Option<String> {
        let is_emulated = machine.shares_files() && !machine.is_local();
        (target.family != Family::Linux || is_emulated).then(|| {
            format!("twins run on Linux, here or over ssh, and not for {target} on {machine}")
        })
    }

    fn set_twin(&mut self, profile: &str, device: Option<String>, offline: bool) -> Result<()> {
        if let Some(reason) = Self::twin_refusal(self.machine, self.payload.target) {
            anyhow::bail!(reason);
        }
        let request = twin::Request {
            profile: profile.to_owned(),
            wrap: device,
            offline,
            ..Default::default()
        };
        if self.machine.is_local() {
            let twin = twin::environment(&request)?;
            twin.announce();
            self.variables = twin.variables;
            self.twin = Some(Twinned { profile: twin.profile, beneath: Some(twin.wrapped) });
        } else {
            let twin::Portable { profile, variables, .. } = twin::portable(&request)?;
            progress::status("Twin", format_args!("{profile} on {}", self.machine));
            self.variables = variables;
            self.push_twin(request.wrap, offline)?;
            self.twin = Some(Twinned { profile, beneath: None });
        }
        // A twin has one device, and `--device` has chosen the one beneath it.
        self.variables.push((DEVICE_VARIABLE.to_owned(), String::new()));
        Ok(())
    }

    fn push_twin(&mut self, device: Option<String>, offline: bool) -> Result<()> {
        let options = Options { offline, ..Options::default() };
        let library = companion::get(Kind::Twin, self.machine.target(), &options)?;
        let library = self.workspace.push(&library, ".twin/libclforge_twin.so")?;
        let mut entry = tempfile::NamedTempFile::new()?;
        writeln!(entry, "{library}")?;
        self.workspace.push(entry.path(), ".twin/clforge-twin.icd")?;
        let variables = [
            ("OCL_ICD_VENDORS", self.workspace.path(".twin/")),
            ("OCL_ICD_FILENAMES", String::new()),
            (LIBRARY_VARIABLE, library),
            (clforge_twin::DEVICE_VARIABLE, device.unwrap_or_default()),
        ];
        self.variables.extend(variables.map(|(name, value)| (name.to_owned(), value)));
        Ok(())
    }

    /// A twin that the caller set up, as in `clforge twin mali-g72 -- clforge smoke`. It would
    /// otherwise pass for a real GPU.
    fn unasked_twin(&self) -> Option<Twinned> {
        let given = self.variables.iter().rev().find(|(name, _)| name == PROFILE_VARIABLE);
        let inherited = env::var(PROFILE_VARIABLE).ok().filter(|_| self.machine.shares_files());
        let listed = self.payload.env.get(PROFILE_VARIABLE).cloned();
        let value = given.map(|(_, value)| value.clone()).or(inherited).or(listed);
        let value = value.filter(|value| !value.is_empty())?;
        let profile = serde_json::from_str::<Device>(&value).map_or(value, |it| it.model());
        Some(Twinned { profile, beneath: None })
    }

    /// Makes `{name}` stand for `value`.
    pub fn define(&mut self, name: &'static str, value: String) {
        self.values.insert(0, (name, value));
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
        let job = job.programs(self.workspace.path(PROGRAMS));
        job.libraries(self.workspace.path(LIBRARIES)).envs(self.environment())
    }

    /// The variables that every job gets, of which the later win.
    pub fn environment(&self) -> Vec<(String, String)> {
        // The caller's environment beats the project's settings, where the program inherits it.
        let is_inherited = |name: &str| self.machine.is_local() && env::var_os(name).is_some();
        let listed = self.payload.env.iter().filter(|(name, _)| !is_inherited(name));
        let listed = listed.map(|(name, value)| (name.clone(), expand(value, &self.values)));
        listed.chain(self.variables.clone()).collect()
    }
}
