use std::process::ExitCode;

use anyhow::Result;

use crate::doctor::{Diagnosis, Page, Request};
use crate::report::{Output, Report};
use crate::support::finding;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge doctor
  clforge doctor --on adb --save phone.json
  clforge doctor --on adb --as-app
  clforge doctor --from clinfo.txt
  clforge doctor -- ./katago")]
pub struct Args {
    #[command(flatten)]
    request: Request,
}

pub fn run(Args { request }: Args, output: Output) -> Result<ExitCode> {
    let Some(id) = &request.explain else { return output.report(&request.diagnose()?) };
    request.refuse_build_flags()?;
    output.report(&Page::find(id)?)
}

impl Report for Page {}

impl Report for Diagnosis {
    fn failure(&self) -> Option<String> {
        finding::failure(&self.findings)
    }
}
