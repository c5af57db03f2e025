//! What a smoke test showed, as data and as a table.

use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::row::{Row, Status};
use crate::support::console::{BAD, BOLD, DIM, Table};

/// How much of a failed check's log the table shows.
const LOG_LINES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Require {
    Run,
    Driver,
    Gpu,
    App,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Execution {
    #[default]
    Static,
    Emulated,
    Native,
}

/// The real driver on which kernels ran, beneath any twin. Ordered weakest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Driver {
    #[default]
    None,
    Cpu,
    Gpu,
}

/// Whose linker namespace the program had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Context {
    #[default]
    Shell,
    App,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Evidence {
    pub execution: Execution,
    pub driver: Driver,
    /// The name of the real device, where it is known.
    pub device: Option<String>,
    pub twin: Option<String>,
    /// The compiler of the twin's GPU, if the kernels were put through it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compiler: Option<String>,
    pub context: Context,
}

impl Require {
    fn needs_kernels(self) -> bool {
        matches!(self, Self::Driver | Self::Gpu)
    }
}

impl Evidence {
    /// What it lacks for `require`.
    pub fn shortfall(&self, require: Require) -> Option<&'static str> {
        let wants_gpu = require == Require::Gpu;
        let lacks = [
            (self.execution == Execution::Static, "the program did not run"),
            (
                require == Require::App && self.context != Context::App,
                "it did not run in an app, as with `smoke --as-app`",
            ),
            (require.needs_kernels() && self.driver == Driver::None, "no kernel ran"),
            (wants_gpu && self.twin.is_some(), "the device was a twin"),
            (wants_gpu && self.driver == Driver::Cpu, "no kernel is known to have run on a GPU"),
            (wants_gpu && self.execution == Execution::Emulated, "the program was emulated"),
        ];
        lacks.into_iter().find(|(lacking, _)| *lacking).map(|(_, what)| what)
    }
}

impl Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.execution {
            Execution::Static => return f.write_str("static checks only"),
            Execution::Emulated => "ran emulated",
            Execution::Native => "ran natively",
        })?;
        f.write_str(if self.context == Context::App { " as an app" } else { "" })?;
        f.write_str(match self.driver {
            Driver::None => return f.write_str(", no kernel ran"),
            Driver::Cpu => ", kernels on a CPU driver",
            Driver::Gpu => ", kernels on a GPU",
        })?;
        self.device.iter().try_for_each(|device| write!(f, " ({device})"))
    }
}

/// One target on one machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    /// Not known for a machine that did not answer, unless it was given.
    pub target: Option<String>,
    pub machine: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub archive: Option<PathBuf>,
    pub evidence: Evidence,
    /// What this way of running cannot show.
    #[serde(default)]
    pub caveats: Vec<String>,
    pub checks: Vec<Row>,
}

impl Run {
    pub fn title(&self) -> String {
        let machine = self.machine.as_ref().map(|machine| format!("on {machine}"));
        let twin = self.evidence.twin.as_ref().map(|twin| format!("like {twin}"));
        [self.target.clone(), machine, twin].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    pub fn count(&self, status: Status) -> usize {
        self.checks.iter().filter(|row| row.status() == status).count()
    }

    /// Why it does not meet `require`, which holds for the run and for each check that it concerns.
    pub fn shortfall(&self, require: Require) -> Option<String> {
        let is_hidden = |row: &Row| require == Require::App && row.driver_hidden;
        let of_row = |row: &Row| {
            let execution = row.execution.unwrap_or(self.evidence.execution);
            let own = Evidence { execution, ..self.evidence.clone() };
            let lacks = match row.driver {
                _ if row.status() == Status::Fail => "it failed",
                _ if is_hidden(row) => "the machine hides its driver from the app",
                Some(driver) => Evidence { driver, ..own }.shortfall(require)?,
                None => own.shortfall(Require::Run)?,
            };
            let why = (row.status() == Status::Skip).then(|| format!(" ({})", row.detail));
            Some(format!("`{}`: {lacks}{}", row.name, why.unwrap_or_default()))
        };
        let shows = |row: &Row| match require {
            Require::Run | Require::App => row.execution.is_some(),
            Require::Driver | Require::Gpu => row.driver.is_some() && row.status() == Status::Pass,
        };
        let unshown = || (!self.checks.iter().any(shows)).then(|| "no check shows it".to_owned());
        let whole = || self.evidence.shortfall(require).map(str::to_owned);
        let mut concerned = self.checks.iter().filter(|row| {
            let needs_kernels = row.driver.is_some() && require.needs_kernels();
            row.status() == Status::Fail
                || row.execution.is_some()
                || needs_kernels
                || is_hidden(row)
        });
        concerned.find_map(of_row).or_else(whole).or_else(unshown)
    }
}

impl Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{BOLD}{}{BOLD:#}: ", self.title())?;
        // The audit comes first, unless the machine or the build failed before it.
        match self.checks.first().is_some_and(|row| row.name == "audit") {
            true => writeln!(f, "{}", self.evidence)?,
            false => writeln!(f, "nothing was checked")?,
        }
        let (mut table, mut above) = (Table::default(), "");
        for row @ Row { name, detail, .. } in &self.checks {
            let status = &row.status();
            let detail = detail.lines().next().unwrap_or_default();
            let is_repeated = *status == Status::Skip && detail == above;
            table.row(&[&"", status, name, &if is_repeated { "as above" } else { detail }]);
            above = detail;
        }
        write!(f, "{table}")?;
        self.caveats.iter().try_for_each(|caveat| writeln!(f, "  {DIM}{caveat}{DIM:#}"))?;
        let failed = self.checks.iter().filter(|row| row.status() == Status::Fail);
        for row in failed.filter(|row| !row.output.is_empty() && row.output != row.detail) {
            let log = row.log.as_ref().map(|log| format!(" {}", log.display()));
            writeln!(f, "\n  {BAD}{}{BAD:#}{}", row.name, log.unwrap_or_default())?;
            let lines: Vec<_> = row.output.trim_end().lines().collect();
            for line in &lines[lines.len().saturating_sub(LOG_LINES)..] {
                writeln!(f, "  | {line:.200}")?;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub require: Option<Require>,
    pub runs: Vec<Run>,
}

impl Outcome {
    pub fn failure(&self) -> Option<String> {
        let reasons = self.runs.iter().filter_map(|run| {
            let failed = run.checks.iter().filter(|row| row.status() == Status::Fail);
            let reason = match failed.map(|row| &*row.name).collect::<Vec<_>>().join(", ") {
                names if names.is_empty() => {
                    format!("--require is not met: {}", run.shortfall(self.require?)?)
                }
                names => format!("{names} failed"),
            };
            Some(format!("{}: {reason}", run.title()))
        });
        reasons.reduce(|all, next| format!("{all}; {next}"))
    }
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.runs.iter().try_for_each(|run| writeln!(f, "{run}"))?;
        let [passed, failed, skipped] = [Status::Pass, Status::Fail, Status::Skip]
            .map(|status| self.runs.iter().map(|run| run.count(status)).sum::<usize>());
        writeln!(f, "{passed} passed, {failed} failed, {skipped} skipped")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_did_not_build_claims_no_checks_and_says_its_error_once() {
        let checks = vec![Row::error("build", "`make` exited with status 2")];
        let run = Run { target: Some("host".to_owned()), checks, ..Run::default() };
        assert_eq!(
            anstream::adapter::strip_str(&run.to_string()).to_string(),
            "host: nothing was checked\n  FAIL  build  `make` exited with status 2\n"
        );
    }

    #[test]
    fn a_stored_run_meets_a_requirement_only_if_each_check_does() {
        use serde_json::json;
        let row = |status, execution: Option<&str>, driver: Option<&str>| json!({"name": "a", "status": status, "detail": "", "execution": execution, "driver": driver});
        let on_gpu = || row("pass", Some("native"), Some("gpu"));
        for (checks, met) in [
            (vec![on_gpu(), row("pass", Some("native"), None), row("skip", None, None)], 3),
            (vec![on_gpu(), row("pass", Some("native"), Some("cpu"))], 2),
            (vec![on_gpu(), row("skip", None, Some("none"))], 1),
            (vec![on_gpu(), row("skip", Some("static"), None)], 0),
            (vec![on_gpu(), row("fail", None, None)], 0),
            (vec![row("pass", None, None)], 0),
        ] {
            let evidence = json!({"execution": "native", "driver": "gpu", "context": "shell"});
            let run = Run::deserialize(json!({"evidence": evidence, "checks": checks})).unwrap();
            let seen = [Require::Run, Require::Driver, Require::Gpu].map(|it| run.shortfall(it));
            assert_eq!(seen.map(|it| it.is_none()), [0, 1, 2].map(|it| it < met), "{checks:?}");
        }
    }

    #[test]
    fn each_requirement_takes_exactly_its_evidence() {
        use Driver as D;
        use Execution as E;
        for (execution, driver, twin, met) in [
            (E::Static, D::None, false, 0),
            (E::Emulated, D::None, false, 1),
            (E::Native, D::None, true, 1),
            (E::Native, D::Cpu, false, 2),
            (E::Emulated, D::Gpu, false, 2),
            (E::Native, D::Gpu, true, 2),
            (E::Native, D::Gpu, false, 3),
        ] {
            let twin = twin.then(|| "mali-g72".to_owned());
            let evidence = Evidence { execution, driver, twin, ..Evidence::default() };
            let levels = [Require::Run, Require::Driver, Require::Gpu];
            let seen = levels.map(|require| evidence.shortfall(require).is_none());
            assert_eq!(seen, [0, 1, 2].map(|level| level < met), "{evidence:?}");
        }
    }
}
