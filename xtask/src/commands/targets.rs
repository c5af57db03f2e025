use std::fmt::{self, Display};
use std::process::ExitCode;

use anyhow::Result;
use clforge_targets::Target;
use serde::Serialize;

use crate::doctor::Toolchain;
use crate::report::{Output, Report};
use crate::support::console::{BAD, GOOD, Table, WARN};
use crate::support::progress;
use crate::toolchain::Options;
use crate::toolchain::discover::Fact;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  clforge targets\n  clforge targets --json")]
pub struct Args {}

#[derive(Serialize)]
struct Listing {
    targets: Vec<Toolchain>,
}

pub fn run(Args {}: Args, output: Output) -> Result<ExitCode> {
    let options = Options::from_environment()?.or_defaults_here()?;
    let targets = Toolchain::of_each(&Vec::from_iter(Target::all()), &Ok(options));
    for Toolchain { name, facts, .. } in &targets {
        let lines = facts.iter().flat_map(Fact::lines);
        lines.for_each(|line| progress::detail(format_args!("{name}: {line}")));
    }
    output.report(&Listing { targets })
}

impl Report for Listing {}

impl Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::with_header(&["target", "triple", "runs on", "toolchain", "state"]);
        for row in &self.targets {
            let downloads = Vec::from_iter(row.downloads());
            let state = match &row.problem {
                Some(problem) => format!("{BAD}{}{BAD:#}", problem.replace('\n', " ")),
                None if row.ready => format!("{GOOD}ready{GOOD:#}"),
                None => format!("{WARN}will fetch{WARN:#} {}", downloads.join(", ")),
            };
            let route = row.route.map(|route| route.to_string()).unwrap_or_default();
            let minimum = row.minimum_os.as_deref().unwrap_or("-");
            table.row(&[&row.name, &row.triple, &minimum, &route, &state]);
        }
        write!(f, "{table}")
    }
}
