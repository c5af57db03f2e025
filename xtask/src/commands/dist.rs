use std::fmt::{self, Display};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clforge_targets::Target;
use serde::Serialize;

use crate::build;
use crate::machine::On;
use crate::package::{self, Kind, Staging};
use crate::project::Project;
use crate::report::{Output, Report, Table, Usage};
use crate::smoke::{Evidence, Require};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  clforge dist --target all\n  \
    clforge dist --merge parts/linux parts/macos --out release")]
pub struct Args {
    /// What to release for; may be repeated [default: the project's targets, or else the host]
    #[arg(short, long, value_name = "TARGET", value_delimiter = ',')]
    target: Vec<String>,
    /// The release's folder, which is replaced whole [default: `dist` in the target folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Refuse the release unless this much was shown of every archive
    #[arg(long, value_enum)]
    require: Option<Require>,
    /// Where to test the archives [default: the best way at hand]
    #[arg(long, value_name = "MACHINE")]
    on: Vec<On>,
    /// Refuse the release unless this git tag names its version
    #[arg(long)]
    tag: Option<String>,
    /// Run this on each program and shared library, with its path as the last argument
    #[arg(long, value_name = "COMMAND", env = "CLFORGE_SIGN")]
    sign: Option<String>,
    /// Build nothing: join the releases in these folders
    #[arg(long, value_name = "DIR", num_args = 1.., requires = "out")]
    #[arg(conflicts_with_all = ["target", "on", "tag", "manifest_path", "cargo_args"])]
    merge: Vec<PathBuf>,
    /// The project's Cargo.toml
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    #[command(flatten)]
    options: build::Options,
    /// Arguments for cargo
    #[arg(last = true)]
    cargo_args: Vec<String>,
}

#[derive(Serialize)]
struct Released {
    folder: PathBuf,
    artifacts: Vec<File>,
}

#[derive(Serialize)]
struct File {
    target: String,
    kind: Kind,
    path: PathBuf,
    sha256: String,
    minimum_os: Option<String>,
    /// What each smoke run of an archive showed.
    evidence: Vec<Evidence>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let (staging, manifest) = match args.out.as_ref().filter(|_| !args.merge.is_empty()) {
        Some(out) => {
            let staging = Staging::beside(out)?;
            let manifest = package::merge(&args.merge, args.require, &staging)?;
            (staging, manifest)
        }
        None => release(args)?,
    };
    let folder = staging.commit()?;
    let mut artifacts = Vec::new();
    for entry in manifest.artifacts {
        let evidence = match entry.kind {
            Kind::Archive => package::evidence::of(&folder, &entry.file)?,
            _ => Vec::new(),
        };
        let (target, kind, path) = (entry.target, entry.kind, folder.join(entry.file));
        let (sha256, minimum_os) = (entry.sha256, entry.minimum_os);
        artifacts.push(File { target, kind, path, sha256, minimum_os, evidence });
    }
    output.report(&Released { folder, artifacts })
}

fn release(args: Args) -> Result<(Staging, package::Manifest)> {
    let targets = Target::select(&args.target).map_err(|error| Usage(error.to_string()))?;
    let sign = shlex::split(args.sign.as_deref().unwrap_or_default())
        .ok_or(Usage("the command of --sign has an unclosed quote".to_owned()))?;
    let project = Project::load(args.manifest_path.as_deref(), &args.cargo_args)?;
    let workspace =
        project.workspace.as_ref().context("dist releases crates: it needs a Cargo.toml")?;
    let staging = Staging::beside(&args.out.unwrap_or_else(|| workspace.target_dir.join("dist")))?;
    let Args { options, manifest_path, cargo_args, tag, on, require, .. } = args;
    let build =
        build::Request { targets, options, manifest_path, cargo_args, ..Default::default() };
    let request = package::Request { build, tag, sign, on, require };
    let manifest = package::release(&request, &project, workspace, &staging)?;
    Ok((staging, manifest))
}

impl Report for Released {}

impl Display for Released {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::with_header(&["file", "needs", "shown"]);
        for file in &self.artifacts {
            let name = file.path.file_name().unwrap_or_default().display();
            let needs = file.minimum_os.as_deref().filter(|_| file.kind != Kind::Debug);
            let shown: Vec<_> = file.evidence.iter().map(ToString::to_string).collect();
            table.row(&[&name, &needs.unwrap_or_default(), &shown.join("; ")]);
        }
        writeln!(f, "{table}\nThe release is in {}", self.folder.display())
    }
}
