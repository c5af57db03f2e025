//! Results go to standard output, as text or as one JSON document; all else to standard error.

use std::fmt::{self, Display};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde::Serialize;

/// The version of every JSON document. Keys are only ever added within a version.
const SCHEMA: u32 = 1;

const WRONG_USAGE: u8 = 2;

/// A verb's result. `Display` is its form for a person.
pub trait Report: Serialize + Display {
    /// Why the verb exits with 1, if it does. JSON carries it as `error`.
    fn failure(&self) -> Option<String> {
        None
    }
}

/// A mistake in the call that shows only after parsing, and exits with 2 all the same.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

#[derive(Serialize)]
struct Document<'a, R> {
    schema: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    #[serde(flatten)]
    body: &'a R,
}

#[derive(Clone, Copy)]
pub struct Output {
    json: bool,
}

impl Output {
    pub fn new(json: bool) -> Self {
        Self { json }
    }

    /// Prints `report` and gives the exit status that goes with it.
    pub fn report(self, report: &impl Report) -> Result<ExitCode> {
        let failure = report.failure();
        if self.json {
            document(report, failure.as_deref())?;
        } else {
            to_stdout(|stdout| write!(stdout, "{report}"))?;
        }
        let Some(reason) = failure else { return Ok(ExitCode::SUCCESS) };
        to_stderr(format_args!("error: {reason}"));
        Ok(ExitCode::FAILURE)
    }

    /// Reports a verb that could not produce its result.
    pub fn error(self, error: &anyhow::Error) -> ExitCode {
        let message = format!("{error:#}");
        to_stderr(format_args!("error: {message}"));
        self.give_up(&message, if error.is::<Usage>() { WRONG_USAGE } else { 1 })
    }

    /// Reports what the parser stopped at: wrong usage, `--help` or `--version`.
    pub fn usage(self, error: &clap::Error) -> ExitCode {
        let _ = error.print();
        if error.use_stderr() {
            self.give_up(error.to_string().trim_start_matches("error: ").trim_end(), WRONG_USAGE)
        } else {
            ExitCode::SUCCESS
        }
    }

    fn give_up(self, message: &str, status: u8) -> ExitCode {
        if self.json {
            // Should this fail too, standard error and the status still tell.
            let _ = document(&(), Some(message));
        }
        ExitCode::from(status)
    }
}

/// Tells the person something that is not part of the result.
pub fn note(message: impl Display) {
    to_stderr(format_args!("note: {message}"));
}

/// Tells why `--backend auto` settled for the CPU.
pub fn note_fallback(reason: impl Display) {
    note(format_args!("using the CPU backend: {reason}"));
}

/// Passes on what a child process printed.
pub fn relay(printed: &[u8]) -> Result<()> {
    to_stdout(|stdout| stdout.write_all(printed))
}

/// Unlike `eprintln!`, does not panic when nobody listens.
fn to_stderr(line: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// One line, since a game's worth of policies would otherwise take a line for each number.
fn document(body: &impl Serialize, error: Option<&str>) -> Result<()> {
    let text = serde_json::to_string(&Document { schema: SCHEMA, error, body })?;
    to_stdout(|stdout| writeln!(stdout, "{text}"))
}

fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => other.context("cannot write to standard output"),
    }
}
