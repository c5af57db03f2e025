//! What the probe met inside an app.

use clforge_probe::report::{App, Attempt, Driver, Outcome, Test};

use crate::app::VENDOR_LIST;
use crate::doctor::case::{Case, describe, is_phones};
use crate::support::finding::Finding;

const SHOWN_FRAMES: usize = 12;

/// Whether the library gave the app a device that computes correctly.
pub fn works(attempt: &Attempt) -> bool {
    let mut checks = attempt.session.devices().flat_map(|seen| &seen.checks);
    checks.any(|check| check.test == Test::Fp32 && check.outcome == Outcome::Passed)
}

pub fn findings(case: &Case) -> Vec<Finding> {
    let Some(app) = case.report.android.as_ref().and_then(|it| it.app.as_ref()) else {
        return Vec::new();
    };
    let failures = app.attempts.iter().filter_map(|attempt| failure(case, attempt));
    [not_run(app), blocked(case, app)].into_iter().flatten().chain(failures).collect()
}

fn not_run(app: &App) -> Option<Finding> {
    let (cause, rest) = app.error.as_ref().map(|it| it.split_once('\n').unwrap_or((it, "")))?;
    let finding = Finding::error("android-app-not-run", "the probe did not run in an app");
    Some(finding.evidence(cause).facts(rest.lines()).fix("Deal with that, and run it again."))
}

/// The same library, as the shell met it.
fn in_shell<'a>(case: &Case<'a>, attempt: &Attempt) -> Option<&'a Driver> {
    case.report.drivers.iter().find(|it| is_phones(it) && it.names.contains(&attempt.library))
}

fn blocked(case: &Case, app: &App) -> Option<Finding> {
    let loads_in_shell =
        |it: &&Attempt| in_shell(case, it).is_some_and(|it| it.session.load_error.is_none());
    let refusals =
        app.attempts.iter().filter(loads_in_shell).map(|it| it.session.load_error.as_ref());
    let refusals = refusals.collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())?;
    let place = if app.emulated { "an emulated app" } else { "an app" };
    let summary = format!("OpenCL loads from the shell, and {place} could not open it");
    let finding =
        Finding::warning("android-app-blocked", summary).facts(refusals).facts(&app.hidden);
    Some(finding.fix(format!(
        "Only the phone's maker can offer it to apps, in {VENDOR_LIST}. In an app, use the CPU."
    )))
}

/// A library that the app opened, and that did worse there than from the shell.
fn failure(case: &Case, attempt: &Attempt) -> Option<Finding> {
    let (session, shell) = (&attempt.session, &in_shell(case, attempt)?.session);
    let is_sound = |it: &Outcome| *it == Outcome::Passed;
    let mut theirs = shell.devices().flat_map(|seen| &seen.checks);
    let was_sound = shell.devices().next().is_some()
        && shell.death.is_none()
        && theirs.all(|check| is_sound(&check.outcome));
    let mut outcomes = session.devices().flat_map(|seen| &seen.checks).map(|check| &check.outcome);
    let what = match (outcomes.find(|it| !is_sound(it)), &session.death) {
        _ if !was_sound || session.load_error.is_some() => return None,
        (Some(Outcome::Died(death)), _) | (None, Some(death)) => describe(death),
        (Some(Outcome::Wrong { first, .. }), _) => format!("computed wrongly: {first}"),
        (Some(Outcome::Failed { message, .. }), _) => format!("failed: {message}"),
        _ if works(attempt) => return None,
        _ => "gave no device".to_owned(),
    };
    let summary = format!("{} works from the shell, and in an app it {what}", attempt.library);
    let frames = attempt.log.lines().filter(|line| line.contains(" pc ")).take(SHOWN_FRAMES);
    let frames = frames.filter_map(|line| line.find('#').map(|at| &line[at..]));
    let finding = Finding::error("android-app-failed", summary).facts(frames);
    Some(finding.fix("In an app, use the CPU. `--save FILE` keeps the app's log, for the maker."))
}
