//! The engine's command line. This file only dispatches: each verb has a file of its own.

mod bench;
mod benchmark;
mod conversation;
mod devices;
mod eval;
mod idle;
mod inspect;
mod options;
mod output;
mod play;
mod selftest;
mod setup;
mod supervisor;
mod tune;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::output::Output;

/// Plays Go and chess with KataGo and lc0 networks, on any OpenCL device, or on the CPU.
#[derive(Parser)]
#[command(name = "clforge-engine", version)]
#[command(
    after_help = "Examples:\n  clforge-engine gtp -model b10c128.bin.gz\n  clforge-engine eval --model b10c128.bin.gz --sgf game.sgf"
)]
struct Cli {
    /// Print one JSON document instead of text
    #[arg(long, global = true)]
    json: bool,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Play and analyse Go over GTP, with KataGo's flags and extensions
    Gtp(play::GoArgs),
    /// Answer KataGo's analysis queries, in JSON
    Analysis(play::AnalysisArgs),
    /// Play and analyse chess over UCI, with lc0's options
    Uci(play::UciArgs),
    Eval(eval::Args),
    Inspect(inspect::Args),
    Bench(bench::Args),
    Benchmark(benchmark::Args),
    Devices(devices::Args),
    Tune(tune::Args),
    Selftest(selftest::Args),
}

fn main() -> ExitCode {
    let words = play::arguments();
    let parsed = Cli::command().try_get_matches_from(&words);
    let (cli, matches) = match parsed.and_then(|all| Ok((Cli::from_arg_matches(&all)?, all))) {
        Ok(parsed) => parsed,
        Err(error) => {
            let json = std::env::args_os().any(|word| word == "--json");
            return Output::new(json).usage(&error);
        }
    };
    let output = Output::new(cli.json);
    (idle::refuse(&matches)
        .and_then(|()| supervisor::run(&words, &matches, || run(cli.verb, output))))
    .unwrap_or_else(|error| output.error(&error))
}

fn run(verb: Verb, output: Output) -> ExitCode {
    match verb {
        Verb::Gtp(args) => play::gtp(args),
        Verb::Analysis(args) => play::analysis(args),
        Verb::Uci(args) => play::uci(args),
        Verb::Eval(args) => eval::run(args, output),
        Verb::Inspect(args) => inspect::run(args, output),
        Verb::Bench(args) => bench::run(args, output),
        Verb::Benchmark(args) => benchmark::run(args, output),
        Verb::Devices(args) => devices::run(args, output),
        Verb::Tune(args) => tune::run(args, output),
        Verb::Selftest(args) => selftest::run(args, output),
    }
    .unwrap_or_else(|error| output.error(&error))
}
