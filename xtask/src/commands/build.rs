use std::fmt::{self, Display};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clforge_targets::Target;
use serde::Serialize;

use crate::builder::{Artifact, Job, Kind, Request};
use crate::report::{Output, Report};
use crate::support::console::{BAD, BOLD, GOOD, Table, Usage};
use crate::support::{process, progress, variables};
use crate::toolchain::discover::Fact;
use crate::toolchain::{Options, Readiness};
use crate::{kernels, toolchain};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge build --target android
  clforge build --target all -- --features opencl
  clforge build -t arm64-v8a -P 24 -o app/src/main/jniLibs")]
pub struct Args {
    /// A name from `clforge targets`, `android`, `macos`, `all`, an ABI or a triple; may be
    /// repeated [default: the project's `targets`, else host]
    #[arg(short, long, value_name = "TARGET", env = variables::TARGET, value_delimiter = ',')]
    target: Vec<String>,
    #[command(flatten)]
    options: Options,
    /// The project's Cargo.toml, or its folder
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// Copy the Android libraries into this jniLibs folder
    #[arg(short, long, value_name = "DIR", env = variables::OUTPUT_DIR)]
    output_dir: Option<PathBuf>,
    /// Show each target's plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// cargo-ndk's flag. clang's runtime is always linked.
    #[arg(long, hide = true)]
    link_builtins: bool,
    /// Arguments for `cargo build`. The profile is `release` unless they name another
    #[arg(last = true, value_name = "CARGO ARGS")]
    cargo_args: Vec<String>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let request = Request {
        targets: Target::select(&args.target).map_err(|error| Usage(error.to_string()))?,
        options: args.options,
        manifest_path: args.manifest_path,
        cargo_args: args.cargo_args,
        jni_libs: args.output_dir,
        ..Request::default()
    };
    let mut job = Job::new(&request)?;
    request.options.must_apply(&job.targets)?;
    if request.jni_libs.is_some() && job.targets.iter().all(|target| target.abi.is_none()) {
        return Err(Usage("--output-dir is for Android: add --target android".to_owned()).into());
    }
    if args.dry_run {
        let planned = |target: &&Target| Planned {
            name: target.name.clone(),
            readiness: toolchain::readiness(target, &job.options),
            command: job.cargo_command(target),
        };
        let targets = job.targets.iter().map(planned).collect();
        return output.report(&DryRun { targets, artifacts: [] });
    }

    let goes_on = job.targets.len() == Target::all().len();
    let (mut targets, mut kernels) = (Vec::new(), None);
    for target in job.targets.clone() {
        let mut built = job.build(target);
        if built.is_ok() && target.rocm {
            built = kernels::report(&job.project, &job.options.opencl).map(|it| kernels = Some(it));
        }
        let error = built.err().map(|error| format!("{error:#}"));
        error.iter().filter(|_| goes_on).for_each(progress::error);
        let stops = error.is_some() && !goes_on;
        targets.push(Attempt { name: &target.name, built: error.is_none(), error });
        if stops {
            break;
        }
    }
    job.join_macs()?;
    let Job { artifacts, findings, .. } = job;
    output.report(&Built { artifacts, targets, findings, kernels, goes_on })
}

#[derive(Serialize)]
struct Attempt {
    name: &'static str,
    built: bool,
    error: Option<String>,
}

#[derive(Serialize)]
struct Built {
    artifacts: Vec<Artifact>,
    targets: Vec<Attempt>,
    findings: Vec<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: Option<kernels::Report>,
    #[serde(skip)]
    goes_on: bool,
}

impl Report for Built {
    fn failure(&self) -> Option<String> {
        let failed: Vec<_> = self.targets.iter().filter(|it| !it.built).map(|it| it.name).collect();
        match self.goes_on {
            true => (!failed.is_empty()).then(|| format!("could not build {}", failed.join(", "))),
            false => self.targets.last()?.error.clone(),
        }
    }
}

impl Display for Built {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernels.iter().try_for_each(|kernels| write!(f, "{kernels}"))?;
        let here = std::env::current_dir().unwrap_or_default();
        let mut table = Table::default();
        for Artifact { target, kind, path, .. } in &self.artifacts {
            let kind = match kind {
                Kind::Bin => "program",
                Kind::Cdylib => "library",
                Kind::Staticlib => "archive",
                Kind::Test => "test",
            };
            let path = path.strip_prefix(&here).unwrap_or(path);
            table.row(&[&format_args!("{GOOD}{target}{GOOD:#}"), &kind, &path.display()]);
        }
        for Attempt { name, error, .. } in &self.targets {
            match error {
                Some(error) if self.goes_on => {
                    let reason = error.lines().next().unwrap_or_default();
                    table.row(&[&format_args!("{BAD}{name}{BAD:#}"), &"failed", &reason]);
                }
                None if self.artifacts.iter().all(|artifact| artifact.target != *name) => {
                    let name = format!("{GOOD}{name}{GOOD:#}");
                    table.row(&[&name, &"built", &"there is no program, cdylib or staticlib"]);
                }
                _ => {}
            }
        }
        write!(f, "{table}")
    }
}

#[derive(Serialize)]
struct Planned {
    name: String,
    #[serde(flatten)]
    readiness: Readiness,
    command: Vec<String>,
}

#[derive(Serialize)]
struct DryRun {
    targets: Vec<Planned>,
    artifacts: [Artifact; 0],
}

impl Report for DryRun {
    fn failure(&self) -> Option<String> {
        self.targets.iter().find_map(|target| target.readiness.problem.clone())
    }
}

impl Display for DryRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |parts: &[&Vec<String>]| {
            let words = parts.iter().copied().flatten().map(|word| process::quote(word));
            words.collect::<Vec<_>>().join(" ")
        };
        for Planned { readiness, command, .. } in &self.targets {
            let Some(plan) = &readiness.plan else { continue };
            writeln!(f, "{BOLD}{}{BOLD:#}", toolchain::headline(plan))?;
            readiness
                .facts
                .iter()
                .flat_map(Fact::lines)
                .try_for_each(|it| writeln!(f, "  {it}"))?;
            for need in &readiness.needs {
                let verb = if need.command.is_some() { "fetch" } else { "generate" };
                writeln!(f, "  would {verb} {}", need.what)?;
            }
            writeln!(f, "  compile: {}", line(&[&plan.cc, &plan.compile_flags]))?;
            writeln!(f, "  link: {}", line(&[&plan.link_flags, &plan.link_libraries]))?;
            writeln!(f, "  run: {}", line(&[command]))?;
            readiness.notes.iter().try_for_each(|note| writeln!(f, "  note: {note}"))?;
        }
        Ok(())
    }
}
