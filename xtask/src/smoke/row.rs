//! The result of one check.

use std::fmt::{self, Display};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::outcome::{Driver, Execution};
use super::proof::Proof;
use crate::support::console::{BAD, GOOD, WARN, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Fail,
    Skip,
}

impl Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pass => write!(f, "{GOOD}pass{GOOD:#}"),
            Self::Fail => write!(f, "{BAD}FAIL{BAD:#}"),
            Self::Skip => write!(f, "{WARN}skip{WARN:#}"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub name: String,
    status: Status,
    pub detail: String,
    #[serde(default)]
    pub seconds: f64,
    /// How its command ran, for a check that `--require run` concerns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub execution: Option<Execution>,
    /// Where its kernels ran, for a check that `--require driver` and `gpu` concern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<Driver>,
    /// Whether it needs OpenCL, and was skipped in an app from which the machine hides its driver.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub driver_hidden: bool,
    /// Where `output` was kept, for a check that failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<PathBuf>,
    /// Of the rows of one command, only the first that failed has it.
    #[serde(skip)]
    pub output: String,
}

impl Row {
    fn new(name: &str, status: Status, detail: impl Display) -> Self {
        let (name, detail) = (printable(name), printable(&detail.to_string()));
        let (execution, driver, driver_hidden, log, output) = Default::default();
        Self { name, status, detail, seconds: 0.0, execution, driver, driver_hidden, log, output }
    }

    /// A pass if there is a proof, and otherwise a failure.
    pub fn judged(name: &str, proof: Option<Proof>, detail: impl Display) -> Self {
        Self::new(name, proof.map_or(Status::Fail, |_| Status::Pass), detail)
    }

    pub fn fail(name: &str, detail: impl Display) -> Self {
        Self::new(name, Status::Fail, detail)
    }

    pub fn skip(name: &str, detail: impl Display) -> Self {
        Self::new(name, Status::Skip, detail)
    }

    /// A failure of clforge's own step `name`, whose message may have several lines.
    pub fn error(name: &str, message: &str) -> Self {
        Self::fail(name, message.lines().next().unwrap_or_default()).with_output(message)
    }

    pub fn with_output(self, output: &str) -> Self {
        Self { output: printable(output), ..self }
    }

    pub fn status(&self) -> Status {
        self.status
    }
}
