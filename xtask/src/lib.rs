//! The clforge toolkit. Its interface is the command line: this library exists only so that
//! `clforge`, `cargo-clforge` and this repository's own `cargo xtask` share one body.

mod app;
mod audit;
mod binary;
mod builder;
mod commands;
mod deploy;
mod doctor;
mod helper;
mod init;
mod kernels;
mod machine;
mod package;
mod project;
mod release;
mod report;
mod smoke;
mod support;
mod toolchain;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::report::Output;

/// Builds, checks and ships OpenCL programs for Android, Linux, macOS and Windows.
#[derive(Parser)]
#[command(name = "clforge", bin_name = "clforge", version)]
#[command(after_help = "Example:\n  clforge build --target android")]
struct Cli<V: Subcommand = commands::Verb> {
    /// Print one JSON document instead of text
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    /// Show what was chosen, what was rejected and why, and each command that runs
    #[arg(short, long, global = true, display_order = 901)]
    verbose: bool,
    #[command(subcommand)]
    verb: V,
}

/// What the repository's own tasks take from the toolkit.
#[doc(hidden)]
pub mod internal {
    pub use crate::commands::Verb;
    pub use crate::report::{Output, Report, SCHEMA};
    pub use crate::support::{cache, console, process, progress, variables};
}

#[doc(hidden)]
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    main_with(arguments, commands::Verb::run)
}

/// The toolkit with the verbs `V`, which must include its own: it starts itself as a helper.
#[doc(hidden)]
pub fn main_with<V: Subcommand>(
    arguments: Vec<OsString>,
    run: fn(V, Output) -> anyhow::Result<ExitCode>,
) -> ExitCode {
    if let Some(status) = toolchain::run_as_cargo_tool(&arguments) {
        return status;
    }
    let json = arguments.iter().take_while(|word| *word != "--").any(|word| word == "--json");
    let arguments = match builder::cargo::normalize(arguments) {
        Ok(arguments) => arguments,
        Err(usage) => return Output::new(json).error(&usage.into()),
    };
    let command =
        Cli::<V>::command().mut_subcommands(|verb| verb.mut_args(toolchain::forgive_variable));
    let cli =
        match command.try_get_matches_from(arguments).and_then(|it| Cli::from_arg_matches(&it)) {
            Ok(cli) => cli,
            Err(error) => return Output::new(json).usage(&error),
        };
    support::progress::set_verbose(cli.verbose);
    let output = Output::new(cli.json);
    run(cli.verb, output).unwrap_or_else(|error| output.error(&error))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_module_imports_a_higher_layer() {
        let found = clforge_testkit::upward_imports("xtask");
        assert!(found.is_empty(), "{found:#?}");
    }
}
