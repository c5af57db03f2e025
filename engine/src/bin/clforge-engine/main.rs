//! The engine's command line. This file only dispatches: each verb has a file of its own.

mod bench;
mod devices;
mod eval;
mod idle;
mod inspect;
mod options;
mod output;
mod selftest;
mod supervisor;
mod tune;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::output::Output;

/// Evaluates KataGo and lc0 networks on any OpenCL device, or on the CPU.
#[derive(Parser)]
#[command(name = "clforge-engine", version)]
#[command(after_help = "Example:\n  clforge-engine eval --model b10c128.bin.gz --sgf game.sgf")]
struct Cli {
    /// Print one JSON document instead of text
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    Eval(eval::Args),
    Inspect(inspect::Args),
    Bench(bench::Args),
    Devices(devices::Args),
    Tune(tune::Args),
    Selftest(selftest::Args),
}

fn main() -> ExitCode {
    let parsed = Cli::command().try_get_matches();
    let (cli, matches) = match parsed.and_then(|all| Ok((Cli::from_arg_matches(&all)?, all))) {
        Ok(parsed) => parsed,
        Err(error) => {
            let json = std::env::args_os().any(|word| word == "--json");
            return Output::new(json).usage(&error);
        }
    };
    let output = Output::new(cli.json);
    (idle::refuse(&matches).and_then(|()| supervisor::run(&matches, || run(cli.verb, output))))
        .unwrap_or_else(|error| output.error(&error))
}

fn run(verb: Verb, output: Output) -> ExitCode {
    match verb {
        Verb::Eval(args) => eval::run(args, output),
        Verb::Inspect(args) => inspect::run(args, output),
        Verb::Bench(args) => bench::run(args, output),
        Verb::Devices(args) => devices::run(args, output),
        Verb::Tune(args) => tune::run(args, output),
        Verb::Selftest(args) => selftest::run(args, output),
    }
    .unwrap_or_else(|error| output.error(&error))
}
