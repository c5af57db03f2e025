use std::fmt::{self, Display};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clforge_targets::{Route, Target};
use serde::{Deserialize, Serialize};

use crate::machine::On;
use crate::package::manifest::Kind;
use crate::release::Staging;
use crate::report::{Output, Report};
use crate::smoke::Evidence;
use crate::support::console::{Table, Usage};
use crate::support::variables;
use crate::{builder, release};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  clforge dist --target all\n  \
    clforge dist --merge parts/linux parts/macos --out release")]
pub struct Args {
    /// What to release for; may be repeated [default: the project's targets, or else the host]
    #[arg(short, long, value_name = "TARGET", value_delimiter = ',')]
    target: Vec<String>,
    /// The release's folder; one that it holds moves to `earlier` in it [default: `dist` in cargo's
    /// target folder, or else in the project's folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    demand: release::evidence::Demand,
    /// Where to test the archives [default: the best way at hand]
    #[arg(long, value_name = "MACHINE")]
    on: Vec<On>,
    /// Your own network, for the checks that take {model}. It is not released
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Refuse the release unless this git tag names its version
    #[arg(long)]
    tag: Option<String>,
    /// Run this on each program and shared library, with its path as the last argument [env:
    /// CLFORGE_SIGN]
    #[arg(long, value_name = "COMMAND")]
    sign: Option<String>,
    /// Build nothing: join the releases in these folders
    #[arg(long, value_name = "DIR", num_args = 1.., requires = "out")]
    #[arg(conflicts_with_all = ["target", "on", "model", "tag", "sign", "manifest_path", "build_dir", "arguments"])]
    merge: Vec<PathBuf>,
    #[command(flatten)]
    build: builder::Request,
    /// Arguments for cargo, the configure step or the build command
    #[arg(last = true, value_name = "BUILD ARGS")]
    arguments: Vec<String>,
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
    toolchain: serde_json::Value,
    /// What each smoke run of an archive showed.
    evidence: Vec<Evidence>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let (staging, manifest) = match args.out.as_ref().filter(|_| !args.merge.is_empty()) {
        Some(out) => {
            if let Some(flag) = args.build.options.given().next() {
                bail!(Usage(format!(
                    "--merge builds nothing: give {flag} to the `dist` of each part"
                )));
            }
            release::merge(&args.merge, &args.demand, out)?
        }
        None => release(args)?,
    };
    let mut artifacts = Vec::new();
    for entry in manifest.artifacts {
        let evidence = match entry.kind {
            Kind::Archive => release::evidence::of(&staging.release(), &entry)?,
            _ => Vec::new(),
        };
        let (target, kind, path) = (entry.target, entry.kind, staging.out().join(entry.file));
        let (sha256, minimum_os, toolchain) = (entry.sha256, entry.minimum_os, entry.toolchain);
        artifacts.push(File { target, kind, path, sha256, minimum_os, toolchain, evidence });
    }
    output.report(&Released { folder: staging.commit()?, artifacts })
}

fn signing_command(flag: Option<&str>) -> Result<Vec<String>> {
    let variable = variables::text(variables::SIGN).unwrap_or_default();
    // On Windows, a backslash is part of a path.
    let line = flag.unwrap_or(&variable).replace('\\', if cfg!(windows) { r"\\" } else { r"\" });
    let words =
        shlex::split(&line).ok_or(Usage("the signing command has an unclosed quote".to_owned()))?;
    if flag.is_some() && words.is_empty() {
        bail!(Usage("--sign has no command: give one, or leave the flag out".to_owned()));
    }
    Ok(words)
}

fn release(args: Args) -> Result<(Staging, crate::package::manifest::Manifest)> {
    let targets = Target::select(&args.target).map_err(|error| Usage(error.to_string()))?;
    let sign = signing_command(args.sign.as_deref())?;
    let Args { build, arguments, out, tag, on, model, demand, target, .. } = args;
    model.as_deref().map(crate::smoke::check_model).transpose()?;
    let purpose = builder::Purpose::Release;
    let job = builder::Job::new(builder::Request { targets, arguments, purpose, ..build })?;
    job.must_give_artifacts()?;
    let usual =
        || job.project.target_dir().unwrap_or_else(|| &job.project.packages[0].folder).join("dist");
    let staging = Staging::beside(&out.unwrap_or_else(usual))?;
    let request = release::Request { job, target_words: target, tag, sign, on, model, demand };
    let manifest = release::release(&request, &staging)?;
    Ok((staging, manifest))
}

impl Report for Released {}

impl Display for Released {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::with_header(&["file", "needs", "built with", "shown"]);
        for file in &self.artifacts {
            let name = file.path.file_name().unwrap_or_default().display();
            let needs = file.minimum_os.as_deref().filter(|_| file.kind != Kind::Debug);
            let shown: Vec<_> = file.evidence.iter().map(ToString::to_string).collect();
            let tools =
                if file.kind == Kind::Archive { built_with(&file.toolchain) } else { "".into() };
            table.row(&[&name, &needs.unwrap_or_default(), &tools, &shown.join("; ")]);
        }
        writeln!(f, "{table}\nThe release is in {}", self.folder.display())
    }
}

/// Such as `rustc 1.93.1, generated sysroot`.
fn built_with(toolchain: &serde_json::Value) -> String {
    let compiler = toolchain["rustc"].as_str().or(toolchain["c_compiler"].as_str());
    let compiler = compiler.and_then(|it| it.split(" (").next());
    let route = Route::deserialize(&toolchain["route"]).ok().map(|it| it.to_string());
    let route = [route.as_deref(), toolchain["ndk"].as_str()].into_iter().flatten();
    format!("{}, {}", compiler.unwrap_or_default(), route.collect::<Vec<_>>().join(" "))
}
