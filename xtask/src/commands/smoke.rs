use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};

use crate::report::Output;
use crate::smoke::Request;
use crate::support::console::Usage;
use crate::support::files;
use crate::{report, smoke};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge smoke
  clforge smoke --target android --on all --require gpu --junit smoke.xml
  clforge smoke --on adb --as-app --require app
  clforge smoke --like mali-g72 --model b10c128.bin.gz
  clforge smoke --archive engine-android-arm64.tar.gz --on adb")]
pub struct Args {
    #[command(flatten)]
    request: Request,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Arguments for cargo, the configure step or the build command
    #[arg(last = true, value_name = "BUILD ARGS", conflicts_with = "archives")]
    arguments: Vec<String>,
}

pub fn run(Args { mut request, junit, arguments }: Args, output: Output) -> Result<ExitCode> {
    request.source.build.arguments = arguments;
    let subjects = request.subjects();
    let Some(junit) = junit else { return output.report(&smoke::check(&request, &subjects?)?) };
    if junit.is_file() && !report::may_be_junit(&junit) {
        let shown = junit.display();
        bail!(Usage(format!(
            "--junit would overwrite {shown}, which is no report: name another file"
        )));
    }
    // A path that cannot be written shows now, and not after the checks. A pipe takes one report.
    if junit.is_file() || junit.is_dir() || !junit.exists() {
        files::replace(&junit, report::junit_of_error(&anyhow::anyhow!("it was interrupted")))?;
    }
    let outcome = subjects.and_then(|subjects| smoke::check(&request, &subjects));
    files::replace(&junit, outcome.as_ref().map_or_else(report::junit_of_error, report::junit))?;
    output.report(&outcome?)
}
