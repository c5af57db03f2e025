//! GTP and the analysis protocol, as GUIs and referees use them, and the search as an app does.

mod analysis;
mod clients;
#[allow(dead_code, reason = "only some of it is of use here")]
#[path = "../common/compare.rs"]
mod compare;
#[allow(dead_code, reason = "one of its networks is enough here")]
#[path = "../networks/generate/mod.rs"]
mod generate;
mod gtp;
#[allow(dead_code, reason = "only some of it is of use here")]
#[path = "../common/katago.rs"]
mod katago;
mod library;
mod live;
mod manners;
mod rules;
mod starting;

use std::io::{BufRead, BufReader, Lines, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use clforge_testkit::write;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::generate::katago::Recipe;

const ENGINE: &str = env!("CARGO_BIN_EXE_clforge-engine");
/// Its weights are random, so it knows nothing of Go.
const NETWORK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/formats/embedded/network.bin");
const NO_CHANCE: &str =
    "numSearchThreads=1,nnRandomize=false,chosenMoveTemperature=0,chosenMoveTemperatureEarly=0";
const B6: &str = "nets/g170-b6c96-s175395328-d26788732.bin.gz";

fn human_network(folder: &Path) -> PathBuf {
    let recipe = Recipe { is_human: true, seed: 2, ..Recipe::convolutional(15) };
    write(folder.join("human.bin"), recipe.generate().bytes)
}

fn engine(verb: &str, model: impl AsRef<Path>, settings: &str) -> Command {
    let mut command = Command::new(ENGINE);
    command.args([verb, "--backend=cpu", "--threads=1", "-override-config", settings, "-model"]);
    command.arg(model.as_ref());
    command
}

/// KataGo, with the settings that it insists on.
fn peer(verb: &str, model: impl AsRef<Path>, settings: &str) -> Command {
    let mut command = Command::new(katago::installed());
    let config = clforge_testkit::workspace().join("tasks/matches/go.cfg");
    command.args([verb, "-override-config", settings, "-config"]).arg(config);
    command.arg("-model").arg(model.as_ref());
    command
}

/// A running program.
struct Client {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    log: NamedTempFile,
}

impl Client {
    fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let mut child = command.spawn().unwrap();
        Self { lines: BufReader::new(child.stdout.take().unwrap()).lines(), child, log }
    }

    /// On 9x9.
    fn gtp(settings: &str) -> Self {
        Self::start(&mut engine("gtp", NETWORK, &format!("defaultBoardSize=9,{settings}")))
    }

    fn analysis(settings: &str) -> Self {
        Self::start(&mut engine("analysis", NETWORK, settings))
    }

    fn send(&mut self, line: impl ToString) -> &mut Self {
        writeln!(self.child.stdin.as_ref().unwrap(), "{}", line.to_string()).unwrap();
        self
    }

    fn line(&mut self) -> String {
        self.lines.next().unwrap_or_else(|| panic!("it ended: {}", self.log())).unwrap()
    }

    /// The rest of a reply in GTP.
    fn reply(&mut self) -> String {
        let lines = std::iter::repeat_with(|| self.line()).take_while(|line| !line.is_empty());
        Vec::from_iter(lines).join("\n")
    }

    /// Commands, parted by `;`, which must succeed. Gives the text of the last reply.
    #[track_caller]
    fn ask(&mut self, commands: &str) -> String {
        let mut last = String::new();
        for command in commands.split(';') {
            last = self.send(command).reply();
            assert!(last.starts_with('='), "{command}: {last}");
        }
        last[1..].trim().to_owned()
    }

    /// The first report of an analysis, which is then stopped.
    fn report(&mut self, command: &str) -> String {
        assert_eq!(self.send(command).line(), "=");
        let report = self.line();
        self.send("stop").reply();
        assert_eq!(self.reply(), "= ");
        report
    }

    fn json(&mut self) -> Value {
        self.line().parse().unwrap()
    }

    fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        if std::thread::panicking() {
            self.child.kill().unwrap();
        }
        self.lines.by_ref().for_each(drop);
        assert!(self.child.wait().unwrap().success() || std::thread::panicking(), "{}", self.log());
    }
}

/// A query on 9x9 after two moves, with `more` fields or other values.
fn query(more: Value) -> Value {
    let mut query = json!({
        "id": "q", "rules": "japanese", "komi": 6.5, "boardXSize": 9, "boardYSize": 9,
        "moves": [["B", "E5"], ["W", "C4"]], "maxVisits": 20,
    });
    query.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    query
}

/// The words of each move in a report.
fn blocks(report: &str) -> Vec<Vec<&str>> {
    report.split("info ").skip(1).map(|block| block.split_whitespace().collect()).collect()
}

fn after<'a>(words: &'a [&str], key: &str) -> &'a [&'a str] {
    &words[words.iter().position(|word| *word == key).unwrap_or_else(|| panic!("{key}")) + 1..]
}
