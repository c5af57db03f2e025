use std::process::ExitCode;

use crate::report::Output;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _output: Output) -> anyhow::Result<ExitCode> {
    anyhow::bail!("`build` is not available yet")
}
