//! Child processes with deadlines: the one way that the toolkit runs anything which may hang.

use std::fmt::{self, Display};
use std::io::{Read, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use wait_timeout::ChildExt;

use crate::support::progress;

/// How much of each stream is kept. The rest is read and dropped, so the child never blocks.
const MAX_CAPTURE: usize = 64 << 20;
/// How long to wait for a stream that a child's own children hold open after it has ended.
const DRAIN: Duration = Duration::from_secs(2);

/// How a child ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    Signalled(i32),
    /// It was killed at this deadline.
    TimedOut(Duration),
}

impl From<ExitStatus> for End {
    fn from(status: ExitStatus) -> Self {
        #[cfg(unix)]
        if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
            return Self::Signalled(signal);
        }
        Self::Exited(status.code().unwrap_or(1))
    }
}

impl End {
    pub fn success(self) -> bool {
        self == Self::Exited(0)
    }

    /// The status that a shell, or `timeout`, would report.
    pub fn status(self) -> i32 {
        match self {
            Self::Exited(code) => code,
            Self::Signalled(signal) => 128 + signal,
            Self::TimedOut(_) => 124,
        }
    }

    pub fn exit_code(self) -> std::process::ExitCode {
        u8::try_from(self.status()).unwrap_or(1).into()
    }
}

impl Display for End {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => match code.cast_unsigned() {
                0xC000_0005 => f.write_str("crashed with an access violation"),
                0xC000_0135 => f.write_str("did not start for want of a DLL"),
                0xC000_0139 => f.write_str("did not start for want of a DLL's function"),
                status @ 0x8000_0000..0xD000_0000 => write!(f, "ended with exception {status:#X}"),
                _ => write!(f, "exited with status {code}"),
            },
            // Only these have one number on every system that a child may run on.
            Self::Signalled(4) => f.write_str("crashed with SIGILL"),
            Self::Signalled(6) => f.write_str("aborted with SIGABRT"),
            Self::Signalled(8) => f.write_str("crashed with SIGFPE"),
            Self::Signalled(9) => f.write_str("was killed with SIGKILL"),
            Self::Signalled(11) => f.write_str("crashed with SIGSEGV"),
            Self::Signalled(signal) => write!(f, "was ended by signal {signal}"),
            Self::TimedOut(limit) => write!(f, "did not finish within {limit:?}"),
        }
    }
}

/// A child that has ended, with what it printed until then.
#[derive(Debug)]
pub struct Captured {
    pub end: End,
    pub stdout: String,
    pub stderr: String,
    /// Whether it printed more than is kept.
    pub is_cut: bool,
}

impl Captured {
    /// Whether a shell, qemu or a dynamic loader gave up before the program's own code self.
    pub fn never_began(&self) -> bool {
        const LOADERS: [&str; 6] = [
            "err:module:import_dll",
            "CANNOT LINK EXECUTABLE",
            "dyld[",
            "dyld: ",
            "' not found (required by",
            "Could not open '",
        ];
        matches!(self.end, End::Exited(126 | 127))
            || !self.end.success() && LOADERS.iter().any(|words| self.stderr.contains(words))
    }

    /// Refuses output of which a part was dropped.
    pub fn whole(&self) -> Result<()> {
        ensure!(!self.is_cut, "it printed more than the {} MiB that are read", MAX_CAPTURE >> 20);
        Ok(())
    }
}

/// Runs `command` with `input` on its standard input. Only a failure to start it is an error.
pub fn capture(command: &mut Command, input: &[u8], deadline: Duration) -> Result<Captured> {
    let mut child =
        spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let (mut stdin, input) = (child.stdin.take().expect("piped"), input.to_owned());
    thread::spawn(move || stdin.write_all(&input));
    let stdout = collect(child.stdout.take().expect("piped"));
    let stderr = collect(child.stderr.take().expect("piped"));
    let end = wait(&mut child, deadline)?;
    let streams = [stdout(), stderr()];
    let is_cut = streams.iter().any(|stream| stream.len() > MAX_CAPTURE);
    let [stdout, stderr] = streams.map(|stream| String::from_utf8_lossy(&stream).into_owned());
    Ok(Captured { end, stdout, stderr, is_cut })
}

/// The trimmed standard output of a command that must succeed.
pub fn read(command: &mut Command, deadline: Duration) -> Result<String> {
    let ran = capture(command, &[], deadline)?;
    ran.whole().with_context(|| format!("`{}`", show(command)))?;
    let Captured { end, stdout, stderr, .. } = ran;
    if !end.success() {
        bail!("`{}` {end}\n{}", show(command), stderr.trim_end());
    }
    Ok(stdout.trim().to_owned())
}

/// Starts `command`, with an error that names the program.
pub fn spawn(command: &mut Command) -> Result<Child> {
    progress::detail(format_args!("$ {}", show(command)));
    command.spawn().with_context(|| format!("cannot start `{}`", command.get_program().display()))
}

/// Runs `command` on the streams that it has been given, for as long as it takes.
pub fn run(command: &mut Command) -> Result<End> {
    Ok(spawn(command)?.wait()?.into())
}

/// Waits for `child`, and kills it at the deadline.
pub fn wait(child: &mut Child, deadline: Duration) -> Result<End> {
    wait_or(child, deadline, || ())
}

pub fn wait_or(child: &mut Child, deadline: Duration, before_kill: impl FnOnce()) -> Result<End> {
    if let Some(status) = child.wait_timeout(deadline)? {
        return Ok(status.into());
    }
    before_kill();
    child.kill()?;
    // A process stuck inside a kernel driver outlives SIGKILL, so this wait is bounded too.
    child.wait_timeout(DRAIN)?;
    Ok(End::TimedOut(deadline))
}

/// Does `work` for every item at once, so that a child which hangs delays the others only once.
pub fn all_at_once<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    thread::scope(|scope| {
        let threads = Vec::from_iter(items.into_iter().map(|item| scope.spawn(|| work(item))));
        threads.into_iter().map(|thread| thread.join().expect("does not panic")).collect()
    })
}

/// `command` as one would type it.
pub fn show(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    let quote = if cfg!(windows) { powershell_word } else { quote };
    words.map(|word| quote(&word.to_string_lossy())).collect::<Vec<_>>().join(" ")
}

/// `word` as one word of PowerShell, in quotes only if it needs them.
fn powershell_word(word: &str) -> String {
    let is_plain = |it: char| it.is_alphanumeric() || r"\/:._-+=".contains(it);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => powershell_string(word),
    }
}

/// PowerShell ends a string at a typographic quote too, and reads each doubled one as itself.
pub fn powershell_string(text: &str) -> String {
    let is_quote = |letter| matches!(letter, '\'' | '\u{2018}'..='\u{201b}');
    let doubled =
        text.chars().flat_map(|it| std::iter::repeat_n(it, 1 + usize::from(is_quote(it))));
    format!("'{}'", doubled.collect::<String>())
}

/// `word` as exactly one word of a POSIX shell. No argument can hold a NUL, so any is dropped.
pub fn quote(word: &str) -> String {
    shlex::try_quote(&word.replace('\0', "")).expect("has no NUL").into_owned()
}

fn collect(mut stream: impl Read + Send + 'static) -> impl FnOnce() -> Vec<u8> {
    let kept = Arc::new(Mutex::new(Vec::new()));
    let (open, closed) = mpsc::channel::<()>();
    let sink = Arc::clone(&kept);
    thread::spawn(move || {
        let mut chunk = [0; 8192];
        while let Ok(length @ 1..) = stream.read(&mut chunk) {
            let mut sink = sink.lock().expect("no panic holds it");
            if sink.len() <= MAX_CAPTURE {
                sink.extend_from_slice(&chunk[..length]);
            }
        }
        drop(open);
    });
    move || {
        let _ = closed.recv_timeout(DRAIN);
        std::mem::take(&mut kept.lock().expect("no panic holds it"))
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn sh(script: &str, seconds: u64) -> Captured {
        capture(Command::new("sh").args(["-c", script]), b"in", Duration::from_secs(seconds))
            .unwrap()
    }

    #[test]
    fn each_way_of_ending_is_told_apart() {
        let ran = sh("cat; echo err >&2; exit 3", 60);
        assert_eq!((ran.end, &*ran.stdout, &*ran.stderr), (End::Exited(3), "in", "err\n"));
        assert_eq!(sh("kill -SEGV $$", 60).end, End::Signalled(11));
    }

    #[test]
    fn output_beyond_the_limit_is_marked_as_cut() {
        let is_cut = |bytes: usize| sh(&format!("head -c {bytes} /dev/zero"), 600).is_cut;
        assert_eq!([MAX_CAPTURE, MAX_CAPTURE + 1].map(is_cut), [false, true]);
    }

    #[test]
    fn a_hung_child_is_killed_and_its_output_kept() {
        let ran = sh("echo started; exec sleep 600", 2);
        assert_eq!((ran.end, &*ran.stdout), (End::TimedOut(Duration::from_secs(2)), "started\n"));
    }

    #[test]
    fn powershell_gets_every_kind_of_single_quote_doubled() {
        assert_eq!(powershell_string(r"C:\it's $(a) `b`"), r"'C:\it''s $(a) `b`'");
        assert_eq!(powershell_string("Ann\u{2019}s"), "'Ann\u{2019}\u{2019}s'");
    }

    #[test]
    fn a_quoted_word_stays_text() {
        for word in ["", "a b", "$(id) `id`", "it's \"x\"", "a\nb", "*;&|<>~#!"] {
            assert_eq!(sh(&format!("printf %s {}", quote(word)), 60).stdout, word);
        }
    }
}
