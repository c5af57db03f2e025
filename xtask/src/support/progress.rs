//! What the toolkit says on standard error while it works.

use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::console::{BAD, DIM, GOOD, NOTE, WARN};

static VERBOSE: AtomicBool = AtomicBool::new(false);

pub fn set_verbose(verbose: bool) {
    VERBOSE.store(verbose, Ordering::Relaxed);
}

pub fn is_verbose() -> bool {
    VERBOSE.load(Ordering::Relaxed)
}

/// A step, aligned with cargo's own: `status("Building", "android-arm64")`.
pub fn status(verb: &str, message: impl Display) {
    say(format!("{GOOD}{verb:>12}{GOOD:#} {message}\n"));
}

/// Shown only with `-v`.
pub fn detail(message: impl Display) {
    if is_verbose() {
        say(format!("{DIM}{:>12} {message}{DIM:#}\n", ""));
    }
}

pub fn note(message: impl Display) {
    say(format!("{NOTE}note:{NOTE:#} {message}\n"));
}

pub fn warning(message: impl Display) {
    say(format!("{WARN}warning:{WARN:#} {message}\n"));
}

pub fn error(message: impl Display) {
    say(format!("{BAD}error:{BAD:#} {message}\n"));
}

/// Text that has its own label and line ends, such as a finding.
pub fn verbatim(text: impl Display) {
    say(text.to_string());
}

fn say(line: String) {
    // Progress that nobody can read is no reason to stop working.
    let _ = anstream::stderr().lock().write_all(line.as_bytes());
}
