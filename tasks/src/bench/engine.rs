//! The engine's command line, as the benchmark drives it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use clforge::internal::process;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::DEADLINE;
use super::row::Launches;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Backend {
    Opencl,
    Cpu,
}

#[derive(Clone)]
pub struct Engine {
    pub program: PathBuf,
    pub backend: Backend,
    pub device: Option<String>,
    /// As the engine spells it.
    pub precision: String,
    pub threads: u32,
    /// Its tuning files and compiled kernels.
    pub cache: PathBuf,
    /// Leave out the kernels that only one vendor's devices can run.
    pub portable: bool,
}

/// What `bench --json` prints. The engine checks its answers itself, and fails if they are wrong.
#[derive(Deserialize)]
pub struct Rate {
    pub evals_per_second: f64,
    pub device: String,
    pub precision: String,
    pub flops_per_evaluation: f64,
    pub peak_flops: Option<f64>,
    #[serde(default)]
    pub profile: Vec<Launches>,
}

/// What `bench --search --json` prints.
#[derive(Deserialize)]
pub struct Searched {
    #[serde(flatten)]
    pub speed: Speed,
    pub mean_batch: f64,
    pub device: String,
    pub precision: String,
    pub moves: Vec<String>,
    pub turns: Vec<usize>,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Speed {
    pub visits_per_second: f64,
    pub evals_per_second: f64,
    pub seconds_per_move: f64,
}

#[derive(Deserialize)]
pub struct Gemms {
    pub device: String,
    pub gemm: Vec<Gemm>,
}

#[derive(Deserialize)]
pub struct Gemm {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub flops_per_second: f64,
}

/// The part of any verb's JSON that says where it ran.
#[derive(Deserialize)]
pub struct Ran {
    pub device: String,
}

impl Engine {
    /// This engine with `cache` in place of its own.
    pub fn caching_in(&self, cache: &Path) -> Self {
        Self { cache: cache.to_owned(), ..self.clone() }
    }

    pub fn tune(&self, model: &Path) -> Command {
        self.command("tune", model)
    }

    pub fn eval(&self, model: &Path, record: &Path) -> Command {
        let mut command = self.on_backend("eval", model);
        command.arg("--sgf").arg(record);
        command
    }

    pub fn bench(&self, model: &Path, batch: u32, seconds: f64) -> Command {
        let mut command = self.on_backend("bench", model);
        command.args([format!("--batch={batch}"), format!("--seconds={seconds}")]);
        command
    }

    /// In the game of these `moves`, or with none in one of its own.
    pub fn search(&self, model: &Path, visits: u32, positions: u32, moves: &[String]) -> Command {
        let mut command = self.on_backend("bench", model);
        command.args([
            "--search",
            &format!("--visits={visits}"),
            &format!("--positions={positions}"),
        ]);
        command.args(moves.iter().map(|it| format!("--play={it}")));
        command
    }

    pub fn gtp(&self, model: &Path, visits: u32) -> Command {
        let mut command = self.on_backend("gtp", model);
        command.arg(format!("--override-config=maxVisits={visits}"));
        command
    }

    fn on_backend(&self, verb: &str, model: &Path) -> Command {
        let mut command = self.command(verb, model);
        match self.backend {
            Backend::Opencl => command.arg("--backend=opencl"),
            Backend::Cpu => command.args(["--backend=cpu", &format!("--threads={}", self.threads)]),
        };
        command
    }

    fn command(&self, verb: &str, model: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args([verb, "--precision", &self.precision])
            .args((verb != "gtp").then_some("--json"));
        command.arg("--model").arg(model);
        if self.backend == Backend::Opencl {
            command.arg("--cache-dir").arg(&self.cache);
        }
        command.args(self.device.iter().map(|device| format!("--device={device}")));
        command.args(self.portable.then_some("--portable"));
        command
    }
}

/// The JSON that `command` prints.
pub fn read<T: DeserializeOwned>(command: &mut Command) -> Result<T> {
    let text = process::read(command, DEADLINE)?;
    serde_json::from_str(&text)
        .with_context(|| format!("cannot understand what `{}` printed", process::show(command)))
}
