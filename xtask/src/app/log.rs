//! What logcat holds about one process of the app, with the source lines of its tombstone.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use regex_lite::Regex;

use crate::binary::file_name;
use crate::support::process::{self, End};
use crate::toolchain::discover::{Host, compilers, ndk};

const KEPT_LINES: usize = 400;

pub struct Log {
    lines: Vec<String>,
    pid: Option<u32>,
}

impl Log {
    /// Nothing that other apps logged is kept. With no `pid`, the app never got to tell its own.
    pub fn of(logcat: &str, package: &str, pid: Option<u32>) -> Self {
        let writer = |line: &str| line.split_whitespace().nth(2)?.parse::<u32>().ok();
        let names_process = |line: &str| {
            let mut numbers = message(line).split(|it: char| !it.is_ascii_digit());
            pid.is_none_or(|pid| numbers.any(|number| number.parse() == Ok(pid)))
        };
        // crash_dump writes a tombstone, and the app itself a Java exception.
        let headings = [format!(">>> {package} <<<"), format!("Process: {package},")];
        let is_heading = |line: &&str| headings.iter().any(|it| line.contains(it));
        let headings = logcat.lines().filter(is_heading).filter(|line| names_process(line));
        let writers = Vec::from_iter(headings.filter_map(writer).chain(pid));
        let is_kept = |line: &&str| {
            writer(line).is_some_and(|it| writers.contains(&it))
                || line.contains(package) && names_process(line)
                || pid.is_some_and(|pid| line.contains(&format!("Process {pid} exited")))
        };
        let mut lines = Vec::from_iter(logcat.lines().filter(is_kept).map(str::to_owned));
        lines.drain(..lines.len().saturating_sub(KEPT_LINES));
        Self { lines, pid }
    }

    /// How a process ended that left no status. SIGKILL is the one end that may go unlogged.
    pub fn end(&self) -> End {
        let pid = self.pid.unwrap_or_default();
        let number = |pattern: String| {
            let pattern = Regex::new(&pattern).expect("is valid");
            self.lines.iter().rev().find_map(|line| pattern.captures(line)?[1].parse().ok())
        };
        let signal = number(format!(r"(?:Fatal|Process {pid} exited due to) signal (\d+)"));
        let status = number(format!(r"Process {pid} exited cleanly \((\d+)\)"));
        signal.map(End::Signalled).or(status.map(End::Exited)).unwrap_or(End::Signalled(9))
    }

    /// The job's standard error together with this log, ending in the line that says most.
    /// `libraries` are the app's, by their file names.
    pub fn with(
        &self,
        stderr: &str,
        end: Option<End>,
        libraries: &BTreeMap<String, PathBuf>,
    ) -> String {
        if end.is_some() {
            return format!("{self}{stderr}");
        }
        let frame = Regex::new(r"#\d+ pc ([0-9a-f]+) +(/\S+)").expect("is valid");
        let (mut text, mut innermost) = (stderr.trim_end().to_owned(), None);
        for line in &self.lines {
            text.extend(["\n", line]);
            let Some((_, [address, path])) = frame.captures(line).map(|it| it.extract()) else {
                continue;
            };
            let Some(file) = libraries.get(file_name(path)) else { continue };
            let places = symbolise(file, address);
            text.extend(places.iter().flat_map(|place| ["\n        ", place]));
            let unnamed = || message(line).trim().to_owned();
            innermost.get_or_insert_with(|| places.first().cloned().unwrap_or_else(unnamed));
        }
        let is_kill = |line: &&String| message(line).to_lowercase().starts_with("kill");
        let kill = self.lines.iter().find(is_kill).map(|line| message(line).to_owned());
        let last = innermost.or(kill).unwrap_or("the app ended before its job".to_owned());
        format!("{}\n{last}\n", text.trim_start())
    }
}

impl Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

/// What follows a line's time, ids and tag.
fn message(line: &str) -> &str {
    line.split_once(": ").map_or("", |(_, message)| message)
}

/// The function and line at `address`, then those that it was inlined into. Without LLVM's tool
/// there are none, and the tombstone has only the functions' names.
fn symbolise(file: &Path, address: &str) -> Vec<String> {
    const TOOL: &str = "llvm-symbolizer";
    let host = Host::current();
    let ndks = || ndk::find(&host, Path::new(".")).ok()?.value.map(|ndk| ndk.program(&host, TOOL));
    let Some(tool) = compilers::llvm_program(&host, TOOL).or_else(ndks) else { return Vec::new() };
    let mut command = Command::new(tool);
    command.arg("--obj").arg(file).arg(format!("0x{address}"));
    let answer = process::read(&mut command, Duration::from_secs(60)).unwrap_or_default();
    let lines = Vec::from_iter(answer.lines());
    let known = lines.as_chunks().0.iter().filter(|[function, _]| *function != "??");
    let place = |[function, line]: &[&str; 2]| match line.ends_with(":0:0") {
        true => format!("in {function}"),
        false => format!("in {function} at {line}"),
    };
    known.map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOGCAT: &str = "--------- beginning of main
01-02 03:04:05.006   700   700 I chat    : a private message, number 41
01-02 03:04:05.006    30    30 F DEBUG   : pid: 40, tid: 40, name: a  >>> our.app <<<
01-02 03:04:05.006    41    43 I solver  : begins
01-02 03:04:05.006    41    43 F libc    : Fatal signal 11 (SIGSEGV), code 1 (SEGV_MAPERR)
01-02 03:04:05.006    31    31 F DEBUG   : pid: 41, tid: 43, name: a  >>> our.app <<<
01-02 03:04:05.006    31    31 F DEBUG   :     #00 pc 00001a2c  /vendor/lib/libOpenCL.so
01-02 03:04:05.006    32    32 F DEBUG   : pid: 410, tid: 41, name: b  >>> other.app <<<
01-02 03:04:05.006    20    21 I ActivityManager: Killing 42:our.app/u0a9 (adj 0): too big
01-02 03:04:05.006    10    10 I Zygote  : Process 44 exited cleanly (3)
01-02 03:04:05.006    45    45 E AndroidRuntime: Process: our.app, PID: 45
01-02 03:04:05.006    45    45 E AndroidRuntime: java.lang.UnsatisfiedLinkError";

    #[test]
    fn only_what_concerns_the_process_is_kept() {
        for (pid, lines, end, last) in [
            (41, 4, End::Signalled(11), "the app ended before its job"),
            (42, 1, End::Signalled(9), "Killing 42:our.app/u0a9 (adj 0): too big"),
            (44, 1, End::Exited(3), "the app ended before its job"),
            (4, 0, End::Signalled(9), "the app ended before its job"),
        ] {
            let log = Log::of(LOGCAT, "our.app", Some(pid));
            assert_eq!((log.lines.len(), log.end()), (lines, end), "{log}");
            assert_eq!(log.with("own\n", None, &BTreeMap::new()).lines().last(), Some(last));
        }
        let unstarted = Log::of(LOGCAT, "our.app", None).to_string();
        assert!(unstarted.contains("UnsatisfiedLinkError"));
        assert!(!unstarted.contains("private") && !unstarted.contains("other.app"));
    }
}
