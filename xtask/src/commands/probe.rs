use std::process::ExitCode;

use crate::doctor;
use crate::report::Output;

/// What `doctor` starts in order to meet a driver outside its own process.
#[derive(clap::Args)]
pub struct Args {
    arguments: Vec<String>,
}

pub fn run(args: Args, _output: Output) -> anyhow::Result<ExitCode> {
    Ok(clforge_probe::main(&doctor::launcher(), &args.arguments))
}
