//! Running a project's checks on a stage, one new process each.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::kernels::Witness;
use super::outcome::{Context, Driver, Execution, Run};
use super::row::{Row, Status};
use super::verdict::{Doubt, Verdict};
use crate::deploy::Stage;
use crate::machine::Job;
use crate::project::settings::{Check, Words};
use crate::support::console::printable;
use crate::support::process::{Captured, End};
use crate::support::progress;

const USUAL_SECONDS: u32 = 300;
/// How many times longer an emulated check may take.
const EMULATION: u32 = 10;

/// What the host's build printed, or why that is not known, by the index of the check.
pub type HostAnswers = HashMap<usize, Result<String, Doubt>>;

pub struct Checker<'a> {
    pub stage: &'a Stage<'a>,
    /// In place of each check's own.
    pub deadline: Option<Duration>,
    pub witness: Witness<'a>,
}

/// The row of a check that could not be started.
pub fn not_run(check: &Check, reason: &str) -> Row {
    let mut row = Row::skip(&check.name, reason);
    row.execution = (!check.opencl).then_some(Execution::Static);
    row.driver = check.opencl.then_some(Driver::None);
    row
}

impl Checker<'_> {
    /// Adds the rows of `checks` to `run`, and the evidence that they give. `host` is `None` for
    /// the run that all others are compared with.
    pub fn check_all(&self, checks: &[Check], host: Option<&HostAnswers>, run: &mut Run) {
        let (mut stopped, mut exit) = (None::<String>, None::<Row>);
        for (index, check) in checks.iter().enumerate() {
            if self.stage.lacks_model(&check.run) {
                let mut row = not_run(check, "left out: it needs --model FILE");
                row.execution = None;
                run.checks.push(row);
                continue;
            }
            let obstacle = || self.stage.obstacle(&self.stage.command(&check.run));
            if let Some(reason) = stopped.clone().or_else(obstacle) {
                run.checks.push(not_run(check, &reason));
                continue;
            }
            progress::status("Checking", format_args!("{} of {}", check.name, run.title()));
            let began = Instant::now();
            let (mut verdict, ran) = match self.judge(check) {
                Ok(judged) => judged,
                Err(error) => {
                    run.checks.push(Row::error(&check.name, &format!("{error:#}")));
                    stopped = Some(format!("`{}` could not be followed to its end", check.name));
                    continue;
                }
            };
            if let End::TimedOut(_) = ran.end {
                stopped = Some(format!("`{}` hung, and the driver may be stuck", check.name));
            }
            if check.same_as_host && verdict.has_passed() {
                compare(&mut verdict, &self.masked(&ran), host.map(|host| host.get(&index)));
            }
            let output = transcript(&check.run, &ran);
            if exit.as_ref().is_none_or(|row| row.status() == Status::Pass) {
                exit = verdict.exit.take().map(|row| row.with_output(&output)).or(exit);
            }
            if let Some(row) = verdict.rows.iter_mut().find(|row| row.status() == Status::Fail) {
                row.output = output;
            }
            self.record(check, verdict, began.elapsed(), run);
        }
        run.checks.extend(exit);
    }

    fn record(&self, check: &Check, verdict: Verdict, time: Duration, run: &mut Run) {
        let how = if self.is_native() { Execution::Native } else { Execution::Emulated };
        let execution = verdict.has_run.then_some(how);
        run.evidence.execution = execution.unwrap_or(run.evidence.execution);
        if self.stage.app.is_some() && verdict.has_run {
            run.evidence.context = Context::App;
        }
        let kernels = verdict.kernels.clone().filter(|(driver, _)| *driver != Driver::None);
        let kernels = kernels.filter(|_| verdict.rows.iter().any(|it| it.status() == Status::Pass));
        let seconds = time.as_millis() as f64 / 1e3 / verdict.rows.len() as f64;
        let hides = self.stage.app.as_ref().is_some_and(|app| app.hidden.is_some());
        let is_hidden = hides && kernels.is_none();
        for mut row in verdict.rows {
            let shown = kernels.as_ref().filter(|_| row.status() == Status::Pass);
            row.driver = shown.map(|(driver, _)| *driver).or(check.opencl.then_some(Driver::None));
            row.execution = execution.or((!check.opencl).then_some(Execution::Static));
            row.driver_hidden = check.opencl && is_hidden && row.status() == Status::Skip;
            row.seconds = seconds;
            run.checks.push(row);
        }
        // A run is only as good as its weakest check.
        if let Some((driver, device)) = kernels
            && (run.evidence.driver == Driver::None || driver < run.evidence.driver)
        {
            (run.evidence.driver, run.evidence.device) = (driver, device.as_deref().map(printable));
        }
    }

    /// What the checks that are compared with the host print on this stage. Those before them run
    /// too, for the files that they leave.
    pub fn answers(&self, checks: &[Check]) -> HostAnswers {
        let answer = |check: &Check| {
            let lost = |error| Doubt::Fail(format!("on the host: {error:#}"));
            let (verdict, ran) = self.judge(check).map_err(lost)?;
            let on_host = |row: &Row| format!("it ran, but on the host: {}", row.detail);
            match verdict.failure() {
                Some(row) => Err(Doubt::Fail(on_host(row))),
                None if verdict.has_passed() => Ok(self.masked(&ran)),
                None => Err(Doubt::Skip(on_host(&verdict.rows[0]))),
            }
        };
        let mut wanted: Vec<_> = checks.iter().enumerate().collect();
        wanted.retain(|(_, check)| !self.stage.lacks_model(&check.run));
        wanted.truncate(wanted.iter().rposition(|(_, it)| it.same_as_host).map_or(0, |at| at + 1));
        wanted.into_iter().map(|(index, check)| (index, answer(check))).collect()
    }

    fn judge(&self, check: &Check) -> Result<(Verdict, Captured)> {
        let own = Duration::from_secs(check.timeout.map_or(USUAL_SECONDS, NonZeroU32::get).into());
        let deadline =
            self.deadline.unwrap_or(if self.is_native() { own } else { own * EMULATION });
        let capture = |job: &Job| self.stage.capture(job, deadline);
        let ran = capture(&self.stage.command(&check.run))?;
        let mut verdict = match check.only_starts {
            true => Verdict::of_start(&check.name, &ran, self.stage.payload.is_script(&check.run)),
            false => Verdict::of(&check.name, &ran),
        };
        if let Some(hidden) = self.stage.app.as_ref().and_then(|app| app.hidden.as_ref()) {
            verdict.explain_absence(hidden, &ran);
        }
        self.witness.settle(check, &mut verdict, capture)?;
        Ok((verdict, ran))
    }

    fn is_native(&self) -> bool {
        self.stage.machine.is_native(self.stage.payload.target)
    }

    /// Standard output, less what differs from one run to the next.
    fn masked(&self, ran: &Captured) -> String {
        ran.stdout.replace(self.stage.folder(), "{folder}").replace("\r\n", "\n")
    }
}

/// `host` is `None` when this is the host's own build, on the host.
fn compare(verdict: &mut Verdict, here: &str, host: Option<Option<&Result<String, Doubt>>>) {
    let fail = |why: &str| Err(Doubt::Fail(why.to_owned()));
    let compared = match host {
        // Either would equal the host's output, whatever the program had computed.
        _ if here.trim().is_empty() => fail("it prints nothing to compare"),
        _ if here.contains(char::REPLACEMENT_CHARACTER) => {
            fail("only text can be compared: have it print a digest")
        }
        None => Ok("it ran on the host itself"),
        Some(None) => fail("the host gave no answer to compare with"),
        Some(Some(Err(doubt))) => Err(doubt.clone()),
        Some(Some(Ok(host))) if host == here => Ok("the same as on the host"),
        Some(Some(Ok(host))) => {
            let same = here.chars().zip(host.chars()).take_while(|(a, b)| a == b).count();
            let around = |text: &str| -> String {
                text.chars().skip(same.saturating_sub(20)).take(50).collect()
            };
            fail(&format!("it prints {:?}, and the host {:?}", around(here), around(host)))
        }
    };
    match (compared, verdict.rows.iter_mut().find(|row| row.status() == Status::Pass)) {
        (Err(doubt), _) => verdict.withdraw(&doubt),
        (Ok(detail), row) => row.into_iter().for_each(|row| row.detail = detail.to_owned()),
    }
}

fn transcript(words: &Words, ran: &Captured) -> String {
    let words: Vec<String> = words.clone().into();
    let streams = [&ran.stdout, &ran.stderr].map(|stream| stream.trim_end());
    let streams = streams.iter().filter(|stream| !stream.is_empty());
    let said: String = streams.map(|stream| printable(stream) + "\n").collect();
    format!("$ {}\n{said}[{}]\n", words.join(" "), ran.end)
}
