//! Outliving a driver that kills the process.
//!
//! A verb that may meet a driver runs in a child, whose output is held back until it says that it
//! has finished. If it dies first, the verb runs again with safer kernels, and at last without
//! OpenCL. A protocol's child is [relayed](crate::conversation) instead, line by line.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Result, bail};
use clap::ArgMatches;
use clforge_engine::Record;
use clforge_engine::internals::environment::{CRASHED, KERNELS, NO_OPENCL, SUPERVISED};
use clforge_tune::{End, Process};

use crate::conversation::Relay;
use crate::output;

/// Starts the child's last line, which ends in its exit status.
const FINISHED: &str = "clforge-engine-finished ";
/// How long a driver's destructors may take once the work is done.
const GRACE: Duration = Duration::from_secs(10);
const PANICKED: i32 = 101;

/// What one child left.
pub struct Attempt {
    output: Vec<u8>,
    finished: Option<u8>,
    end: End,
}

impl Attempt {
    pub fn of(mut child: Process, finished: Option<u8>, output: Vec<u8>) -> Self {
        Self { output, finished, end: child.end(GRACE) }
    }
}

/// The exit status, if this is the child's last line.
pub fn finished_in(line: &str) -> Option<u8> {
    line.strip_prefix(FINISHED)?.trim().parse().ok()
}

/// Runs the verb: through children where that protects it, or else here, with `verb`.
pub fn run(
    words: &[OsString],
    matches: &ArgMatches,
    verb: impl FnOnce() -> ExitCode,
) -> Result<ExitCode> {
    let Some((name, args)) = matches.subcommand() else { return Ok(verb()) };
    let given = |flag| args.try_get_raw(flag).ok().flatten().and_then(Iterator::last);
    let is = |flag, value: &str| given(flag).is_some_and(|given| given == value);
    let needs_none = name == "inspect" || is("backend", "cpu") || given("import").is_some();
    if needs_none || given("worker").is_some() || is("watched", "true") {
        Ok(verb())
    } else if SUPERVISED.value().is_some() {
        Ok(as_child(verb))
    } else if can_start_itself() {
        supervise(words, name, is("sgf", "-"))
    } else {
        Ok(verb())
    }
}

/// It cannot under an emulator, unless the kernel has been told about that.
fn can_start_itself() -> bool {
    let version = env::current_exe().and_then(|own| Command::new(own).arg("--version").output());
    version.is_ok_and(|version| version.stdout.starts_with(b"clforge-engine "))
}

fn as_child(verb: impl FnOnce() -> ExitCode) -> ExitCode {
    let _ = thread::Builder::new().spawn(|| {
        // Whoever kills the supervisor means to stop the work.
        let Some(supervisor) = SUPERVISED.text().and_then(|id| id.parse::<u32>().ok()) else {
            return;
        };
        #[cfg(unix)]
        while std::os::unix::process::parent_id() == supervisor {
            thread::sleep(Duration::from_millis(50));
        }
        #[cfg(windows)]
        clforge_tune::outlive(supervisor);
        std::process::exit(1);
    });
    let status = verb();
    let number = (0..=u8::MAX).find(|&number| ExitCode::from(number) == status).unwrap_or(1);
    let _ = writeln!(io::stdout(), "\n{FINISHED}{number}");
    status
}

fn supervise(words: &[OsString], verb: &str, reads_input: bool) -> Result<ExitCode> {
    let mut input = Vec::new();
    if reads_input {
        io::stdin().take(Record::MAX_BYTES as u64 + 1).read_to_end(&mut input)?;
    }
    let already_safe = KERNELS.value().is_some_and(|kernels| kernels == "safe");
    let retreats: &[&str] = match verb {
        // Its journal lets it go on, and what it has stored keeps it from the culprit.
        "tune" => &["the same"],
        "devices" | "selftest" => &[],
        _ if already_safe => &["no"],
        _ => &["portable", "safe", "no"],
    };
    let relay = ["gtp", "analysis", "uci"].contains(&verb).then(Relay::start);
    let mut retreats = retreats.iter();
    let mut command = Command::new(env::current_exe()?);
    command.args(&words[1..]).env(SUPERVISED.0, std::process::id().to_string());
    loop {
        let Attempt { output, finished, end } = match &relay {
            Some(relay) => relay.attempt(&mut command)?,
            None => attempt(&mut command, reads_input.then_some(&input))?,
        };
        if let Some(number) = finished {
            if end.status.and_then(|status| status.code()) != Some(number.into()) {
                let trouble = format!("the OpenCL driver did not let the process end well ({end})");
                if verb == "selftest" && number != 1 {
                    bail!(trouble);
                }
                output::note(trouble);
            }
            output::relay(&output)?;
            return Ok(number.into());
        }
        // A panic is the engine's own fault.
        if end.was_killed() || end.status.and_then(|status| status.code()) == Some(PANICKED) {
            bail!("the engine ended early ({end})");
        }
        let why = format!("the OpenCL driver crashed or ended the process ({end})");
        let Some(&kernels) = retreats.next() else { bail!(why) };
        let or_else = if kernels == "safe" { ", or the CPU where it is faster" } else { "" };
        output::note(format_args!("{why}; starting again with {kernels} OpenCL kernels{or_else}"));
        match kernels {
            "the same" => &mut command,
            "no" => command.env(NO_OPENCL.0, why),
            "safe" => command.env(KERNELS.0, kernels).env(CRASHED.0, why),
            kernels => command.env(KERNELS.0, kernels),
        };
    }
}

fn attempt(command: &mut Command, input: Option<&Vec<u8>>) -> io::Result<Attempt> {
    let stdin = if input.is_some() { Stdio::piped() } else { Stdio::inherit() };
    let mut child = Process::start(command.stdin(stdin), Some)?;
    input.into_iter().for_each(|input| child.send(input));
    child.input = None;
    let (mut output, mut finished) = (Vec::new(), None);
    while let Some(line) = child.line() {
        finished = finished_in(&line);
        if finished.is_some() {
            output.pop();
            break;
        }
        output.extend(line.bytes().chain(*b"\n"));
    }
    Ok(Attempt::of(child, finished, output))
}
