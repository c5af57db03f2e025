use std::process::ExitCode;

use crate::report::Output;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args, _output: Output) -> anyhow::Result<ExitCode> {
    anyhow::bail!("`doctor` is not available yet")
}
