//! UCI, as GUIs and referees use it.

mod clients;
mod games;
#[allow(dead_code, reason = "one of its networks is enough here")]
#[path = "../networks/generate/mod.rs"]
mod generate;
mod lines;
mod search;

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use clforge_testkit::write;
use tempfile::TempDir;

use crate::generate::lc0::{Recipe, Transformer};

const ENGINE: &str = env!("CARGO_BIN_EXE_clforge-engine");
const CASTLING: &str = "r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 0 1";

/// A small transformer of random weights, which knows nothing of chess.
fn network(folder: &Path) -> PathBuf {
    write(folder.join("random net.pb"), Recipe::transformer(Transformer::T1).generate())
}

/// A running engine.
struct Gui {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    folder: TempDir,
}

impl Gui {
    fn new() -> Self {
        Self::starting(|folder| {
            let mut command = Command::new(ENGINE);
            command.args(["uci", "--backend=cpu", "--threads=1", "--model"]).arg(network(folder));
            command
        })
    }

    fn starting(command: impl FnOnce(&Path) -> Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = command(folder.path());
        command.env("CLFORGE_ENGINE_CACHE", folder.path().join("cache"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, folder }
    }

    fn send(&mut self, lines: &str) -> &mut Self {
        writeln!(self.child.stdin.as_ref().unwrap(), "{lines}").unwrap();
        self
    }

    /// Each option is `NAME=VALUE`.
    fn set(&mut self, options: &str) -> &mut Self {
        for (name, value) in options.split(' ').map(|option| option.split_once('=').unwrap()) {
            self.send(&format!("setoption name {name} value {value}"));
        }
        self
    }

    /// The lines up to the first that begins so, with that one.
    fn until(&mut self, start: &str) -> Vec<String> {
        let mut lines = Vec::new();
        while !lines.last().is_some_and(|line: &String| line.starts_with(start)) {
            lines.push(self.lines.next().unwrap_or_else(|| panic!("it ended: {lines:?}")).unwrap());
        }
        lines
    }

    /// What it has said since it was last heard.
    fn ready(&mut self) -> String {
        self.send("isready").until("readyok").join("\n")
    }

    fn search(&mut self, position: &str, limits: &str) -> Search {
        self.send(&format!("position {position}\ngo {limits}")).result()
    }

    fn result(&mut self) -> Search {
        Search(self.until("bestmove"))
    }
}

impl Drop for Gui {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        self.lines.by_ref().for_each(drop);
        assert!(self.child.wait().unwrap().success() || std::thread::panicking());
    }
}

/// Everything up to `bestmove`.
#[derive(Debug)]
struct Search(Vec<String>);

impl Search {
    fn best(&self) -> &str {
        after(self.0.last().unwrap(), "bestmove")[0]
    }

    fn variations(&self) -> impl DoubleEndedIterator<Item = &String> {
        self.0.iter().filter(|line| line.contains(" pv "))
    }

    /// The words after `key` in the last word on the best move.
    fn last(&self, key: &str) -> Vec<&str> {
        after(self.variations().rfind(|line| line.contains(" multipv 1 ")).unwrap(), key)
    }

    fn score(&self) -> String {
        self.last("score")[..2].join(" ")
    }

    fn nodes(&self) -> u64 {
        self.last("nodes")[0].parse().unwrap()
    }
}

fn after<'a>(line: &'a str, key: &str) -> Vec<&'a str> {
    line.split_whitespace().skip_while(|word| *word != key).skip(1).collect()
}

fn number(line: &str, key: &str) -> f64 {
    let word = after(line, key).first().copied().unwrap_or_default();
    word.trim_end_matches(['%', ')']).parse().unwrap_or_else(|_| panic!("{key} in {line}"))
}
