//! Outliving a driver that kills the process.
//!
//! A verb that may meet a driver runs in a child, whose output is held back until it says that it
//! has finished. If it dies first, the verb runs again with safer kernels, and at last without
//! OpenCL.

use std::env;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, ExitCode, ExitStatus, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::ArgMatches;
use clforge_engine::Record;
use clforge_engine::internals::backend::select::{
    BARRED_VARIABLE, KERNELS_VARIABLE, SUPERVISED_VARIABLE,
};

use crate::output;

/// Starts the child's last line, which ends in its exit status.
const FINISHED: &str = "clforge-engine-finished ";
/// How long a driver's destructors may take once the work is done.
const GRACE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(1);
const PANICKED: i32 = 101;

/// What one child left.
struct Attempt {
    output: Vec<u8>,
    finished: Option<u8>,
    /// `None` if it hung on its way out.
    ended: Option<ExitStatus>,
}

/// Runs the verb: through children where that protects it, or else here, with `verb`.
pub fn run(matches: &ArgMatches, verb: impl FnOnce() -> ExitCode) -> Result<ExitCode> {
    let Some((name, args)) = matches.subcommand() else { return Ok(verb()) };
    let given = |flag| args.try_get_raw(flag).ok().flatten().and_then(Iterator::last);
    let is = |flag, value: &str| given(flag).is_some_and(|given| given == value);
    let needs_none = name == "inspect" || is("backend", "cpu") || given("import").is_some();
    if needs_none || is("worker", "true") || is("watched", "true") {
        Ok(verb())
    } else if env::var_os(SUPERVISED_VARIABLE).is_some() {
        Ok(as_child(verb))
    } else if can_start_itself() {
        supervise(name, is("sgf", "-"))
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
    #[cfg(unix)]
    let _ = thread::Builder::new().spawn(|| {
        // Whoever kills the supervisor means to stop the work.
        let parent = || std::os::unix::process::parent_id().to_string();
        while env::var(SUPERVISED_VARIABLE).is_ok_and(|supervisor| supervisor == parent()) {
            thread::sleep(50 * POLL);
        }
        std::process::exit(1);
    });
    let status = verb();
    let number = (0..=u8::MAX).find(|&number| ExitCode::from(number) == status).unwrap_or(1);
    let _ = writeln!(io::stdout(), "\n{FINISHED}{number}");
    status
}

fn supervise(verb: &str, reads_input: bool) -> Result<ExitCode> {
    let mut input = Vec::new();
    if reads_input {
        io::stdin().take(Record::MAX_BYTES as u64 + 1).read_to_end(&mut input)?;
    }
    let already_safe = env::var_os(KERNELS_VARIABLE).is_some_and(|kernels| kernels == "safe");
    let retreats: &[&str] = match verb {
        "eval" | "bench" if already_safe => &["no"],
        "eval" | "bench" => &["portable", "safe", "no"],
        // Its journal lets it go on, and what it has stored keeps it from the culprit.
        "tune" => &["the same"],
        _ => &[],
    };
    let mut retreats = retreats.iter();
    let mut command = Command::new(env::current_exe()?);
    command.args(env::args_os().skip(1)).env(SUPERVISED_VARIABLE, std::process::id().to_string());
    loop {
        let Attempt { output, finished, ended } =
            attempt(&mut command, reads_input.then_some(&input))?;
        let how = ended.map_or("it hung".to_owned(), |status| status.to_string());
        if let Some(number) = finished {
            if ended.and_then(|status| status.code()) != Some(number.into()) {
                let trouble = format!("the OpenCL driver did not let the process end well ({how})");
                if verb == "selftest" && number != 1 {
                    bail!(trouble);
                }
                output::note(trouble);
            }
            output::relay(&output)?;
            return Ok(number.into());
        }
        if ended.is_some_and(is_not_the_driver) {
            bail!("the engine ended early ({how})");
        }
        let why = format!("the OpenCL driver crashed or ended the process ({how})");
        let Some(&kernels) = retreats.next() else { bail!(why) };
        output::note(format_args!("{why}; starting again with {kernels} OpenCL kernels"));
        match kernels {
            "the same" => &mut command,
            "no" => command.env(BARRED_VARIABLE, why),
            kernels => command.env(KERNELS_VARIABLE, kernels),
        };
    }
}

/// A panic is the engine's own fault.
fn is_not_the_driver(status: ExitStatus) -> bool {
    clforge_tune::was_killed(status) || status.code() == Some(PANICKED)
}

fn attempt(command: &mut Command, input: Option<&Vec<u8>>) -> io::Result<Attempt> {
    let stdin = if input.is_some() { Stdio::piped() } else { Stdio::inherit() };
    let mut child = command.stdin(stdin).stdout(Stdio::piped()).spawn()?;
    if let Some((mut pipe, input)) = child.stdin.take().zip(input) {
        // A child that stops reading says why itself.
        let _ = pipe.write_all(input);
    }
    let (mut output, mut finished) = (Vec::new(), None);
    for line in
        child.stdout.take().map(BufReader::new).into_iter().flat_map(|pipe| pipe.split(b'\n'))
    {
        let line = line?;
        let number = line.strip_prefix(FINISHED.as_bytes());
        finished = number.and_then(|number| str::from_utf8(number).ok()?.trim().parse().ok());
        if finished.is_some() {
            output.pop();
            break;
        }
        output.extend(line.into_iter().chain(*b"\n"));
    }
    Ok(Attempt { output, finished, ended: wait_briefly(&mut child)? })
}

fn wait_briefly(child: &mut Child) -> io::Result<Option<ExitStatus>> {
    let since = Instant::now();
    while since.elapsed() < GRACE {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        thread::sleep(POLL);
    }
    child.kill().map(|()| None)
}
