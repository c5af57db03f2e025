//! Running candidates in another process, which a driver may kill or hang at no cost.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::process::{Process, lines};
use crate::{Job, Outcome, Reason, Runner};

/// Marks the worker's own output: drivers print to the same stream.
const MARK: &str = "clforge-worker-1 ";
const READY: &str = "ready";
const START_DEADLINE: Duration = Duration::from_secs(120);
/// How long a worker that has closed its output gets to end and say why.
const GRACE: Duration = Duration::from_secs(2);

/// A [`Runner`] that hands each job to a child process, and starts another child when one dies or
/// passes its deadline. The child must call [`serve`].
#[derive(Debug)]
pub struct Worker {
    command: Command,
    deadline: Duration,
    process: Option<Process>,
}

impl Worker {
    /// Starts `command`, and waits until it serves. That fails where a program cannot start
    /// itself, as under a user-mode emulator: the caller then runs candidates in its own process.
    pub fn start(mut command: Command, deadline: Duration) -> io::Result<Self> {
        command.stdin(Stdio::piped()).stderr(Stdio::piped());
        let process = Some(start(&mut command)?);
        Ok(Self { command, deadline, process })
    }
}

impl Runner for Worker {
    fn run(&mut self, job: &Job) -> Outcome {
        let process = self.process.take().map_or_else(|| start(&mut self.command), Ok);
        let mut process = match process {
            Ok(process) => process,
            Err(error) => return Outcome::Rejected(Reason::LaunchFailed, error.to_string()),
        };
        let _ = serde_json::to_string(job).map(|line| process.send(format!("{line}\n")));
        let reply = process.line_within(self.deadline, job.until);
        match reply.map(|line| serde_json::from_str(&line)) {
            Ok(Ok(outcome)) => {
                // A failed launch can leave a context that fails everything after it.
                let spoilt = matches!(outcome, Outcome::Rejected(Reason::LaunchFailed, _));
                self.process = (!spoilt).then_some(process);
                outcome
            }
            Ok(Err(error)) => Outcome::Rejected(Reason::Crashed, format!("bad reply: {error}")),
            Err(RecvTimeoutError::Timeout)
                if job.until.is_some_and(|end| Instant::now() >= end) =>
            {
                Outcome::Rejected(Reason::Interrupted, "the time ran out".to_owned())
            }
            Err(RecvTimeoutError::Timeout) => {
                Outcome::Rejected(Reason::Hung, format!("no answer in {:?}", self.deadline))
            }
            Err(RecvTimeoutError::Disconnected) => {
                let end = process.end(GRACE);
                let reason = if end.was_killed() { Reason::Interrupted } else { Reason::Crashed };
                Outcome::Rejected(reason, end.to_string())
            }
        }
    }
}

fn start(command: &mut Command) -> io::Result<Process> {
    let marked = |line: String| Some(line.split_once(MARK)?.1.trim_end().to_owned());
    let mut process = Process::start(command, marked)?;
    match process.line_within(START_DEADLINE, None) {
        Ok(line) if line == READY => Ok(process),
        _ => Err(io::Error::other(format!("no worker started: {}", process.end(GRACE)))),
    }
}

/// The worker's side: answers the jobs on standard input with the runner that `open` makes.
///
/// It returns as soon as standard input closes, even while the driver hangs, so a worker does not
/// outlive a parent that was killed. It also returns when the runner panics.
pub fn serve<R: Runner>(open: impl FnOnce() -> R + Send + 'static) -> io::Result<()> {
    /// Compilers recurse deeply, and expect the stack of a main thread.
    const STACK: usize = 16 << 20;
    let reply = |text: &str| {
        let mut output = io::stdout().lock();
        writeln!(output, "\n{MARK}{text}").and_then(|()| output.flush())
    };
    reply(READY)?;
    let (submit, jobs) = mpsc::channel::<Job>();
    let (ended, end) = mpsc::channel();
    let (runner_ended, reader_ended) = (Farewell(ended.clone()), Farewell(ended));
    thread::Builder::new().stack_size(STACK).spawn(move || -> io::Result<()> {
        let _farewell = runner_ended;
        let mut runner = open();
        jobs.iter().try_for_each(|job| reply(&serde_json::to_string(&runner.run(&job))?))
    })?;
    thread::Builder::new().spawn(move || {
        let _farewell = reader_ended;
        let jobs = lines(io::stdin()).map_while(|line| serde_json::from_str(&line).ok());
        jobs.take_while(|job: &Job| submit.send(job.clone()).is_ok()).count()
    })?;
    end.recv().map_err(io::Error::other)
}

/// Reports that its thread ended, in whatever way.
struct Farewell(mpsc::Sender<()>);

impl Drop for Farewell {
    fn drop(&mut self) {
        let _ = self.0.send(());
    }
}
