//! `inspect`: what a network is, once every weight has been read and checked.

use std::fmt;
use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clforge_engine::{GameKind, Model};
use serde::Serialize;

use crate::options::ModelArgs;
use crate::output::{Output, Report};

/// Describe a network and validate every weight
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clforge-engine inspect --model b10c128.bin.gz")]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
}

#[derive(Serialize)]
struct Inspected<'a> {
    model: PathBuf,
    name: &'a str,
    format: &'static str,
    game: &'static str,
    description: &'a str,
    parameters: u64,
    flops_per_evaluation: u64,
    /// In hexadecimal, since many readers of JSON round a 64-bit number.
    digest: String,
}

impl Report for Inspected<'_> {}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let model = Model::load(&args.model.model)?;
    let network = model.network();
    output.report(&Inspected {
        model: path::absolute(&args.model.model)?,
        name: model.name(),
        format: network.format,
        game: if model.game() == GameKind::Go { "go" } else { "chess" },
        description: model.description(),
        parameters: model.parameters(),
        flops_per_evaluation: network.graph.flops(network.graph.board),
        digest: format!("{:016x}", network.digest),
    })
}

impl fmt::Display for Inspected<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "name        {}", self.name)?;
        writeln!(f, "format      {}, {}", self.format, self.description)?;
        writeln!(f, "parameters  {}, all finite", self.parameters)?;
        writeln!(
            f,
            "work        {:.3} GFLOP an evaluation",
            self.flops_per_evaluation as f64 / 1e9
        )?;
        writeln!(f, "digest      {}", self.digest)
    }
}
