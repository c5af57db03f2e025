//! Programs that `run`, `test` and `tune` start on the user's behalf, whose ends they pass on.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use clforge_targets::Target;
use serde::Serialize;

use crate::builder::{Outcome, Test};
use crate::deploy::Stage;
use crate::machine::{Job, Machine, Place};
use crate::report::{Output, Report};
use crate::support::paths::plain_name;
use crate::support::process::{Captured, End};
use crate::support::{files, progress};

const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Serialize)]
struct Execution {
    target: &'static str,
    machine: String,
    program: String,
    exit_code: i32,
    /// For a test.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Outcome>,
    stdout: String,
    stderr: String,
    #[serde(skip)]
    end: End,
}

#[derive(Serialize)]
pub struct Executions {
    runs: Vec<Execution>,
    /// Why each target was left out on a machine.
    skipped: Vec<String>,
    /// What was brought back.
    files: Vec<PathBuf>,
    #[serde(skip)]
    errors: Vec<String>,
    #[serde(skip)]
    output: Output,
    #[serde(skip)]
    deadline: Option<Duration>,
    #[serde(skip)]
    are_several: bool,
}

impl Executions {
    pub fn new(output: Output, deadline: Option<Duration>) -> Self {
        let (runs, skipped, files, errors) = Default::default();
        Self { runs, skipped, files, errors, output, deadline, are_several: false }
    }

    /// Calls `work` for each target that has a machine. An error in one does not stop the others.
    /// A target that runs nowhere, or a machine that runs nothing, is refused before any work.
    pub fn on_each(
        &mut self,
        pairs: Vec<(Option<&'static Target>, Place)>,
        mut work: impl FnMut(&mut Self, &'static Target, &Machine) -> Result<()>,
    ) -> Result<()> {
        let ready = pairs.iter().filter(|(_, place)| matches!(place, Place::Ready(_)));
        let ready: Vec<_> =
            ready.map(|(target, place)| (target.map(|it| it.family), place.name())).collect();
        for (target, place) in &pairs {
            // A machine may lack one ABI of a group, such as `android`, if it runs another.
            let is_excused = ready.contains(&(target.map(|it| it.family), place.name()));
            let runs_elsewhere =
                |(its, other): &(_, Place)| its == target && matches!(other, Place::Ready(_));
            let has_other_work = ready.iter().any(|(_, name)| *name == place.name());
            if let Place::Unfit { reason, .. } = place
                && !is_excused
                && !(has_other_work && pairs.iter().any(runs_elsewhere))
            {
                bail!("{reason}\nName only what can run, with --target and --on.");
            }
        }
        self.are_several = pairs.len() > 1;
        for (target, place) in pairs {
            let worked = match place {
                Place::Ready(machine) => work(self, target.unwrap_or(machine.target()), &machine),
                Place::Lost { error, .. } => Err(anyhow!(error)),
                Place::Unfit { reason, .. } => {
                    self.skip(reason);
                    continue;
                }
            };
            match worked {
                Err(error) if error.is::<crate::support::console::Usage>() => return Err(error),
                worked => self.errors.extend(worked.err().map(|error| format!("{error:#}"))),
            }
        }
        Ok(())
    }

    /// Runs `job` on this process's streams, or under `--json` into the document.
    pub fn run(&mut self, stage: &Stage, job: &Job, program: &str) -> Result<End> {
        Ok(self.start(stage, job, program, self.deadline, false)?.end)
    }

    /// As [`Self::run`], but what the test expects decides whether it failed.
    pub fn test(&mut self, stage: &Stage, job: &Job, test: &Test) -> Result<()> {
        let slowness = if stage.machine.is_native(stage.payload.target) { 1 } else { 10 };
        let own = test.timeout.filter(|it| !it.is_zero()).map(|it| it * slowness);
        // Under wine, only the output tells a crash from a status that the test expects.
        let may_skip = stage.machine.is_wine() && test.skips_with.is_some();
        let reads = test.reads_output() || test.must_fail || may_skip;
        let ran = self.start(stage, job, &test.name, self.deadline.or(own), reads)?;
        let outcome = test.judge(&ran)?;
        let run = self.runs.last_mut().expect("was just added");
        run.status = Some(outcome);
        if outcome != Outcome::Fail {
            run.end = End::Exited(0);
        } else if ran.end.success() {
            self.errors
                .push(format!("`{}` did not do as its test expects on {}", test.name, run.machine));
        }
        if outcome == Outcome::Skip {
            self.skip(format!("`{}` says that it cannot run on {}", test.name, stage.machine));
        }
        Ok(())
    }

    pub fn fail(&mut self, reason: String) {
        self.errors.push(reason);
    }

    pub fn skip(&mut self, reason: String) {
        progress::status("Skipping", &reason);
        self.skipped.push(reason);
    }

    /// How many tests passed or failed.
    pub fn judged(&self) -> usize {
        self.runs.iter().filter(|run| run.status.is_some_and(|it| it != Outcome::Skip)).count()
    }

    fn start(
        &mut self,
        stage: &Stage,
        job: &Job,
        program: &str,
        deadline: Option<Duration>,
        reads: bool,
    ) -> Result<Captured> {
        let ran = if self.output.is_json() || reads {
            stage.workspace.capture(job, deadline.unwrap_or(A_YEAR))?
        } else {
            let end = stage.workspace.attach(job, deadline)?;
            Captured { end, stdout: String::new(), stderr: String::new(), is_cut: false }
        };
        let ran = if reads { stage.machine.as_judged(ran) } else { ran };
        if !self.output.is_json() {
            io::stdout().write_all(ran.stdout.as_bytes())?;
            io::stderr().write_all(ran.stderr.as_bytes())?;
        }
        self.errors.extend(ran.whole().err().map(|error| format!("`{program}`: {error}")));
        let (end, stdout, stderr) = (ran.end, ran.stdout.clone(), ran.stderr.clone());
        let (target, machine) = (&stage.payload.target.name, stage.machine.to_string());
        let (program, exit_code, status) = (program.to_owned(), end.status(), None);
        self.runs.push(Execution {
            target,
            machine,
            program,
            exit_code,
            status,
            stdout,
            stderr,
            end,
        });
        Ok(ran)
    }

    /// Where the `file` of `option` goes for this run, which is over none of the `inputs`. Among
    /// several runs, it gets this one's name too.
    pub fn destination<'a>(
        &self,
        stage: &Stage,
        option: &str,
        file: &Path,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<PathBuf> {
        let mut file = std::path::absolute(file)?;
        if self.are_several {
            let suffix = plain_name(&format!("{} {}", stage.payload.target, stage.machine));
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            let renamed = file.with_file_name(format!("{stem}-{suffix}"));
            file = renamed.with_added_extension(file.extension().unwrap_or_default());
        }
        ensure!(!self.files.contains(&file), "two runs would both write {}", file.display());
        files::refuse_inputs(option, &file, inputs)?;
        files::refuse_inputs(option, &file, stage.payload.sources())?;
        Ok(file)
    }

    /// Brings the entry `name` back to its [`Self::destination`].
    pub fn pull(&mut self, stage: &Stage, name: &str, file: PathBuf) -> Result<()> {
        stage.workspace.pull(name, &file)?;
        progress::status("Saved", file.display());
        self.files.push(file);
        Ok(())
    }

    /// Reports, and gives the status of the first program that failed.
    pub fn finish(self) -> Result<ExitCode> {
        let failed = self.runs.iter().map(|run| run.end).find(|end| !end.success());
        // A lone program that chose its own status has said why.
        let is_plain =
            matches!(self.runs[..], [Execution { end: End::Exited(_), status: None, .. }]);
        if is_plain && self.errors.is_empty() && !self.output.is_json() {
            return Ok(failed.map_or(ExitCode::SUCCESS, End::exit_code));
        }
        let status = self.output.report(&self)?;
        Ok(failed.map_or(status, End::exit_code))
    }
}

/// The programs have printed all that there is to print.
impl Display for Executions {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

impl Report for Executions {
    fn failure(&self) -> Option<String> {
        let failed = self.runs.iter().filter(|run| !run.end.success());
        let failed = failed.map(|run| format!("`{}` {} on {}", run.program, run.end, run.machine));
        failed.chain(self.errors.iter().cloned()).reduce(|all, next| format!("{all}\n{next}"))
    }
}
