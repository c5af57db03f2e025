//! Has the probe examine a machine.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clforge_probe::report::{self, Attempt, Report};
use clforge_probe::{Launcher, Request};
use clforge_targets::Target;

use super::input;
use crate::app::{App, Contents};
use crate::helper;
use crate::helper::Kind;
use crate::machine::{Job, Machine};
use crate::support::process::End;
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

/// Has the probe open, inside an app, each name under which `report` has a driver.
pub fn add_app(
    report: &mut Report,
    machine: &Machine,
    target: &Target,
    options: &Options,
    request: &Request,
) {
    const PROBE: &str = "clforge-probe";
    let found = report.drivers.iter().flat_map(|driver| driver.names.clone());
    let names = BTreeSet::from_iter(found.chain(["libOpenCL.so".to_owned()]));
    let step = request.timeout_seconds.map(Duration::from_secs);
    let deadline = step.map_or(PATIENCE, |step| step * SLOW_STEPS);
    let mut seen = report::App { emulated: machine.root().is_some(), ..Default::default() };
    let attempt_each = || {
        let workspace = machine.workspace()?;
        let files = [(PROBE.to_owned(), helper::get(Kind::Probe, target, options)?)];
        let contents = Contents::sort(files.into(), target);
        let app = App::set(&workspace, target, contents, &Default::default(), options)?;
        seen.hidden.clone_from(&app.hidden);
        for library in names {
            let job = Job::new(PROBE).args(clforge_probe::visit_arguments(&library));
            let ran = app.capture(&workspace, &job, deadline)?;
            ensure!(!ran.never_began(), "{}", ran.stderr.trim().lines().last().unwrap_or_default());
            let end = match ran.end {
                End::Exited(status) => report::End::Exit(status),
                End::Signalled(signal) => report::End::Signal(signal),
                End::TimedOut(limit) => report::End::Timeout(limit.as_secs()),
            };
            let session = clforge_probe::session_of(&ran.stdout, end);
            seen.attempts.push(Attempt { library, session, log: ran.stderr });
        }
        anyhow::Ok(())
    };
    seen.error = attempt_each().err().map(|error| format!("{error:#}"));
    report.android.get_or_insert_default().app = Some(seen);
}

fn run(
    machine: &Machine,
    program: &Path,
    verb: &[&str],
    request: &Request,
    variables: &[(String, String)],
) -> Result<Report> {
    let workspace = machine.workspace()?;
    let probe = workspace.push(program, Kind::Probe.file_name(machine.target()))?;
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
