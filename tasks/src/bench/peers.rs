//! KataGo and lc0 as they search, each with the settings that are fastest for it.

use std::ops::RangeInclusive;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use clforge::internal::progress;

use super::engine::{Backend, Engine, Speed};
use super::katago::{KataGo, Running};
use super::talk::Talk;

/// KataGo's longest batch, unless `--katago-config` says.
const LONGEST_BATCH: u32 = 256;

pub enum Program {
    KataGo(Running),
    Lc0(Talk),
}

pub struct Peer {
    pub program: Program,
    pub name: String,
    /// The settings that it was started with, in its own words.
    settings: String,
    /// Its threads, or for lc0 its batch: what can be changed while it runs.
    widths: Vec<u32>,
    width: u32,
}

impl Peer {
    /// The numbers of server threads that are worth trying, unless `--katago-config` names one.
    pub fn servers(katago: &KataGo, like: &Engine) -> RangeInclusive<u32> {
        let settings = katago.overrides.iter().flat_map(|settings| settings.split(','));
        let given = settings
            .filter_map(|it| it.strip_prefix("numNNServerThreadsPerModel=")?.parse().ok())
            .next_back();
        given.map_or(1..=if like.backend == Backend::Opencl { 3 } else { 1 }, |it| it..=it)
    }

    /// With at most `most` search threads.
    pub fn katago(
        katago: &KataGo,
        like: &Engine,
        model: &Path,
        servers: u32,
        most: u32,
    ) -> Result<Self> {
        let setting = format!("numNNServerThreadsPerModel = {servers}");
        let more =
            if like.backend == Backend::Cpu { String::new() } else { format!("{setting}\n") };
        let running = katago.launch(like, model, LONGEST_BATCH.min(most), &more)?;
        let doublings = (0..=10).map(|power| 1 << power).filter(|&threads| threads <= most);
        let widths = match like.backend {
            Backend::Cpu => {
                doublings.filter(|it| (like.threads..=4 * like.threads).contains(it)).collect()
            }
            Backend::Opencl => doublings.rev().take(3).collect(),
        };
        let (name, settings) =
            (running.name.clone(), more.replace('\n', ", ") + "numSearchThreads");
        Ok(Self { program: Program::KataGo(running), name, settings, widths, width: 1 })
    }

    pub fn lc0(program: &Path, like: &Engine, model: &Path) -> Result<Self> {
        let mut command = Command::new(program);
        command
            .arg(format!("--weights={}", model.display()))
            .arg(format!("--threads={}", like.threads));
        // Otherwise it ends a search early, and evaluates positions that it does not visit.
        let mut talk = Talk::start(command.args(["--smart-pruning-factor=0", "--max-prefetch=0"]))?;
        let lines = talk.tell("uci", "uciok")?;
        let name = lines.iter().find_map(|line| line.strip_prefix("id name ")).unwrap_or("lc0");
        let name = name.split('+').next().unwrap_or(name).to_owned();
        let (settings, widths) = ("MinibatchSize".to_owned(), vec![8, 32, 128]);
        Ok(Self { program: Program::Lc0(talk), name, settings, widths, width: 1 })
    }

    /// The fastest of the peers that `start` gives, at its fastest width. Only one runs at a time,
    /// since each may fill the device's memory. The first must work, and the rest end where one fails.
    pub fn fastest(
        choices: RangeInclusive<u32>,
        start: impl Fn(u32) -> Result<Self>,
        positions: &[&[String]],
        visits: u32,
    ) -> Result<Self> {
        let (mut rated, mut running) = (Vec::new(), None);
        for choice in choices {
            running = None;
            match start(choice).and_then(|mut peer| Ok((peer.rate(positions, visits)?, peer))) {
                Ok((rate, peer)) => {
                    rated.push((rate, choice, peer.width));
                    running = Some((choice, peer));
                }
                Err(error) if rated.is_empty() => return Err(error),
                Err(error) => {
                    progress::warning(format!(
                        "the peer fails with {choice} server threads: {error:#}"
                    ));
                    break;
                }
            }
        }
        let (_, choice, width) =
            rated.into_iter().max_by(|a, b| a.0.total_cmp(&b.0)).context("there is no peer")?;
        let mut peer = match running.filter(|it| it.0 == choice) {
            Some((_, peer)) => peer,
            None => start(choice)?,
        };
        peer.warm_up(width, positions, visits)?;
        Ok(peer)
    }

    /// Takes its fastest width, and gives the visits a second there.
    fn rate(&mut self, positions: &[&[String]], visits: u32) -> Result<f64> {
        let mut best = (0.0, 1);
        for width in self.widths.clone() {
            self.warm_up(width, positions, visits)?;
            let speed = self.time(positions, visits)?;
            if speed.visits_per_second > best.0 {
                best = (speed.visits_per_second, width);
            }
        }
        self.width = best.1;
        Ok(best.0)
    }

    /// For what it sets up lazily at this width.
    fn warm_up(&mut self, width: u32, positions: &[&[String]], visits: u32) -> Result<()> {
        self.width = width;
        self.time(&positions[..1], (visits / 4).max(2)).map(drop)
    }

    pub fn settings(&self) -> String {
        format!("{} = {}", self.settings, self.width)
    }

    /// Searches after each list of moves, with no tree and an empty cache. lc0 does not count its
    /// evaluations.
    pub fn time(&mut self, positions: &[&[String]], visits: u32) -> Result<Speed> {
        let mut sums = [0.0; 3];
        for moves in positions {
            let figures = match &mut self.program {
                Program::KataGo(running) => go(&mut running.gtp, moves, visits, self.width),
                Program::Lc0(talk) => chess(talk, moves, visits, self.width),
            };
            sums.iter_mut().zip(figures?).for_each(|(sum, figure)| *sum += figure);
        }
        let [visits, evaluations, seconds] = sums;
        Ok(Speed {
            visits_per_second: visits / seconds,
            evals_per_second: evaluations / seconds,
            seconds_per_move: seconds / positions.len() as f64,
        })
    }
}

/// The visits, the evaluations and the seconds, all by KataGo's own log.
fn go(talk: &mut Talk, moves: &[String], visits: u32, threads: u32) -> Result<[f64; 3]> {
    let colour = |ply: usize| ["b", "w"][ply % 2];
    talk.ask("clear_board")?;
    talk.ask("komi 7.5")?;
    for (ply, chosen) in moves.iter().enumerate() {
        talk.ask(&format!("play {} {chosen}", colour(ply)))?;
    }
    talk.ask(&format!("kata-set-param maxVisits {visits}"))?;
    talk.ask(&format!("kata-set-param numSearchThreads {threads}"))?;
    talk.ask("clear_cache")?;
    talk.ask(&format!("genmove {}", colour(moves.len())))?;
    let log = talk.log();
    let last = |name: &str| log.rsplit_once(name)?.1.split_whitespace().next()?.parse().ok();
    let figure = |name| last(name).with_context(|| format!("KataGo's log has no `{name}`"));
    Ok([figure("Root visits: ")?, figure("NN rows: ")?, figure("Time taken: ")?])
}

fn chess(talk: &mut Talk, moves: &[String], nodes: u32, batch: u32) -> Result<[f64; 3]> {
    let position = format!("position startpos moves {}", moves.join(" "));
    let set_up =
        format!("setoption name MinibatchSize value {batch}\nucinewgame\n{position}\nisready");
    talk.tell(&set_up, "readyok")?;
    let started = Instant::now();
    let lines = talk.tell(&format!("go nodes {nodes}"), "bestmove")?;
    let seconds = started.elapsed().as_secs_f64();
    let nodes = |line: &String| line.split_once(" nodes ")?.1.split(' ').next()?.parse().ok();
    Ok([lines.iter().rev().find_map(nodes).context("lc0 counted no nodes")?, 0.0, seconds])
}
