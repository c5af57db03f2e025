//! `bench`: how many evaluations a second a backend gives, and whether they are right.
//!
//! The clock runs during the calls to the backend, from inputs in the host's memory to outputs in
//! the host's memory. Answers are checked while it stands still.

mod answers;
mod report;
pub mod search;

use std::fs;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use clforge_engine::internals::backend::cpu::{Cpu, Threads};
use clforge_engine::internals::backend::{Backend, Batch};
use clforge_engine::internals::games::samples;
use clforge_engine::internals::graph::Size;
use clforge_engine::internals::select::{Settings, select};
use clforge_engine::internals::tuning;
use clforge_engine::{BackendKind, Evaluator, GameKind, Model, Options, Player};

use self::answers::Answers;
use self::report::{Measured, Searched};
use self::search::Game;
use crate::options::{BackendArgs, ModelArgs};
use crate::output::{self, Output, Usage};
use crate::setup::Setup;

/// Small batches take turns through this many positions.
const POSITIONS: usize = 16;
/// Calls before the clock starts, in which kernels are compiled and weights are laid out.
const WARM_UP: usize = 3;

/// Measure evaluations a second and check the answers, or measure a search's visits a second
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge-engine bench --model b10c128.bin.gz --batch 64 --profile
  clforge-engine bench --model b10c128.bin.gz --search --visits 5000
  clforge-engine bench --model b10c128.bin.gz --backend cpu --threads 1 --seconds 10")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Positions in each call
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=4096))]
    batch: u16,
    /// How long to measure
    #[arg(long, value_name = "S", default_value = "5", value_parser = seconds)]
    seconds: Duration,
    /// Measure this many evaluations, however long they take
    #[arg(long, value_name = "N", conflicts_with = "seconds")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    evaluations: Option<u64>,
    /// Time searches of positions from a game that the network plays
    #[arg(long, conflicts_with_all = ["batch", "seconds", "evaluations", "profile", "peak", "gemm"])]
    search: bool,
    /// The visits of each search
    #[arg(long, value_name = "N", default_value_t = 1000, requires = "search")]
    #[arg(value_parser = clap::value_parser!(u32).range(2..=1 << 30))]
    visits: u32,
    /// How many positions are searched
    #[arg(long, value_name = "N", default_value_t = 10, requires = "search")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    positions: u16,
    /// The moves of that game
    #[arg(long, value_name = "MOVE", num_args = 1.., requires = "search")]
    play: Vec<String>,
    /// The side of the Go board [default: 19]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(2..=19))]
    size: Option<u8>,
    /// Also show the time that each kernel takes
    #[arg(long)]
    profile: bool,
    /// Also measure the rate of bare arithmetic on the same device
    #[arg(long, hide = true)]
    peak: bool,
    /// Instead, tune and time the network's GEMMs as plain fp32 GEMMs on OpenCL
    #[arg(long, hide = true)]
    gemm: bool,
    #[command(flatten)]
    backend: BackendArgs,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let started = Instant::now();
    let model = Model::load(&args.model.model)?;
    let load_seconds = started.elapsed().as_secs_f64();
    let (network, options) = (model.network(), args.backend.options());
    let size = args.size.map_or(network.graph.board, |side| Size::square(side.into()));
    if model.game() == GameKind::Chess && size != network.graph.board {
        return Err(Usage("--size is for Go, and this is a chess network".to_owned()).into());
    }
    if args.search {
        return output.report(&time_searches(&args, &model, &options, size.width)?);
    }
    let batch = usize::from(args.batch);
    if args.gemm {
        return output.report(&tuning::gemm(&model, &options, batch)?);
    }
    let samples = samples(&network.spec, size, POSITIONS.next_multiple_of(batch), 0);
    let mut batches = samples.chunks(batch).map(Batch).enumerate().cycle();

    let mut backend = select(network, &options)?;
    backend.status().fallback.iter().for_each(output::note_fallback);
    let (mut answers, mut first_answer) = (Answers::default(), None);
    for (index, inputs) in batches.by_ref().take(WARM_UP) {
        let logits = backend.run(inputs)?;
        first_answer.get_or_insert(started.elapsed());
        answers.record(index * batch, logits, backend.status().precision)?;
    }
    backend.take_notes().iter().for_each(output::note);

    let (status, resident_bytes_before) = (backend.status().clone(), memory("VmRSS:"));
    let (mut spent, mut fastest, mut evaluations) = (Duration::ZERO, Duration::MAX, 0);
    for (index, inputs) in batches {
        let call = Instant::now();
        let logits = backend.run(inputs)?;
        let took = call.elapsed();
        (spent, fastest) = (spent + took, fastest.min(took));
        evaluations += batch as u64;
        answers.record(index * batch, logits, status.precision)?;
        if args.evaluations.map_or(spent >= args.seconds, |wanted| evaluations >= wanted) {
            break;
        }
    }
    let (resident_bytes_after, peak_resident_bytes) = (memory("VmRSS:"), memory("VmHWM:"));
    backend.take_notes().iter().for_each(output::note);
    let now = backend.status();
    ensure!(
        (&now.device, &now.kernels) == (&status.device, &status.kernels),
        "{} failed during the measurement, and other code took over",
        status.device
    );

    ensure!(
        now.recomputed == status.recomputed,
        "{} had no finite answer for some positions, so the CPU took part in the measurement",
        status.device
    );

    let profile = args.profile.then(|| backend.profile(Batch(&samples[..batch]))).transpose()?;
    let threads = options.threads.map_or_else(Threads::usual, usize::from);
    let threads = threads.min(Threads::MOST);
    drop(backend);
    let peak_flops = match (args.peak, status.kind) {
        (false, _) => None,
        (true, BackendKind::Cpu) => {
            let instructions = Settings::new(&options)?.instructions;
            Some(
                Cpu::using(instructions.as_deref(), network.graph.clone(), Some(threads))?
                    .peak_flops(),
            )
        }
        (true, _) => Some(tuning::peak_flops(&options, status.precision)?),
    };
    let check = answers.check(network, &samples, &status, threads)?;
    output.report(&Measured {
        setup: Setup::new(&args.model.model, &model, status)?,
        threads,
        batch,
        size: size.width,
        evaluations,
        seconds: spent.as_secs_f64(),
        evals_per_second: evaluations as f64 / spent.as_secs_f64(),
        fastest_batch_seconds: fastest.as_secs_f64(),
        flops_per_evaluation: network.graph.flops(size),
        load_seconds,
        first_answer_seconds: first_answer.unwrap_or_default().as_secs_f64(),
        resident_bytes_before,
        resident_bytes_after,
        peak_resident_bytes,
        check,
        peak_flops,
        profile,
    })
}

fn time_searches(args: &Args, model: &Model, options: &Options, size: usize) -> Result<Searched> {
    let network = &Evaluator::new(model, options)?;
    network.fallback().iter().for_each(output::note_fallback);
    let game = Game::played(network, size, &args.play)?;
    let positions = search::spread(&game.positions, args.positions.into());
    let player = &|| Ok(Player::new(network, None)?);
    search::warm_up(network, player, &positions, args.visits.into())?;
    let rates = search::time(network, player, &positions, args.visits.into());
    network.take_notes().iter().for_each(output::note);
    Ok(Searched {
        rates: rates?,
        setup: Setup::new(&args.model.model, model, network.status())?,
        size,
        visits: args.visits,
        moves: game.moves,
        turns: positions.iter().map(|position| position.moves_played()).collect(),
    })
}

/// A figure that Linux and Android keep about this process, in bytes.
fn memory(key: &str) -> Option<u64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(key))?;
    Some(kibibytes.trim().strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}

pub fn seconds(text: &str) -> Result<Duration> {
    let seconds = text.replace(',', ".").parse().ok().context("it is not a number")?;
    let duration = Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero());
    duration.context("it must be more than 0, and finite")
}
