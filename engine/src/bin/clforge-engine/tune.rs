//! `tune`: the search for a device's fastest kernels, and moving its results between machines.

use std::fs::File;
use std::io::Read;
use std::path::{self, Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Duration;
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use clforge_engine::internals::environment::{DEVICE, ENGINE_CACHE};
use clforge_engine::internals::formats::embedded;
use clforge_engine::internals::tuning::{self, Tuned, Tuner};
use clforge_engine::{Model, Options};
use clforge_tune::{Key, Search, Store};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::options::DeviceArgs;
use crate::output::{self, Output, Report, Usage};

const STEPS: u64 = 1000;

/// Find the fastest kernels for a network on an OpenCL device, and store them
#[derive(clap::Args)]
#[command(after_help = "A run that is stopped, or that a driver kills, goes on where it was.

Examples:
  clforge-engine tune --model b10c128.bin.gz
  clforge-engine tune --model b10c128.bin.gz --batch 16 --seconds 120 --export tuning.json
  clforge-engine tune --import tuning.json")]
pub struct Args {
    /// A KataGo or lc0 network [default: the small embedded one]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// How long it may take [default: it searches for 6 on a desktop GPU, 60 elsewhere]
    #[arg(long, value_name = "S", value_parser = seconds)]
    seconds: Option<Duration>,
    /// A batch size to tune for; may be repeated [default: those usual for the device]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    batch: Vec<u16>,
    /// Also write this device's results to a file that an app can ship
    #[arg(long, value_name = "FILE")]
    export: Option<PathBuf>,
    /// Add the results in an exported file to the cache, instead of tuning
    #[arg(long, value_name = "FILE", conflicts_with_all = ["model", "seconds", "batch", "export"])]
    import: Option<PathBuf>,
    /// The most candidates to try for each GEMM
    #[arg(long, value_name = "N", hide = true, default_value_t = Search::default().most_candidates)]
    candidates: usize,
    /// Try the candidates on standard input, for a tuner in another process
    #[arg(long, value_name = "DEVICE_KEY", hide = true)]
    worker: Option<String>,
    #[command(flatten)]
    device: DeviceArgs,
}

impl Report for Tuned {
    fn failure(&self) -> Option<String> {
        self.failure()
    }
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let options = args.device.options();
    if let Some(key) = args.worker {
        return Ok(tuning::serve(options, key).map(|()| ExitCode::SUCCESS)?);
    }
    if let Some(file) = &args.import {
        let imported = import(file, &options).with_context(|| file.display().to_string())?;
        return output.report(&imported);
    }
    if let Some(file) = &args.export {
        check_destination(file).with_context(|| format!("cannot write {}", file.display()))?;
        let store = options.cache_dir.as_deref().map(|cache| Store::new(cache).path().to_owned());
        for input in args.model.iter().chain(&store) {
            let overwrites =
                file.is_file() && same_file::is_same_file(file, input).unwrap_or(false);
            let input = input.display();
            ensure!(
                !overwrites,
                Usage(format!("--export would overwrite {input}: name another file"))
            );
        }
    }
    let model = args.model.map_or_else(|| Model::from_bytes(embedded::NETWORK), Model::load)?;
    let tuner = Tuner {
        budget: args.seconds,
        batches: args.batch.into_iter().map(usize::from).collect(),
        most_candidates: args.candidates,
        worker: Some(&worker(&options)),
        ..Tuner::new(&options)
    };
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}% {wide_msg}")?;
    let bar = ProgressBar::new(STEPS).with_style(style).with_finish(ProgressFinish::AndClear);
    let mut tuned = tuner.run(model.network(), &mut move |done, step| {
        if bar.is_hidden() && bar.message() != step {
            output::note(format_args!("{:3.0}% {step}", done * 100.0));
        }
        bar.set_message(step.to_owned());
        bar.set_position((done * STEPS as f32) as u64);
        true
    })?;
    if let Some(file) = args.export {
        tuned.export(&file).with_context(|| format!("cannot write {}", file.display()))?;
    }
    tuned.warnings.iter().for_each(output::note);
    output.report(&tuned)
}

/// Catches a mistyped path before the search has taken its minute.
fn check_destination(file: &Path) -> Result<()> {
    ensure!(!file.is_dir(), "it is a folder");
    ensure!(path::absolute(file)?.parent().is_some_and(Path::is_dir), "its folder does not exist");
    Ok(())
}

/// Makes this program again, as the worker for the device that `options` select.
///
/// Call it before OpenCL is opened. Khronos's loader cuts `OCL_ICD_FILENAMES` short in place, which
/// would hide all drivers but the first from a child.
pub fn worker(options: &Options) -> impl Fn() -> Command {
    let environment: Vec<_> = env::vars_os().collect();
    move || {
        let mut command = Command::new(env::current_exe().unwrap_or_default());
        command.args(["tune", "--worker"]).envs(environment.clone());
        command.envs(options.device.as_ref().map(|device| (DEVICE.0, device)));
        command.envs(options.cache_dir.as_ref().map(|folder| (ENGINE_CACHE.0, folder)));
        command
    }
}

#[derive(Serialize)]
struct Imported {
    imported: Vec<Key>,
}

impl Report for Imported {}

fn import(file: &Path, options: &Options) -> Result<Imported> {
    let mut bytes = Vec::new();
    File::open(file)?.take(Store::MOST_BYTES + 1).read_to_end(&mut bytes)?;
    let (imported, warnings) = tuning::import(&bytes, options)?;
    warnings.iter().for_each(output::note);
    Ok(Imported { imported })
}

impl fmt::Display for Imported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.imported.iter().try_for_each(|Key { device, driver, .. }| {
            writeln!(f, "Imported the results for {device} ({driver})")
        })
    }
}

fn seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=1e6).contains(seconds));
    seconds.map(Duration::from_secs_f64).context("it is not a number from 0 to 1000000")
}
