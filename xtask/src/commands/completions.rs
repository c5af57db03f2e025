use std::fmt::{self, Display};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Command, CommandFactory};
use serde::Serialize;

use crate::report::{Output, Report};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  \
    clforge completions bash > ~/.local/share/bash-completion/completions/clforge")]
pub struct Args {
    /// The shell that will read them
    shell: clap_complete::Shell,
}

#[derive(Serialize)]
struct Completions {
    script: String,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut without_hidden_verbs(), "clforge", &mut script);
    output.report(&Completions { script: String::from_utf8(script)? })
}

/// clap's scripts would offer those too.
fn without_hidden_verbs() -> Command {
    let all = <crate::Cli>::command();
    let verbs = all.get_subcommands().filter(|verb| !verb.is_hide_set());
    let new = Command::new("clforge").version(env!("CARGO_PKG_VERSION"));
    new.args(all.get_arguments()).subcommands(verbs.cloned())
}

impl Report for Completions {}

impl Display for Completions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.script)
    }
}
