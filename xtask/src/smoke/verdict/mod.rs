//! From what a check's command did to its rows.

use super::proof::{Proof, SKIPPED, is_death};
use super::row::{Row, Status};
use super::said::{Kernels, Said, SaidCheck};
use crate::support::process::{Captured, End};

const PANIC: &str = " panicked at ";

/// Why a check that passed by itself does not pass after all.
#[derive(Clone)]
pub enum Doubt {
    Fail(String),
    Skip(String),
}

#[derive(Debug)]
pub struct Verdict {
    /// There is at least one.
    pub rows: Vec<Row>,
    /// Where its kernels ran, if that is known.
    pub kernels: Option<Kernels>,
    /// For a command that reported checks: whether it then ended as they say.
    pub exit: Option<Row>,
    /// Whether it got as far as its own code.
    pub has_run: bool,
    /// Whether it failed as a sound program does on a machine with no device.
    pub gave_up: bool,
}

impl Verdict {
    pub fn of(name: &str, ran: &Captured) -> Self {
        let mut said = match Said::read(ran) {
            Ok(said) => said,
            Err(why) if ran.end.success() => return Self::single(Row::fail(name, why), ran),
            Err(why) => return Self::single(Row::fail(name, format!("{}: {why}", ran.end)), ran),
        };
        let kernels = said.kernels.take();
        let Some(checks) = said.checks.as_ref().filter(|checks| !checks.is_empty()) else {
            let is_plain = !is_death(ran.end) && !ran.never_began() && !ran.stderr.contains(PANIC);
            let is_quiet = !ran.end.success() && said.error.is_none();
            let gave_up = is_quiet && (is_plain || lacks_opencl(ran));
            return Self { kernels, gave_up, ..Self::single(by_status(name, ran, &said), ran) };
        };
        let row = |check: &SaidCheck| {
            let name = if checks.len() == 1 { name } else { &check.name };
            let detail = check.detail.as_deref().unwrap_or_default();
            match check.status {
                Status::Skip => Row::skip(name, detail),
                _ => Row::judged(name, Proof::of_report(check), detail),
            }
        };
        let agreement = Proof::of_agreement(ran, &said);
        let detail = match (&agreement, &said.error) {
            (Some(_), _) => "none died after its work".to_owned(),
            (None, Some(error)) => format!("`{name}` {} and reported an error: {error}", ran.end),
            (None, None) => format!("`{name}` {} after it had reported", ran.end),
        };
        let exit = Some(Row::judged("clean-exit", agreement, detail));
        Self {
            rows: checks.iter().map(row).collect(),
            kernels,
            exit,
            has_run: true,
            gave_up: false,
        }
    }

    /// For a program that was called with `--help`, whose output is no report.
    pub fn of_start(name: &str, ran: &Captured, is_script: bool) -> Self {
        let detail = format!("with --help it {}; its package lists no checks", ran.end);
        let started =
            Proof::of_start(ran, is_script).map(|proof| Row::judged(name, Some(proof), detail));
        let skipped = lacks_opencl(ran).then(|| Row::skip(name, "the machine has no libOpenCL"));
        let row = started.or(skipped).unwrap_or_else(|| by_status(name, ran, &Said::default()));
        Self::single(row, ran)
    }

    fn single(row: Row, ran: &Captured) -> Self {
        let has_run = !ran.never_began();
        Self { rows: vec![row], kernels: None, exit: None, has_run, gave_up: false }
    }

    /// For a machine that has a driver, which the program was not let to link: it says `why`.
    pub fn explain_absence(&mut self, why: &str, ran: &Captured) {
        if lacks_opencl(ran) {
            self.rows =
                vec![Row::fail(&self.rows[0].name, format!("it links libOpenCL, and {why}"))];
            self.gave_up = false;
        }
    }

    pub fn failure(&self) -> Option<&Row> {
        self.rows.iter().chain(&self.exit).find(|row| row.status() == Status::Fail)
    }

    /// Whether something passed, and nothing failed.
    pub fn has_passed(&self) -> bool {
        self.failure().is_none() && self.rows.iter().any(|row| row.status() == Status::Pass)
    }

    /// Takes back each pass. A failure stays one.
    pub fn withdraw(&mut self, doubt: &Doubt) {
        for row in self.rows.iter_mut().filter(|row| row.status() == Status::Pass) {
            *row = match doubt {
                Doubt::Fail(why) => Row::fail(&row.name, why),
                Doubt::Skip(why) => Row::skip(&row.name, why),
            };
        }
    }
}

/// Whether it never began, because a dynamic loader found no OpenCL library.
fn lacks_opencl(ran: &Captured) -> bool {
    let words = ["libOpenCL.so.1: cannot open", "library \"libOpenCL.so\" not found"];
    // Old versions of bionic's loader abort.
    let is_refusal = matches!(ran.end, End::Exited(0..=127) | End::Signalled(6));
    is_refusal && ran.never_began() && words.iter().any(|words| ran.stderr.contains(words))
}

fn by_status(name: &str, ran: &Captured, said: &Said) -> Row {
    let (out, err) = (last_words(&ran.stdout), last_words(&ran.stderr));
    if let Some(proof) = Proof::of_status(ran, said) {
        return Row::judged(name, Some(proof), out.unwrap_or_default());
    }
    match (ran.end, said.error.clone().or(err).or(out)) {
        (SKIPPED, words) if said.error.is_none() => {
            Row::skip(name, words.unwrap_or("it exited with 77".into()))
        }
        (End::Exited(0), _) if said.error.is_none() => Row::fail(name, "its report has no checks"),
        _ if lacks_opencl(ran) => Row::fail(
            name,
            "it cannot start where there is no libOpenCL: build it with --forwarder",
        ),
        (end, Some(words)) => Row::fail(name, format_args!("{end}: {words}")),
        (end, None) => Row::fail(name, end),
    }
}

/// A panic's message, or else the last line that is meant for a person.
fn last_words(stream: &str) -> Option<String> {
    /// JSON, and what a shell or qemu adds to a death.
    const NOISE: [&str; 5] = ["{", "qemu: uncaught", "Aborted", "Segmentation fault", "Killed"];
    let lines = || stream.lines().map(str::trim).filter(|line| !line.is_empty());
    let panic = lines().skip_while(|line| !line.contains(PANIC)).nth(1);
    let last = lines().rfind(|line| !NOISE.iter().any(|noise| line.starts_with(noise)));
    panic.or(last.filter(|line| *line != "}")).map(|line| format!("{line:.160}"))
}

#[cfg(test)]
mod tests;
