//! What the probe met inside an app.

use clforge_probe::report::{App, Attempt, Check, Driver, Outcome, Session, Test};

use crate::app::VENDOR_LIST;
use crate::doctor::case::{Case, describe, is_phones};
use crate::support::finding::Finding;

const SHOWN_FRAMES: usize = 12;

/// Whether the library gave the app a device that computes correctly.
pub fn works(attempt: &Attempt) -> bool {
    computes(&attempt.session)
}

fn computes(session: &Session) -> bool {
    checks(session).any(|check| check.test == Test::Fp32 && check.outcome == Outcome::Passed)
}

fn checks(session: &Session) -> impl Iterator<Item = &Check> {
    session.devices().flat_map(|seen| &seen.checks)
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
    let what = worse(&attempt.session, &in_shell(case, attempt)?.session)?;
    let summary = format!("{} works from the shell, and in an app it {what}", attempt.library);
    let frames = attempt.log.lines().filter(|line| line.contains(" pc ")).take(SHOWN_FRAMES);
    let frames = frames.filter_map(|line| line.find('#').map(|at| &line[at..]));
    let finding = Finding::error("android-app-failed", summary).facts(frames);
    Some(finding.fix("In an app, use the CPU. `--save FILE` keeps the app's log, for the maker."))
}

/// What went wrong in the app alone. A fault that the shell met too has its own finding.
fn worse(app: &Session, shell: &Session) -> Option<String> {
    if !computes(shell) || app.load_error.is_some() {
        return None;
    }
    let is_fault = |check: &&Check| check.outcome != Outcome::Passed;
    let is_known = |check: &Check| checks(shell).filter(is_fault).any(|it| it.test == check.test);
    let fault = checks(app).filter(is_fault).find(|check| !is_known(check));
    let known_stage = shell.death.as_ref().filter(|_| computes(app)).map(|it| it.stage);
    let death = app.death.as_ref().filter(|it| Some(it.stage) != known_stage);
    Some(match (fault.map(|check| &check.outcome), death) {
        (Some(Outcome::Died(death)), _) | (None, Some(death)) => describe(death),
        (Some(Outcome::Wrong { first, .. }), _) => format!("computed wrongly: {first}"),
        (Some(Outcome::Failed { message, .. }), _) => format!("failed: {message}"),
        _ if computes(app) => return None,
        _ => "gave no device".to_owned(),
    })
}

#[cfg(test)]
mod tests {
    use clforge_probe::report::{Death, SeenDevice, SeenPlatform};

    use super::*;

    fn session(wrong: &[Test]) -> Session {
        let check = |test| {
            let fault = Outcome::Wrong { wrong_launches: 1, launches: 1, first: "7".into() };
            Check { test, outcome: if wrong.contains(&test) { fault } else { Outcome::Passed } }
        };
        let checks = [Test::Fp32, Test::Fp16Storage, Test::Fp16Arithmetic].map(check).to_vec();
        let devices = vec![SeenDevice { checks, ..Default::default() }];
        let platforms = vec![SeenPlatform { devices, ..Default::default() }];
        Session { platforms, ..Default::default() }
    }

    #[test]
    fn a_fault_of_the_shells_hides_only_itself() {
        let shell = session(&[Test::Fp16Arithmetic]);
        let dying = |it: &Session| Session { death: Some(Death::default()), ..it.clone() };
        assert_eq!(worse(&shell, &shell), None);
        assert_eq!(worse(&dying(&shell), &dying(&shell)), None);
        assert_eq!(worse(&Session::default(), &session(&[Test::Fp32])), None);
        assert_eq!(worse(&Session::default(), &shell).unwrap(), "gave no device");
        assert_eq!(worse(&dying(&Session::default()), &shell), Some(describe(&Death::default())));
        let both = session(&[Test::Fp16Storage, Test::Fp16Arithmetic]);
        assert_eq!(worse(&both, &dying(&shell)).unwrap(), "computed wrongly: 7");
    }
}
