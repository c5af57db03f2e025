//! Has the probe examine a machine.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clforge_probe::report::Report;
use clforge_probe::{Launcher, Request};
use clforge_targets::Target;

use super::input;
use crate::helper;
use crate::helper::Kind;
use crate::machine::{Job, Machine};
use crate::support::{paths, progress};
use crate::toolchain::Options;

/// The probe gives each step a deadline of its own. This one is for a machine that stops answering.
const PATIENCE: Duration = Duration::from_secs(180);
/// How many of its steps may take as long as they are allowed to.
const SLOW_STEPS: u32 = 8;

/// Starts this program as the probe.
pub fn launcher() -> Launcher {
    Launcher::current(&["probe"])
}

/// What a program for `target` finds on `machine`, when it is given `variables`.
pub fn examine(
    machine: &Machine,
    target: &Target,
    options: &Options,
    request: &Request,
    variables: &[(String, String)],
) -> Result<Report> {
    let itself = || run(machine, &paths::own_program()?, &["probe"], request, variables);
    if machine.is_local() {
        return match variables {
            [] => Ok(clforge_probe::examine(request, &launcher())?),
            _ => itself(),
        };
    }
    // This program is a probe too, and needs no building. An older C library may refuse it.
    if target.triple == Target::host().triple {
        match itself() {
            Ok(report) => return Ok(report),
            Err(error) => progress::detail(format_args!("{error:#}")),
        }
    }
    run(machine, &helper::get(Kind::Probe, target, options)?, &[], request, variables)
}

fn run(
    machine: &Machine,
    program: &Path,
    verb: &[&str],
    request: &Request,
    variables: &[(String, String)],
) -> Result<Report> {
    let workspace = machine.workspace()?;
    let probe = workspace.push(program, "clforge-probe")?;
    let mut request = request.clone();
    request.emulator = machine.emulator(program)?;
    let job = Job::new(probe).args(verb.iter().copied()).args(request.arguments()?);
    let job = job.envs(variables.iter().cloned());
    let step = Duration::from_secs(request.timeout_seconds.unwrap_or_default());
    let deadline = PATIENCE * if request.bench { 4 } else { 1 } + step * SLOW_STEPS;
    let ran = workspace.capture(&job, deadline)?;
    ensure!(ran.end.success(), "the probe {} on {machine}\n{}", ran.end, ran.stderr.trim_end());
    input::parse_saved(&ran.stdout).with_context(|| format!("cannot read the report of {machine}"))
}
