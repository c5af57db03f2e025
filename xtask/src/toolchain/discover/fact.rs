//! A discovered fact, with where it came from and what was passed over.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Rejected {
    pub candidate: String,
    pub reason: String,
}

/// The result of one search.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Fact<T = PathBuf> {
    /// What was searched for, such as `NDK`.
    pub name: &'static str,
    pub value: Option<T>,
    /// The variable or place that gave `value`.
    pub source: Option<String>,
    pub rejected: Vec<Rejected>,
}

impl<T> Fact<T> {
    /// A search that has found nothing yet.
    pub fn new(name: &'static str) -> Self {
        Self { name, value: None, source: None, rejected: Vec::new() }
    }

    pub fn found(mut self, value: T, source: impl Display) -> Self {
        (self.value, self.source) = (Some(value), Some(source.to_string()));
        self
    }

    pub fn reject(&mut self, candidate: impl Display, reason: impl Display) {
        let (candidate, reason) = (candidate.to_string(), reason.to_string());
        self.rejected.push(Rejected { candidate, reason });
    }

    /// The same search with its value in words, so that facts of any type fit in one list.
    pub fn described(&self, describe: impl FnOnce(&T) -> String) -> Fact<String> {
        let Self { name, value, source, rejected } = self;
        let value = value.as_ref().map(describe);
        Fact { name, value, source: source.clone(), rejected: rejected.clone() }
    }
}

impl<T: AsRef<Path>> Fact<T> {
    pub fn displayed(&self) -> Fact<String> {
        self.described(|path| path.as_ref().display().to_string())
    }
}

impl Fact<String> {
    /// One line for the choice, then one for each rejected candidate.
    pub fn lines(&self) -> Vec<String> {
        let choice = match (&self.value, &self.source) {
            (Some(value), Some(source)) => format!("{}: {value} (from {source})", self.name),
            _ => format!("{}: none", self.name),
        };
        let rejected = |it: &Rejected| format!("  rejected {}: {}", it.candidate, it.reason);
        std::iter::once(choice).chain(self.rejected.iter().map(rejected)).collect()
    }
}
