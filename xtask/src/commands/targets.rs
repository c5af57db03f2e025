use std::fmt::{self, Display};
use std::process::ExitCode;

use anyhow::Result;
use clforge_targets::{Family, Route, Target};
use serde::Serialize;

use crate::report::{Output, Report};
use crate::support::console::{BAD, GOOD, Table, WARN};
use crate::support::progress;
use crate::toolchain;
use crate::toolchain::Options;
use crate::toolchain::discover::Fact;
use crate::toolchain::provision::Need;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  clforge targets\n  clforge targets --json")]
pub struct Args {}

#[derive(Serialize)]
struct Row {
    name: &'static str,
    triple: &'static str,
    summary: &'static str,
    family: Family,
    abi: Option<&'static str>,
    ready: bool,
    route: Option<Route>,
    minimum_os: Option<String>,
    needs: Vec<Need>,
    problem: Option<String>,
}

#[derive(Serialize)]
struct Listing {
    targets: Vec<Row>,
}

pub fn run(Args {}: Args, output: Output) -> Result<ExitCode> {
    let options = Options::from_environment()?.or_defaults_here()?;
    let row = |target: &'static Target| {
        let toolchain::Readiness { ready, plan, needs, problem, facts, .. } =
            toolchain::readiness(target, &options);
        let facts = facts.iter().flat_map(Fact::lines);
        facts.for_each(|line| progress::detail(format_args!("{target}: {line}")));
        Row {
            name: &target.name,
            triple: &target.triple,
            summary: &target.summary,
            family: target.family,
            abi: target.abi.as_deref(),
            route: plan.as_ref().map(|plan| plan.route),
            minimum_os: plan.and_then(|plan| plan.minimum_os()),
            ready,
            needs,
            problem,
        }
    };
    output.report(&Listing { targets: Target::all().iter().map(row).collect() })
}

impl Report for Listing {}

impl Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::with_header(&["target", "triple", "runs on", "toolchain", "state"]);
        for row in &self.targets {
            let downloads = row.needs.iter().filter(|need| need.command.is_some());
            let downloads: Vec<_> = downloads.map(|need| need.what.as_str()).collect();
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
