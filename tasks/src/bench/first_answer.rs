//! Time and memory from a program's start to its first answer.

use std::fs;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clforge::internal::process;

use super::DEADLINE;

pub struct FirstAnswer {
    pub seconds: f64,
    /// Known on Linux only.
    pub megabytes: Option<f64>,
}

/// Runs `command` to its end. Its memory is read every two milliseconds.
pub fn measure(command: &mut Command) -> Result<FirstAnswer> {
    let start = Instant::now();
    let mut child = process::spawn(command.stdout(Stdio::null()))?;
    let mut megabytes = None;
    while child.try_wait()?.is_none() && start.elapsed() < DEADLINE {
        megabytes = megabytes.into_iter().chain(peak_megabytes(child.id())).reduce(f64::max);
        std::thread::sleep(Duration::from_millis(2));
    }
    let seconds = start.elapsed().as_secs_f64();
    let end = process::wait(&mut child, Duration::ZERO)?;
    ensure!(end.success(), "`{}` {end}", process::show(command));
    Ok(FirstAnswer { seconds, megabytes })
}

/// The most that a running process has had resident, added to the same for its descendants.
pub fn peak_megabytes(id: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{id}/status")).ok()?;
    let kibibytes: f64 = status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()?;
    let children = fs::read_to_string(format!("/proc/{id}/task/{id}/children")).unwrap_or_default();
    let theirs =
        children.split_whitespace().filter_map(|child| peak_megabytes(child.parse().ok()?));
    Some(kibibytes * 1024.0 / 1e6 + theirs.sum::<f64>())
}
