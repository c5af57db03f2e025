//! How a verb's result reaches standard output: as text, or as one JSON document.

use std::fmt::{self, Display};
use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use serde::Serialize;

use crate::progress;

/// The version of every JSON document. Keys are only ever added within a version.
pub const SCHEMA: u32 = 1;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const NOTE: Style = AnsiColor::Cyan.on_default().bold();
pub const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();

/// A verb's result. `Display` is its text form, which may use the styles above.
pub trait Report: Serialize + Display {
    /// Why the verb exits with 1, if it does. JSON carries it as `error`.
    fn failure(&self) -> Option<String> {
        None
    }
}

/// An error in how the program was called, which exits with 2 like those that clap finds.
#[derive(Debug)]
pub struct Usage(pub String);

impl Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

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

/// Text from a program, with nothing in it that a terminal would act on or XML would refuse.
pub fn printable(text: &str) -> String {
    let is_kept = |letter: &char| {
        matches!(letter, '\n' | '\t')
            || !letter.is_control() && !('\u{fffe}'..='\u{ffff}').contains(letter)
    };
    anstream::adapter::strip_str(text).flat_map(str::chars).filter(is_kept).collect()
}

/// Rows of text in aligned columns. Cells may be styled.
#[derive(Default)]
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn with_header(names: &[&str]) -> Self {
        Self { rows: vec![names.iter().map(|name| format!("{BOLD}{name}{BOLD:#}")).collect()] }
    }

    pub fn row(&mut self, cells: &[&dyn Display]) {
        self.rows.push(cells.iter().map(ToString::to_string).collect());
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |cell: &String| anstream::adapter::strip_str(cell).flat_map(str::chars).count();
        let widest = |column| self.rows.iter().filter_map(|row| row.get(column)).map(width).max();
        let widths: Vec<usize> = (0..).map_while(widest).collect();
        for row in &self.rows {
            let padded = |(cell, room): (&String, &usize)| {
                cell.clone() + &" ".repeat(room + 2 - width(cell))
            };
            let line: String = row.iter().zip(&widths).map(padded).collect();
            writeln!(f, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn styles_do_not_shift_columns() {
        let mut table = Table::with_header(&["target", "state"]);
        table.row(&[&"android-arm64", &format_args!("{GOOD}ready{GOOD:#}"), &"note"]);
        table.row(&[&"host", &"no"]);
        let plain = anstream::adapter::strip_str(&table.to_string()).to_string();
        assert_eq!(plain, "target         state\nandroid-arm64  ready  note\nhost           no\n");
    }
}
