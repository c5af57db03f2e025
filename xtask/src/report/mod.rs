//! How a verb's result reaches standard output: as text, or as one JSON document.

mod executions;
mod junit;

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;

pub use self::executions::Executions;
pub use self::junit::{junit, junit_of_error, may_be_junit};
use crate::support::console::Usage;
use crate::support::progress;

/// The version of every JSON document. Keys are only ever added within a version.
pub const SCHEMA: u32 = 1;

/// A verb's result. `Display` is its text form.
pub trait Report: Serialize + Display {
    /// Why the verb exits with 1, if it does. JSON carries it as `error`.
    fn failure(&self) -> Option<String> {
        None
    }
}

#[derive(Serialize)]
struct Document<'a, R> {
    schema: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(flatten)]
    report: &'a R,
}

#[derive(Clone, Copy)]
pub struct Output {
    json: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json }
    }

    pub fn is_json(self) -> bool {
        self.json
    }

    /// Prints `report` and gives the exit status that goes with it.
    pub fn report(self, report: &impl Report) -> Result<ExitCode> {
        let failure = report.failure();
        if self.json {
            print_json(report, failure.as_deref())?;
        } else {
            print(report)?;
        }
        Ok(failure.map_or(ExitCode::SUCCESS, |reason| {
            progress::error(reason);
            ExitCode::FAILURE
        }))
    }

    /// Reports a verb that could not produce its result.
    pub fn error(self, error: &anyhow::Error) -> ExitCode {
        let message = format!("{error:#}");
        progress::error(&message);
        self.error_document(&message);
        ExitCode::from(if error.is::<Usage>() { 2 } else { 1 })
    }

    /// Reports what clap stopped at: wrong usage, `--help` or `--version`.
    pub fn usage(self, error: &clap::Error) -> ExitCode {
        let _ = error.print();
        if !error.use_stderr() {
            return ExitCode::SUCCESS;
        }
        self.error_document(error.to_string().trim_start_matches("error: ").trim_end());
        ExitCode::from(2)
    }

    fn error_document(self, message: &str) {
        if self.json {
            // Standard error already has the message, and the exit status is not 0 either way.
            let _ = print_json(&(), Some(message));
        }
    }
}

fn print_json(report: &impl Serialize, error: Option<&str>) -> Result<()> {
    let document = serde_json::to_string_pretty(&Document { schema: SCHEMA, error, report })?;
    print(&format_args!("{document}\n"))
}

fn print(text: &impl Display) -> Result<()> {
    let mut stdout = anstream::stdout().lock();
    match write!(stdout, "{text}").and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}

impl Report for crate::smoke::Outcome {
    fn failure(&self) -> Option<String> {
        self.failure()
    }
}
