//! The ways to a machine's shell, and to its files.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::support::process;
use crate::support::process::{Captured, End, quote};

/// How long a machine may take over housekeeping.
pub const ANSWER: Duration = Duration::from_secs(60);
/// A transfer slower than this, in bytes a second, counts as hung.
const SLOWEST_TRANSFER: u64 = 100_000;
/// The longest that a file of unknown size may take to come back.
const PULL: Duration = Duration::from_secs(600);
/// Precedes a script's exit status. Before Android 7 adb does not carry the status, and both adb
/// and ssh report their own failures with statuses that a program could have chosen.
const STATUS: &str = "@clforge-status=";

#[derive(Clone, Debug)]
pub enum Link {
    Local,
    Adb { adb: PathBuf, serial: String },
    Ssh(String),
}

impl Link {
    /// A command that has the machine's shell run `line`, with the caller's standard streams.
    /// Under ssh the login shell reads `line` first, so it should be a simple command.
    pub fn command(&self, line: &str) -> Command {
        let (program, words): (&Path, &[&str]) = match self {
            Self::Local => (local_shell(), &["-c"]),
            Self::Adb { adb, serial } => (adb, &["-s", serial, "shell"]),
            Self::Ssh(host) => (
                Path::new("ssh"),
                &["-T", "-oBatchMode=yes", "-oServerAliveInterval=15", "--", host],
            ),
        };
        let mut command = Command::new(program);
        command.args(words).arg(line);
        command
    }

    /// Runs `script`. Losing the machine is an error, and nothing that the script does is.
    pub fn shell(&self, script: &str, deadline: Duration) -> Result<Captured> {
        let framed = format!("(\n{script}\n) </dev/null; echo \"{STATUS}$?\"");
        let mut ran = match self {
            Self::Local => return process::capture(&mut self.command(script), &[], deadline),
            Self::Adb { .. } => process::capture(&mut self.command(&framed), &[], deadline)?,
            // On standard input, the script never meets a login shell with quoting of its own.
            Self::Ssh(_) => process::capture(&mut self.command("sh"), framed.as_bytes(), deadline)?,
        };
        ran.whole()?;
        match take_status(&mut ran.stdout) {
            Some(status) => ran.end = end_of(status),
            None if matches!(ran.end, End::TimedOut(_)) => {}
            None => match ran.stderr.trim().lines().last() {
                Some(reason) => bail!("the connection was lost: {reason}"),
                None => bail!("the connection was lost"),
            },
        }
        Ok(ran)
    }

    /// The output of housekeeping that must succeed.
    pub fn read(&self, script: &str) -> Result<String> {
        let Captured { end, stdout, stderr, .. } = self.shell(script, ANSWER)?;
        match end {
            End::Exited(0) => Ok(stdout.replace("\r\n", "\n")),
            End::TimedOut(limit) => bail!("it did not answer within {limit:?}"),
            // Old adb joins the two streams.
            _ => bail!("its shell {end}: {}", (stderr + &stdout).trim()),
        }
    }

    pub fn send(&self, file: &Path, there: &str) -> Result<()> {
        let deadline = ANSWER + Duration::from_secs(file.metadata()?.len() / SLOWEST_TRANSFER);
        match self {
            Self::Local => Ok(fs::copy(file, there).map(drop)?),
            Self::Adb { adb, serial } => {
                // adb would send a link as a link, and read a leading `-` as an option.
                let file = if file.is_symlink() { file.canonicalize()? } else { file.to_owned() };
                let mut push = Command::new(adb);
                push.args(["-s", serial, "push"]).arg(std::path::absolute(file)?).arg(there);
                transfer(push.stdin(Stdio::null()), None, deadline)
            }
            Self::Ssh(_) => {
                let mut cat = self.command(&format!("cat > {}", quote(there)));
                transfer(cat.stdin(File::open(file)?), None, deadline)
            }
        }
    }

    pub fn fetch(&self, there: &str, file: &Path) -> Result<()> {
        match self {
            Self::Local => Ok(fs::copy(there, file).map(drop)?),
            Self::Adb { adb, serial } => transfer(
                Command::new(adb).args(["-s", serial, "pull", there]).arg(file),
                None,
                PULL,
            ),
            Self::Ssh(_) => {
                let mut cat = self.command(&format!("cat {}", quote(there)));
                transfer(cat.stdin(Stdio::null()), Some(File::create(file)?), PULL)
            }
        }
    }

    /// What to try when the machine does not answer.
    pub fn advice(&self) -> String {
        let (what, command) = match self {
            Self::Ssh(host) => ("without asking anything", format!("ssh {}", quote(host))),
            Self::Adb { serial, .. } => ("first", format!("adb -s {} shell", quote(serial))),
            Self::Local => ("first", format!("{} -c", local_shell().display())),
        };
        format!("This has to work {what}:\n{command} true")
    }
}

/// Android has had a `/bin` only since version 10.
fn local_shell() -> &'static Path {
    let usual = Path::new("/bin/sh");
    if cfg!(target_os = "android") && !usual.exists() { Path::new("/system/bin/sh") } else { usual }
}

/// How a program ended, from the status that a shell gives for it.
pub fn end_of(status: i32) -> End {
    match status - 128 {
        signal @ (4..=9 | 11) => End::Signalled(signal),
        _ => End::Exited(status),
    }
}

fn take_status(stdout: &mut String) -> Option<i32> {
    let at = stdout.rfind(STATUS)?;
    let status = stdout[at + STATUS.len()..].lines().next()?.trim().parse().ok()?;
    stdout.truncate(at);
    Some(status)
}

/// Runs a command that copies a file, which may be its `output`.
fn transfer(command: &mut Command, output: Option<File>, deadline: Duration) -> Result<()> {
    let log = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    // adb puts its complaints on either stream, depending on its version.
    let logged = || log.as_file().try_clone();
    command.stdout(output.map_or_else(logged, Ok)?).stderr(logged()?);
    let end = process::wait(&mut process::spawn(command)?, deadline)?;
    let said = fs::read(log.path())?;
    ensure!(end.success(), "the transfer {end}: {}", String::from_utf8_lossy(&said).trim());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_status_is_the_true_one() {
        let mut stdout = format!("{STATUS}0\nno newline{STATUS}255\r\n");
        assert_eq!(take_status(&mut stdout), Some(255));
        assert_eq!(stdout, format!("{STATUS}0\nno newline"));
        assert_eq!(take_status(&mut "cut short".to_owned()), None);
    }
}
