use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};

use crate::report::Output;
use crate::smoke::{self, Request};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge smoke
  clforge smoke --target android --on all --require gpu --junit smoke.xml
  clforge smoke --like mali-g72 --model b10c128.bin.gz
  clforge smoke --archive engine-android-arm64.tar.gz --on adb")]
pub struct Args {
    #[command(flatten)]
    request: Request,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Arguments for `cargo build`
    #[arg(last = true, value_name = "CARGO ARGS", conflicts_with = "archives")]
    cargo_args: Vec<String>,
}

pub fn run(Args { mut request, junit, cargo_args }: Args, output: Output) -> Result<ExitCode> {
    request.source.cargo_args = cargo_args;
    let save = |xml: &str| {
        let Some(file) = &junit else { return Ok(()) };
        let written = file.parent().map_or(Ok(()), fs::create_dir_all);
        let written = written.and_then(|()| fs::write(file, xml));
        written.with_context(|| format!("cannot write {}", file.display()))
    };
    // A path that cannot be written shows now, and not after the checks.
    save(&smoke::junit_of_error(&anyhow::anyhow!("it was interrupted")))?;
    let outcome = smoke::run(&request);
    save(&outcome.as_ref().map_or_else(smoke::junit_of_error, smoke::Outcome::junit))?;
    output.report(&outcome?)
}
