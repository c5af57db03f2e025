//! A conversation with a program that speaks GTP or UCI.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use anyhow::{Result, anyhow, ensure};
use clforge::internal::process;
use tempfile::NamedTempFile;

use super::DEADLINE;

pub struct Talk {
    child: Child,
    lines: Receiver<String>,
    log: NamedTempFile,
    shown: String,
}

impl Talk {
    pub fn start(command: &mut Command) -> Result<Self> {
        let log = NamedTempFile::new()?;
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(log.path())?);
        let mut child = process::spawn(command)?;
        let stdout = BufReader::new(child.stdout.take().expect("piped"));
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
        });
        Ok(Self { child, lines, log, shown: process::show(command) })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// What the program has written to standard error.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log.path()).unwrap_or_default()).into_owned()
    }

    /// UCI: the lines that answer `question`, up to the one that starts with `last`.
    pub fn tell(&mut self, question: &str, last: &str) -> Result<Vec<String>> {
        let _ = writeln!(self.child.stdin.as_mut().expect("piped"), "{question}");
        let mut lines = Vec::<String>::new();
        while !lines.last().is_some_and(|line| line.starts_with(last)) {
            lines.push(self.lines.recv_timeout(DEADLINE).map_err(|_| self.silent(question))?);
        }
        Ok(lines)
    }

    /// GTP: the answer to `question`.
    pub fn ask(&mut self, question: &str) -> Result<String> {
        // A program that has ended shows itself below, with its log.
        let _ = writeln!(self.child.stdin.as_mut().expect("piped"), "{question}");
        let mut answer = String::new();
        loop {
            let line = self.lines.recv_timeout(DEADLINE).map_err(|_| self.silent(question))?;
            match (answer.is_empty(), line.starts_with(['=', '?']), line.is_empty()) {
                (true, false, _) => {}
                (false, _, true) => break,
                _ => answer += &(line + "\n"),
            }
        }
        ensure!(answer.starts_with('='), "`{}` refused `{question}`: {}", self.shown, &answer[1..]);
        Ok(answer[1..].trim().to_owned())
    }

    fn silent(&self, question: &str) -> anyhow::Error {
        let log = self.log();
        let lines: Vec<_> = log.lines().collect();
        let last = lines[lines.len().saturating_sub(8)..].join("\n");
        anyhow!("`{}` did not answer `{question}`\n{last}", self.shown)
    }
}

impl Drop for Talk {
    fn drop(&mut self) {
        let _ = process::wait(&mut self.child, std::time::Duration::ZERO);
    }
}
