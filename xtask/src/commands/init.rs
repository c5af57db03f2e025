use std::fmt::{self, Display};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;

use crate::init;
use crate::init::Step;
use crate::project::Project;
use crate::report::{Output, Report};
use crate::support::console::Table;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  clforge init --manifest-path my-crate/Cargo.toml")]
pub struct Args {
    /// The project's manifest, or its folder
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// The Git repository from which the workflow installs clforge [default: the one that this
    /// clforge was installed from]
    #[arg(long, value_name = "URL[#REVISION]")]
    source: Option<init::Source>,
}

#[derive(Serialize)]
struct Initialised {
    files: Vec<Step>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let project = Project::load(args.manifest_path.as_deref(), &[])?;
    output.report(&Initialised { files: init::init(&project, args.source.as_ref())? })
}

impl Report for Initialised {}

impl Display for Initialised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::default();
        for Step { path, changed, detail } in &self.files {
            table.row(&[if *changed { &"wrote" } else { &"kept" }, &path.display(), detail]);
        }
        writeln!(f, "{table}\nNext: `clforge build --target android`, or `clforge dist`.")
    }
}
