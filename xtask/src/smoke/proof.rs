//! Every way to a pass. A row passes only if it is handed a [`Proof`], which only this file makes.

use std::path::PathBuf;

use super::row::Status;
use super::said::{Said, SaidCheck};
use crate::kernels;
use crate::support::finding::{self, Finding, Severity};
use crate::support::process::{Captured, End};

/// With this status a command says that it cannot run here, as under Automake and Meson.
pub const SKIPPED: End = End::Exited(77);
/// How programs commonly refuse an option: Python, clap and GNU's with 2, BSD's with 64.
const WRONG_USAGE: [End; 2] = [End::Exited(2), End::Exited(64)];

pub struct Proof(());

impl Proof {
    fn when(holds: bool) -> Option<Self> {
        holds.then_some(Self(()))
    }

    /// A command that reports no checks exited with 0, and reported no error.
    pub fn of_status(ran: &Captured, said: &Said) -> Option<Self> {
        Self::when(ran.end.success() && said.checks.is_none() && said.error.is_none())
    }

    /// A readable report says that this check passed.
    pub fn of_report(check: &SaidCheck) -> Option<Self> {
        Self::when(check.status == Status::Pass)
    }

    /// A command ended as its reports say that it would.
    pub fn of_agreement(ran: &Captured, said: &Said) -> Option<Self> {
        Self::when(match ran.end {
            End::Exited(_) if said.has(Status::Fail) => !is_death(ran.end),
            _ if said.error.is_some() => false,
            SKIPPED => said.has(Status::Skip),
            end => end.success(),
        })
    }

    /// A program that was called with `--help` answered. A shell exits with 2 at a syntax error.
    pub fn of_start(ran: &Captured, is_script: bool) -> Option<Self> {
        Self::when(ran.end.success() || WRONG_USAGE.contains(&ran.end) && !is_script)
    }

    /// Kernels were compiled, and nothing stands against any.
    pub fn of_compiler(report: &kernels::Report) -> Option<Self> {
        Self::when(!report.kernels.is_empty() && finding::failure(&report.findings).is_none())
    }

    /// Files were audited, and none has an error.
    pub fn of_audit(files: &[PathBuf], findings: &[Finding]) -> Option<Self> {
        Self::when(!files.is_empty() && findings.iter().all(|it| it.severity != Severity::Error))
    }
}

/// Whether it crashed, hung or never began, also as a shell, `timeout` or Windows passes that on.
pub fn is_death(end: End) -> bool {
    !matches!(end, End::Exited(-1..=123 | 193..=255))
}
