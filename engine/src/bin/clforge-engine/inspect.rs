use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::output::Output;

/// Describe a network and validate every weight
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _output: Output) -> Result<ExitCode> {
    bail!("this build has no `inspect`")
}
