//! Running candidates in another process, which a driver may kill or hang at no cost.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Job, Outcome, Reason, Runner};

/// Marks the worker's own output: drivers print to the same stream.
const MARK: &str = "clforge-worker-1 ";
const READY: &str = "ready";
const START_DEADLINE: Duration = Duration::from_secs(120);
/// How long a worker that has closed its output gets to end and say why.
const GRACE: Duration = Duration::from_secs(2);
const WAIT: Duration = Duration::from_millis(50);
const LAST_WORDS: usize = 400;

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
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let process = Some(Process::start(&mut command)?);
        Ok(Self { command, deadline, process })
    }
}

impl Runner for Worker {
    fn run(&mut self, job: &Job) -> Outcome {
        let process = self.process.take().map_or_else(|| Process::start(&mut self.command), Ok);
        let mut process = match process {
            Ok(process) => process,
            Err(error) => return Outcome::Rejected(Reason::LaunchFailed, error.to_string()),
        };
        // A write fails only when the child is gone, which the missing reply reports.
        let _ = serde_json::to_string(job).map(|line| writeln!(process.jobs, "{line}"));
        let reply = process.reply(self.deadline, job.until);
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
                let killed = process.exit_status().is_some_and(was_killed);
                let reason = if killed { Reason::Interrupted } else { Reason::Crashed };
                Outcome::Rejected(reason, process.cause_of_death())
            }
        }
    }
}

/// Whether a person or the system ended a process, as opposed to its own fault or `exit`.
pub fn was_killed(_status: ExitStatus) -> bool {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&_status) {
        return !crate::fatal::SIGNALS.contains(&signal);
    }
    false
}

#[derive(Debug)]
struct Process {
    child: Child,
    jobs: ChildStdin,
    replies: Receiver<String>,
    last_words: Receiver<String>,
}

impl Process {
    fn start(command: &mut Command) -> io::Result<Self> {
        let mut child = command.spawn()?;
        let streams = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(jobs), Some(output), Some(errors)) = streams else {
            return Err(io::Error::other("the worker has no pipes"));
        };
        let (reply, replies) = mpsc::channel();
        let (say, last_words) = mpsc::channel();
        let mut process = Self { child, jobs, replies, last_words };
        thread::Builder::new().spawn(move || {
            let marked = |line: String| Some(line.split_once(MARK)?.1.to_owned());
            lines(output).filter_map(marked).try_for_each(|line| reply.send(line))
        })?;
        thread::Builder::new().spawn(move || {
            lines(errors).filter(|line| !line.is_empty()).last().map(|l| say.send(l))
        })?;
        match process.replies.recv_timeout(START_DEADLINE) {
            Ok(line) if line == READY => Ok(process),
            _ => Err(io::Error::other(format!("no worker started: {}", process.cause_of_death()))),
        }
    }

    /// Silence is counted in short waits, so the time that a suspended tuner sleeps is no hang.
    fn reply(
        &self,
        deadline: Duration,
        until: Option<Instant>,
    ) -> Result<String, RecvTimeoutError> {
        let waits = 0..deadline.div_duration_f64(WAIT).ceil() as u64;
        let waits = waits.take_while(|_| until.is_none_or(|until| Instant::now() < until));
        let mut replies = waits.map(|_| self.replies.recv_timeout(WAIT));
        let silence = Err(RecvTimeoutError::Timeout);
        replies.find(|reply| *reply != silence).unwrap_or(silence)
    }

    /// Waits only briefly: a process that is stuck in a kernel driver does not even die.
    fn exit_status(&mut self) -> Option<ExitStatus> {
        let since = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && since.elapsed() < GRACE {
            thread::sleep(Duration::from_millis(2));
        }
        self.child.try_wait().ok().flatten()
    }

    fn cause_of_death(&mut self) -> String {
        let status = self.exit_status();
        let status = status.map_or("it stopped answering".to_owned(), |status| status.to_string());
        match self.last_words.recv_timeout(GRACE) {
            Ok(words) => {
                format!("{status}: {}", words.chars().take(LAST_WORDS).collect::<String>())
            }
            Err(_) => status,
        }
    }
}

impl Drop for Process {
    /// The child is killed, not asked to leave: some drivers hang or abort as they clean up.
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.exit_status();
    }
}

fn lines(stream: impl Read) -> impl Iterator<Item = String> {
    let lines = BufReader::new(stream).split(b'\n').map_while(Result::ok);
    lines.map(|line| String::from_utf8_lossy(&line).trim_end().to_owned())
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
