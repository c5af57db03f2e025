use std::fmt::{self, Display};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clforge_targets::Target;
use serde::Serialize;

use crate::builder::{Artifact, Job, Kind, Request, finish};
use crate::report::{Output, Report};
use crate::support::console::{BAD, BOLD, GOOD, Table, Usage};
use crate::support::{process, progress, variables};
use crate::toolchain::Readiness;
use crate::toolchain::discover::Fact;
use crate::{audit, kernels, toolchain};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge build --target android
  clforge build --target all -- --features opencl
  clforge build --target linux-rocm -- -DUSE_BACKEND=OPENCL
  clforge build -t arm64-v8a -P 24 -o app/src/main/jniLibs")]
pub struct Args {
    /// A name from `clforge targets`, `android`, `macos`, `all`, an ABI or a triple; may be
    /// repeated [default: the project's `targets`, else host]
    #[arg(short, long, value_name = "TARGET", env = variables::TARGET, value_delimiter = ',')]
    target: Vec<String>,
    #[command(flatten)]
    request: Request,
    /// Copy the Android libraries into this jniLibs folder
    #[arg(short, long, value_name = "DIR", env = variables::OUTPUT_DIR)]
    output_dir: Option<PathBuf>,
    /// Show each target's plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// cargo-ndk's flag. clang's runtime is always linked.
    #[arg(long, hide = true)]
    link_builtins: bool,
    /// Arguments for cargo, the configure step or the build command. It is a release build unless
    /// they say otherwise
    #[arg(last = true, value_name = "BUILD ARGS")]
    arguments: Vec<String>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let job = Job::new(Request {
        targets: Target::select(&args.target).map_err(|error| Usage(error.to_string()))?,
        arguments: args.arguments,
        jni_libs: args.output_dir,
        ..args.request
    })?;
    let request = &job.request;
    job.must_give_artifacts()?;
    request.options.must_apply(&job.targets)?;
    if request.jni_libs.is_some() && job.targets.iter().all(|target| target.abi.is_none()) {
        return Err(Usage("--output-dir is for Android: add --target android".to_owned()).into());
    }
    if args.dry_run {
        let planned = |target: &&Target| Planned {
            name: target.name.clone(),
            readiness: toolchain::readiness(target, &job.options_for(target)),
            command: job.command(target),
        };
        let targets = job.targets.iter().map(planned).collect();
        return output.report(&DryRun { targets, artifacts: [] });
    }

    let goes_on = job.targets.len() == Target::all().len();
    let (mut targets, mut kernels, mut artifacts, mut findings) = (vec![], None, vec![], vec![]);
    for &target in &job.targets {
        let mut compile_commands = None;
        let mut build = || {
            let built = audit::built::build(&job, target, &mut findings)?;
            if let (Some(folder), Some(abi)) = (&request.jni_libs, &target.abi) {
                finish::to_jni_libs(&built.artifacts, abi, folder)?;
            }
            compile_commands = built.compile_commands;
            artifacts.extend(built.artifacts);
            if target.rocm {
                kernels = Some(kernels::at_hand::for_rocm(&job.project, &job.options.opencl)?);
            }
            anyhow::Ok(())
        };
        let error = match build() {
            Err(error) if error.is::<Usage>() => return Err(error),
            built => built.err().map(|error| format!("{error:#}")),
        };
        error.iter().filter(|_| goes_on).for_each(progress::error);
        let stops = error.is_some() && !goes_on;
        targets.push(Attempt {
            name: &target.name,
            built: error.is_none(),
            error,
            compile_commands,
        });
        if stops {
            break;
        }
    }
    artifacts.extend(finish::universal(&artifacts, &job.folder()?)?);
    output.report(&Built { artifacts, targets, findings, kernels, goes_on })
}

#[derive(Serialize)]
struct Attempt {
    name: &'static str,
    built: bool,
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compile_commands: Option<PathBuf>,
}

#[derive(Serialize)]
struct Built {
    artifacts: Vec<Artifact>,
    targets: Vec<Attempt>,
    findings: Vec<serde_json::Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernels: Option<kernels::at_hand::ForRocm>,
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
        for Attempt { name, error, compile_commands, .. } in &self.targets {
            if let Some(file) = compile_commands {
                table.row(&[name, &"for editors", &file.display()]);
            }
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
