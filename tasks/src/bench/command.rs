use std::collections::HashSet;
use std::path::{self, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result};
use clap::value_parser;
use clforge::internal::cache::Cache;
use clforge::internal::console::Usage;
use clforge::internal::{Output, process, variables};

use super::chart::chart;
use super::clblast;
use super::engine::{Backend, Engine};
use super::katago::KataGo;
use super::row::{Results, Work};
use super::works::Bench;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    cargo xtask bench --model b10c128.bin.gz --batch 1,64 --katago ~/katago --chart speed.svg")]
pub struct Args {
    /// A network to measure; may be repeated
    #[arg(long, value_name = "FILE", required_unless_present_any = ["from", "clblast_child"])]
    model: Vec<PathBuf>,
    /// What to measure
    #[arg(long, value_enum, value_delimiter = ',', default_value = "rate")]
    work: Vec<Work>,
    /// The batch sizes
    #[arg(long, value_name = "N", value_delimiter = ',', default_value = "1")]
    #[arg(value_parser = value_parser!(u32).range(1..=1024))]
    batch: Vec<u32>,
    /// A prebuilt clforge-engine [default: build the one in this checkout]
    #[arg(long, value_name = "PROGRAM")]
    engine: Option<PathBuf>,
    /// KataGo, built for the device that is measured: with CUDA or OpenCL, or with Eigen for the CPU
    #[arg(long, value_name = "PROGRAM")]
    katago: Option<PathBuf>,
    /// Settings for KataGo, as KEY=VALUE,KEY=VALUE
    #[arg(long, value_name = "SETTINGS", requires = "katago")]
    katago_config: Option<String>,
    /// lc0, for searches with a chess network on the CPU
    #[arg(long, value_name = "PROGRAM", conflicts_with = "katago")]
    lc0: Option<PathBuf>,
    /// The visits of each search
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = value_parser!(u32).range(2..))]
    visits: u32,
    /// How many positions a turn searches, from a game that the first network plays
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = value_parser!(u32).range(1..=80))]
    positions: u32,
    /// Leave the engine untuned
    #[arg(long)]
    no_tuning: bool,
    /// CLBlast's shared library
    #[arg(long, value_name = "LIBRARY")]
    clblast: Option<PathBuf>,
    #[arg(long, hide = true)]
    clblast_child: bool,
    /// What computes
    #[arg(long, value_enum, default_value = "opencl")]
    backend: Backend,
    /// Which OpenCL device: an index, part of a name, `gpu` or `cpu`
    #[arg(long, env = variables::DEVICE)]
    device: Option<String>,
    /// For both programs; with `auto` each makes its own choice, and the report names it
    #[arg(long, default_value = "auto", value_parser = ["auto", "fp32", "fp16"])]
    precision: String,
    /// How many threads each program computes with on the CPU
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u32).range(1..=1024))]
    threads: u32,
    /// How many turns each program takes
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = value_parser!(u32).range(1..))]
    rounds: u32,
    /// How long a turn lasts
    #[arg(long, value_name = "S", default_value_t = 2.0, value_parser = seconds)]
    seconds: f64,
    /// Also print the time that each of the engine's kernels takes
    #[arg(long)]
    profile: bool,
    /// Where both programs keep their tuning [default: `bench` in clforge's cache]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// Start from what an earlier `bench --json` printed; may be repeated
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    /// Draw the ratios as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    if args.clblast_child {
        return clblast::serve().map(|()| ExitCode::SUCCESS);
    }
    let mut parts = args.from.iter().map(|file| Results::read(file)).collect::<Result<Vec<_>>>()?;
    if !args.model.is_empty() {
        parts.push(measure(&args)?);
    }
    let mut results = Results::default();
    for part in parts {
        results.rows.extend(part.rows);
        results.failures.extend(part.failures);
    }
    if let Some(file) = &args.chart
        && let Err(error) = std::fs::write(file, chart(&results)?)
    {
        results.failures.push(format!("cannot write {}: {error}", file.display()));
    }
    output.report(&results)
}

fn measure(args: &Args) -> Result<Results> {
    let fits = |work: &Work| match work {
        Work::Portable | Work::Gemm | Work::Tuning | Work::Untuned => {
            args.backend == Backend::Opencl
        }
        Work::Threads => args.backend == Backend::Cpu && args.threads > 1,
        _ => true,
    };
    if !args.work.iter().all(fits) {
        let rule = "the work `threads` needs `--backend cpu --threads N`, and `portable`, \
                    `gemm`, `tuning` and `untuned` need `--backend opencl`";
        return Err(Usage(rule.to_owned()).into());
    }
    let program = |name: &PathBuf| -> Result<PathBuf> {
        let found = which::which(name).with_context(|| format!("cannot run {}", name.display()))?;
        Ok(path::absolute(found)?)
    };
    let file = |name: &PathBuf| {
        let absolute = name.metadata().and_then(|_| path::absolute(name));
        absolute.with_context(|| format!("cannot read {}", name.display()))
    };
    let models = args.model.iter().map(file).collect::<Result<Vec<_>>>()?;
    let state = match &args.state {
        Some(folder) => path::absolute(folder)?,
        None => Cache::open()?.path("bench"),
    };
    let katago = args.katago.as_ref().map(program).transpose()?.map(|program| KataGo {
        program,
        home: state.join("katago"),
        overrides: args.katago_config.clone(),
    });
    let mut bench = Bench {
        katago,
        clblast: args.clblast.as_ref().map(file).transpose()?,
        engine: Engine {
            program: args.engine.as_ref().map_or_else(build_engine, program)?,
            backend: args.backend,
            device: args.device.clone(),
            precision: args.precision.clone(),
            threads: args.threads,
            cache: state.join("engine"),
            portable: false,
        },
        lc0: args.lc0.as_ref().map(program).transpose()?,
        visits: args.visits,
        positions: args.positions,
        game: Vec::new(),
        tunes: !args.no_tuning,
        rounds: args.rounds,
        seconds: args.seconds,
        profile: args.profile,
        tuned: HashSet::new(),
    };
    if args.work.iter().any(|work| matches!(work, Work::Search | Work::Move | Work::Overhead)) {
        bench.play_a_game(&models[0])?;
    }
    Ok(bench.run(&args.work, &models, &args.batch))
}

fn build_engine() -> Result<PathBuf> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["build", "--json", "--target=host", "--", "--package=clforge-engine"]);
    let built = process::spawn(command.stdout(Stdio::piped()))?.wait_with_output()?;
    let report: serde_json::Value = serde_json::from_slice(&built.stdout)?;
    let mut artifacts = report["artifacts"].as_array().into_iter().flatten();
    let program = artifacts.find(|it| it["kind"] == "bin").and_then(|it| it["path"].as_str());
    let program = program.filter(|_| built.status.success());
    Ok(program
        .context("cannot build the engine: outside a clforge checkout, give --engine")?
        .into())
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=600.0).contains(seconds));
    seconds.ok_or("give a number from 0.001 to 600")
}
