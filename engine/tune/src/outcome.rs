//! What is asked about one candidate, and what can become of it.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::Config;

/// A request to build, check and time one candidate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Job {
    /// The task's name.
    pub task: String,
    /// The candidate.
    pub config: Config,
    /// A candidate slower than this many seconds cannot win, so a rough time will do.
    pub cutoff: Option<f64>,
    /// When to give it up as [`Reason::Interrupted`].
    #[serde(skip)]
    pub until: Option<Instant>,
}

impl Job {
    /// A job with no cutoff.
    pub fn new(task: impl Into<String>, config: Config) -> Self {
        Self { task: task.into(), config, cutoff: None, until: None }
    }
}

/// What became of a [`Job`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// It gave the right answer in this time.
    Seconds(f64),
    /// It is of no use. The text is the evidence.
    Rejected(Reason, String),
}

impl Outcome {
    pub(crate) fn is_interrupted(&self) -> bool {
        matches!(self, Self::Rejected(Reason::Interrupted, _))
    }
}

/// Builds a candidate, checks its answer, and only then times it.
pub trait Runner {
    /// Carries out one job.
    fn run(&mut self, job: &Job) -> Outcome;
}

impl<F: FnMut(&Job) -> Outcome> Runner for F {
    fn run(&mut self, job: &Job) -> Outcome {
        self(job)
    }
}

/// Why a candidate fell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// Its work-group is larger than the device allows.
    WorkGroupSize,
    /// One dimension of its work-group is.
    DimensionSize,
    /// It needs more local memory than the device has.
    LocalMemory,
    /// Its work-group is larger than the driver allows for this compiled kernel.
    KernelLimit,
    /// It needs something that the device lacks, or its parameters make no sense.
    Unsupported,
    /// The driver did not compile it.
    BuildFailed,
    /// The driver did not run it.
    LaunchFailed,
    /// It ran and gave a wrong answer.
    WrongAnswer,
    /// One launch would be long enough to wake a GPU's watchdog.
    TooSlow,
    /// It ended the worker process.
    Crashed,
    /// It passed its deadline.
    Hung,
    /// The process was killed, or the time ran out, while trying it. That says nothing against it.
    Interrupted,
    /// It crashed, hung or gave a wrong answer before.
    #[serde(rename = "barred")]
    Blocked,
    /// The device that was named for it does not exist.
    NoSuchDevice,
}

impl Reason {
    /// Whether trying the candidate again, even on another task, is a risk.
    pub(crate) fn is_harmful(self) -> bool {
        matches!(self, Self::WrongAnswer | Self::Crashed | Self::Hung)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::WorkGroupSize => "over the device's work-group size",
            Self::DimensionSize => "over the limit of one dimension",
            Self::LocalMemory => "over the local memory",
            Self::KernelLimit => "over the kernel's own work-group limit",
            Self::Unsupported => "not supported by the device",
            Self::BuildFailed => "did not build",
            Self::LaunchFailed => "did not launch",
            Self::WrongAnswer => "gave a wrong answer",
            Self::TooSlow => "too slow to launch safely",
            Self::Crashed => "crashed the driver",
            Self::Hung => "hung the driver",
            Self::Interrupted => "interrupted twice",
            Self::NoSuchDevice => "meant for a device that is not there",
            Self::Blocked => "blocked after an earlier failure",
        })
    }
}

/// How many candidates fell for each reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Tally(BTreeMap<Reason, usize>);

impl Tally {
    pub(crate) fn add(&mut self, reason: Reason) {
        *self.0.entry(reason).or_default() += 1;
    }

    /// How many fell for `reason`.
    pub fn count(&self, reason: Reason) -> usize {
        self.0.get(&reason).copied().unwrap_or(0)
    }

    /// How many fell in all.
    pub fn total(&self) -> usize {
        self.0.values().sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let counts: Vec<_> = self.0.iter().map(|(why, count)| format!("{count} {why}")).collect();
        formatter.write_str(&counts.join(", "))
    }
}
