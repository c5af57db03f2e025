//! A child process that meets a driver, and so may die or hang at any moment.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

const WAIT: Duration = Duration::from_millis(50);
/// How long a killed child gets to die. One that is stuck in a kernel driver never does.
const GRACE: Duration = Duration::from_secs(2);
const LAST_WORDS: usize = 400;

/// A running child, whose output comes as lines. It is killed when this is dropped, and not asked
/// to leave, since some drivers hang or abort as they clean up.
#[derive(Debug)]
pub struct Process {
    /// Its standard input, if the command pipes that.
    pub input: Option<ChildStdin>,
    child: Child,
    lines: Receiver<String>,
    last_words: Receiver<String>,
}

/// How a [`Process`] ended.
#[derive(Debug)]
pub struct End {
    /// `None` if it has not.
    pub status: Option<ExitStatus>,
    last_words: Option<String>,
}

impl Process {
    /// Starts `command`. Each line of its output goes through `filter`. If the command pipes
    /// standard error, the last line of that is kept for [`Self::end`].
    pub fn start(command: &mut Command, filter: fn(String) -> Option<String>) -> io::Result<Self> {
        let mut child = command.stdout(Stdio::piped()).spawn()?;
        let (input, output, errors) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let ((print, printed), (say, last_words)) = (mpsc::sync_channel(1024), mpsc::channel());
        let process = Self { input, child, lines: printed, last_words };
        thread::Builder::new().spawn(move || {
            let mut kept = output.into_iter().flat_map(lines).filter_map(filter);
            kept.try_for_each(|line| print.send(line))
        })?;
        thread::Builder::new().spawn(move || {
            let said = errors.into_iter().flat_map(lines).filter(|line| !line.trim().is_empty());
            said.last().map(|line| say.send(line.trim_end().chars().take(LAST_WORDS).collect()))
        })?;
        Ok(process)
    }

    /// Writes to its input. That fails only when the child is gone, which its output then shows.
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        let _ = self.input.as_mut().map(|input| input.write_all(bytes.as_ref()));
    }

    /// The next line, or `None` once the output is closed.
    pub fn line(&self) -> Option<String> {
        self.lines.recv().ok()
    }

    /// The next line, unless the child is silent for `deadline`, or `until` comes first. Silence is
    /// counted in short waits, so the time that a suspended parent sleeps is no hang.
    pub fn line_within(
        &self,
        deadline: Duration,
        until: Option<Instant>,
    ) -> Result<String, RecvTimeoutError> {
        let waits = 0..deadline.div_duration_f64(WAIT).ceil() as u64;
        let waits = waits.take_while(|_| until.is_none_or(|until| Instant::now() < until));
        let mut lines = waits.map(|_| self.lines.recv_timeout(WAIT));
        let silence = Err(RecvTimeoutError::Timeout);
        lines.find(|line| *line != silence).unwrap_or(silence)
    }

    /// Waits at most `patience` for it to end.
    pub fn end(&mut self, patience: Duration) -> End {
        End { status: self.status(patience), last_words: self.last_words.recv_timeout(GRACE).ok() }
    }

    fn status(&mut self, patience: Duration) -> Option<ExitStatus> {
        let since = Instant::now();
        while matches!(self.child.try_wait(), Ok(None)) && since.elapsed() < patience {
            thread::sleep(Duration::from_millis(1));
        }
        self.child.try_wait().ok().flatten()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.status(GRACE);
    }
}

impl End {
    /// Whether a person or the system ended it, as opposed to its own fault, `exit` or `_exit`.
    pub fn was_killed(&self) -> bool {
        #[cfg(unix)]
        if let Some(signal) =
            self.status.as_ref().and_then(std::os::unix::process::ExitStatusExt::signal)
        {
            return !crate::fatal::SIGNALS.contains(&signal);
        }
        // Windows's status after Ctrl-C, or when the console is closed.
        self.status.and_then(|status| status.code()) == Some(0xC000_013A_u32.cast_signed())
    }
}

impl fmt::Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "{status}")?,
            None => f.write_str("it hung")?,
        }
        self.last_words.iter().try_for_each(|words| write!(f, ": {words}"))
    }
}

pub(crate) fn lines(stream: impl Read) -> impl Iterator<Item = String> {
    let lines = BufReader::new(stream).split(b'\n').map_while(Result::ok);
    lines.map(|line| String::from_utf8_lossy(&line).into_owned())
}
