//! `benchmark`: which `numSearchThreads` plays best here, with KataGo's flags.

use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::value_parser;
use clforge_engine::internals::players::go::Settings;
use clforge_engine::internals::search::Width;
use clforge_engine::{BackendKind, Player, Precision, Record};
use serde::Serialize;

use crate::bench::search::{self, Game, Rates};
use crate::output::{self, Output, Report};
use crate::play::GoArgs;

/// A search keeps at most one in this many of its visits in flight.
const VISITS_FOR_A_THREAD: u32 = 8;
const MOST_THREADS: u32 = 512;

/// Time searches with several values of numSearchThreads, and recommend one
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  clforge-engine benchmark -model b10c128.bin.gz -v 3000 -t 16,64,256"
)]
pub struct Args {
    #[command(flatten)]
    go: GoArgs,
    /// The visits of each search
    #[arg(short, long, value_name = "N", default_value_t = 800)]
    #[arg(value_parser = value_parser!(u32).range(2..=1 << 30))]
    visits: u32,
    /// The values to try [default: doublings, while they gain]
    #[arg(short = 't', long, value_name = "N,...", value_delimiter = ',')]
    #[arg(value_parser = value_parser!(u32).range(1..=4096))]
    search_threads: Vec<u32>,
    /// Look for the best value, as it does without -t
    #[arg(short = 's', long, conflicts_with = "search_threads")]
    tune: bool,
    /// How many positions are searched
    #[arg(short, long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u16).range(1..))]
    numpositions: u16,
    /// The game that they are from [default: one that the network plays]
    #[arg(long, value_name = "FILE")]
    sgf: Option<PathBuf>,
    /// The side of the board
    #[arg(long, value_name = "N", default_value_t = 19, conflicts_with = "sgf")]
    #[arg(value_parser = value_parser!(u8).range(2..=19))]
    boardsize: u8,
    /// The most positions in a batch
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    fixed_batch_size: Option<u32>,
    /// Keep a batch to half of the threads
    #[arg(long, conflicts_with = "fixed_batch_size")]
    half_batch_size: bool,
    /// The seconds that a move will get in play
    #[arg(short = 'i', long, value_name = "S", default_value = "5", value_parser = crate::bench::seconds)]
    time: std::time::Duration,
}

#[derive(Serialize)]
struct Trial {
    threads: u32,
    /// Fewer, if the visits or the device's speed have no use for all.
    threads_used: u32,
    #[serde(flatten)]
    rates: Rates,
    /// Against the first trial.
    elo: f64,
}

#[derive(Serialize)]
struct Benchmark {
    backend: BackendKind,
    device: String,
    precision: Precision,
    visits: u32,
    positions: usize,
    seconds_per_move: f64,
    trials: Vec<Trial>,
    recommended_threads: u32,
}

/// KataGo's rule of thumb, from its author's matches: a doubling of speed gains 250 Elo, and a
/// thread costs 7 at 800 visits a move, and less with more.
fn elo(threads: u32, visits_per_second: f64, seconds: f64) -> f64 {
    let each = 7.0 * (1600.0 / (800.0 + visits_per_second * seconds)).powf(0.85);
    250.0 * visits_per_second.log2() - each * f64::from(threads)
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let (network, _, mut config) = args.go.open(|_| {}, &|line| output::note(line))?;
    let longest = args.fixed_batch_size.or(config.take("nnMaxBatchSize", "a whole number")?);
    let (settings, network) = (config.into_rest(), &network);
    for (name, value) in &settings {
        Settings::default().set(name, value).map_err(anyhow::Error::msg)?;
    }
    let all = match &args.sgf {
        Some(file) => {
            Record::load(file, &Default::default())?.positions().collect::<Result<_, _>>()?
        }
        None => Game::played(network, args.boardsize.into(), &[])?.positions,
    };
    let positions = search::spread(&all, args.numpositions.into());
    ensure!(!positions.is_empty(), "the game has no position to search");

    let most = (args.visits / VISITS_FOR_A_THREAD).max(1);
    let first = if network.backend() == BackendKind::Cpu { 1 } else { most.min(8) };
    let doublings =
        (0..).map(|power| first << power).take_while(|&threads| threads <= most.min(MOST_THREADS));
    let is_given = !args.search_threads.is_empty();
    let (mut trials, mut baseline) = (Vec::<Trial>::new(), None);
    let best = |trials: &[Trial]| {
        (0..trials.len()).max_by(|&a, &b| trials[a].elo.total_cmp(&trials[b].elo))
    };
    for threads in if is_given { args.search_threads.clone() } else { doublings.collect() } {
        if !is_given && best(&trials).is_some_and(|best| best + 2 < trials.len()) {
            break;
        }
        output::note(format_args!("timing numSearchThreads = {threads}"));
        let longest = if args.half_batch_size { Some(threads.div_ceil(2)) } else { longest };
        network.limit_batches(longest.map_or(usize::MAX, |it| it as usize));
        let player = &|| {
            let mut player = Player::new(network, None)?;
            // Those that a player lacks are about a game or a log, and change no speed.
            settings.iter().for_each(|(name, value)| _ = player.set(name, value));
            player.set("numSearchThreads", &threads.to_string())?;
            Ok(player)
        };
        search::warm_up(network, player, &positions, args.visits.into())?;
        let rates = search::time(network, player, &positions, args.visits.into())?;
        let Width { threads: gathering, batch } =
            network.width(Some(threads as usize))(most as usize);
        let threads_used = (gathering * batch) as u32;
        let own = elo(threads_used, rates.visits_per_second, args.time.as_secs_f64());
        trials.push(Trial {
            threads,
            threads_used,
            rates,
            elo: own - *baseline.get_or_insert(own),
        });
    }
    network.take_notes().iter().for_each(output::note);
    output.report(&Benchmark {
        backend: network.backend(),
        device: network.device(),
        precision: network.precision(),
        visits: args.visits,
        positions: positions.len(),
        seconds_per_move: args.time.as_secs_f64(),
        recommended_threads: trials[best(&trials).unwrap_or(0)].threads_used,
        trials,
    })
}

impl Report for Benchmark {}

impl fmt::Display for Benchmark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { positions, visits, seconds_per_move, recommended_threads, .. } = *self;
        let best = self.trials.iter().map(|trial| trial.elo).fold(f64::MIN, f64::max);
        for Trial { threads, threads_used, rates, elo } in &self.trials {
            let fewer = if threads_used < threads {
                format!(" (uses {threads_used})")
            } else {
                String::new()
            };
            let Rates { visits_per_second, evals_per_second, mean_batch, seconds, .. } = rates;
            writeln!(
                f,
                "numSearchThreads = {threads:3}: {positions} / {positions} positions, \
                 visits/s = {visits_per_second:.2} nnEvals/s = {evals_per_second:.2} \
                 avgBatchSize = {mean_batch:.2} ({seconds:.1} secs) (EloDiff {elo:+.0}){fewer}{}",
                if *elo == best { " (recommended)" } else { "" }
            )?;
        }
        writeln!(
            f,
            "\nFor moves of {seconds_per_move} s, set numSearchThreads = {recommended_threads}. \
             The Elo is a rough estimate.\nWith no such setting, the engine suits it to the device and to each search."
        )?;
        if self.trials.iter().any(|trial| trial.threads * 2 > visits / VISITS_FOR_A_THREAD) {
            let most = (visits / VISITS_FOR_A_THREAD).max(1);
            writeln!(
                f,
                "A search of {visits} visits uses {most} threads at most: raise -v to try more."
            )?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_threads_must_pay_for_themselves_and_cost_less_in_a_long_search() {
        assert!((elo(1, 800.0, 1.0) - elo(2, 800.0, 1.0) - 7.0).abs() < 1e-9);
        assert!(elo(64, 880.0, 1.0) < elo(32, 800.0, 1.0));
        assert!(elo(64, 880.0, 60.0) > elo(32, 800.0, 60.0));
    }
}
