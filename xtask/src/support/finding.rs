//! A finding: something that `audit` or `doctor` has to say, as data.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::support::console::{BAD, BOLD, NOTE, WARN};

/// Ordered worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Info,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    /// Stable across releases, in kebab case. `doctor --explain` takes it.
    pub id: &'static str,
    pub severity: Severity,
    pub summary: String,
    /// What was seen, one fact an entry.
    pub evidence: Vec<String>,
    /// What to do. Commands to paste stand on lines of their own.
    pub fix: String,
}

impl Finding {
    pub fn new(id: &'static str, severity: Severity, summary: impl Into<String>) -> Self {
        Self { id, severity, summary: summary.into(), evidence: Vec::new(), fix: String::new() }
    }

    pub fn error(id: &'static str, summary: impl Into<String>) -> Self {
        Self::new(id, Severity::Error, summary)
    }

    pub fn warning(id: &'static str, summary: impl Into<String>) -> Self {
        Self::new(id, Severity::Warning, summary)
    }

    pub fn info(id: &'static str, summary: impl Into<String>) -> Self {
        Self::new(id, Severity::Info, summary)
    }

    pub fn evidence(mut self, fact: impl Into<String>) -> Self {
        self.evidence.push(fact.into());
        self
    }

    /// Adds each of `facts` that is not empty to the evidence.
    pub fn facts(mut self, facts: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.evidence.extend(facts.into_iter().map(Into::into).filter(|fact| !fact.is_empty()));
        self
    }

    pub fn fix(mut self, fix: impl Into<String>) -> Self {
        self.fix = fix.into();
        self
    }
}

/// The errors among `findings`, summed up.
pub fn failure<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Option<String> {
    match findings.into_iter().filter(|finding| finding.severity == Severity::Error).count() {
        0 => None,
        1 => Some("found 1 error".to_owned()),
        count => Some(format!("found {count} errors")),
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (style, label) = match self.severity {
            Severity::Error => (BAD, "error"),
            Severity::Warning => (WARN, "warning"),
            Severity::Info => (NOTE, "info"),
        };
        writeln!(f, "{style}{label}[{}]{style:#}: {BOLD}{}{BOLD:#}", self.id, self.summary)?;
        for line in self.evidence.iter().flat_map(|fact| fact.lines()) {
            writeln!(f, "  | {line}")?;
        }
        for (index, line) in self.fix.lines().enumerate() {
            writeln!(f, "  {:4} {line}", if index == 0 { "fix:" } else { "" })?;
        }
        Ok(())
    }
}
