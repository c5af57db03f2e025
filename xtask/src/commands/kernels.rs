use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clforge_twin::REAL;

use crate::deploy::twin;
use crate::kernels::baseline::Baseline;
use crate::kernels::capture::{self, Recording};
use crate::kernels::{self, Compiler, Fetch, Gpu, Maker, Program};
use crate::project::Project;
use crate::report::{Output, Report};
use crate::support::console::Usage;
use crate::support::finding::{self, Finding};
use crate::support::process::End;
use crate::support::{progress, variables};

const WITHOUT_TWIN: &str =
    " A twin has its driver's defects, such as an abort on PTX: leave out --like to see the rest.";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge kernels --for adreno-750 --for mali-g710 --for gfx1100 gemm.cl
  clforge kernels --for all --baseline kernels.json
  clforge kernels --for mali-g72 --like mali-g72 -- ./any-program ARGS")]
pub struct Args {
    /// adreno-740, adreno-750, mali-g57, mali-g72, mali-g710, gfx1010, gfx1030, gfx1100, gfx1201,
    /// gfx90a, gfx942 or all; may be repeated
    #[arg(long = "for", value_name = "GPU", required = true, value_delimiter = ',')]
    gpus: Vec<String>,
    /// Files of OpenCL C, each a program [default: the project's `kernels`]
    #[arg(value_name = "FILE", conflicts_with_all = ["program", "manifest_path"])]
    files: Vec<PathBuf>,
    /// clBuildProgram's options for the files
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        requires = "files",
        conflicts_with = "program"
    )]
    options: Option<String>,
    /// The project's manifest, or its folder
    #[arg(long, value_name = "PATH", conflicts_with = "program")]
    manifest_path: Option<PathBuf>,
    /// Run the program on a twin: a profile, a doctor report or clinfo's output
    #[arg(long, value_name = "PROFILE", requires = "program", conflicts_with = "files")]
    like: Option<String>,
    /// The real driver for the program: a library, an .icd file, or an installed device
    #[arg(long, value_name = "DRIVER", requires = "program", conflicts_with = "files")]
    wrap: Option<String>,
    /// End the program after this long, and compile what it has built by then
    #[arg(long, value_name = "SECONDS", requires = "program", conflicts_with = "files")]
    stop_after: Option<NonZeroU32>,
    /// Compile each source of the program only with the first N sets of options
    #[arg(long, value_name = "N", requires = "program", conflicts_with = "files")]
    variants: Option<NonZeroUsize>,
    /// Whose compiler to use [default: rocm for a Radeon, else mesa]
    #[arg(long)]
    compiler: Option<Maker>,
    /// The ROCm whose clang to use, as a folder or a version
    #[arg(long, value_name = "DIR|VERSION")]
    rocm: Option<String>,
    /// Write each kernel's assembly into this folder
    #[arg(long, value_name = "DIR")]
    assembly: Option<PathBuf>,
    /// Fail if a kernel is worse than in this saved output of --json
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How long one program may take to compile for one GPU
    #[arg(long, value_name = "SECONDS", default_value_t = kernels::DEADLINE, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// Replace these GPUs' fetched compilers with the newest
    #[arg(long)]
    update: bool,
    /// Download nothing
    #[arg(long, env = variables::OFFLINE, value_parser = clap::builder::FalseyValueParser::new())]
    offline: bool,
    /// A program to run, whose builds are compiled. Its output goes to standard error
    #[arg(last = true)]
    program: Vec<OsString>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let mut gpus = Gpu::select(&args.gpus)?;
    if let Some(only) = args.compiler.filter(|_| args.gpus.iter().any(|name| name == "all")) {
        gpus.retain(|gpu| gpu.makers().any(|maker| maker == only));
    }
    anyhow::ensure!(!(args.update && args.offline), Usage("--offline forbids --update".into()));
    let baseline = args.baseline.as_deref().map(Baseline::read).transpose()?;
    let mut programs = written(&args)?;
    let request = twin::Request {
        profile: args.like.clone().unwrap_or(REAL.to_owned()),
        wrap: args.wrap.clone(),
        offline: args.offline,
        ..twin::Request::default()
    };
    twin::portable(&request)?;
    let online = if args.update { Fetch::Newest } else { Fetch::Missing };
    let fetch = if args.offline { Fetch::Never } else { online };
    let compilers = Compiler::choose(&gpus, args.compiler, args.rocm.as_deref(), fetch)?;

    let (recording, mut findings) = (Recording::new()?, Vec::new());
    if let Some(name) = args.program.first() {
        let limit = args.stop_after.map(|it| Duration::from_secs(it.get().into()));
        match recording.watch(&args.program, &request, limit)? {
            End::Exited(0) => {}
            End::TimedOut(limit) => progress::note(format_args!("stopped it after {limit:?}")),
            end => {
                let cure = args.like.as_ref().map_or("", |_| WITHOUT_TWIN);
                let finding =
                    Finding::error("program-failed", format!("`{}` {end}", name.display()));
                findings.push(finding.fix(format!(
                    "Only what it built until then is reported. Its own output says more.{cure}"
                )));
            }
        }
        programs = recording.programs(true)?;
        let all = programs.len();
        capture::thin(&mut programs, args.variants.map_or(all, usize::from));
        if programs.len() < all {
            progress::note(format_args!("--variants keeps {} of {all} programs", programs.len()));
        }
    }
    let limit = Duration::from_secs(args.timeout.into());
    let mut report = kernels::Report::compile(&compilers, &programs, limit)?;
    if report.kernels.is_empty() && finding::failure(&report.findings).is_none() {
        findings.push(Finding::error("no-kernels", "no kernel was compiled").fix(
            "Name files that define kernels, or a program that builds them from source and \
             finds its driver through the ICD loader.",
        ));
    }
    report.findings.extend(findings);
    baseline.inspect(|baseline| baseline.hold(&mut report, &compilers));
    report.findings.sort_by_key(|finding| finding.severity);
    args.assembly.iter().try_for_each(|folder| report.keep_assembly(folder))?;
    output.report(&report)
}

/// The programs in the named files, or else the project's.
fn written(args: &Args) -> Result<Vec<Program>> {
    if args.files.is_empty() && args.program.is_empty() {
        let nothing = || Usage("name files or a program, or change to a project".to_owned());
        let project = Project::find(args.manifest_path.as_deref(), &[])?.ok_or_else(nothing)?;
        return Program::of(&project);
    }
    let here = std::env::current_dir().context("cannot read the current folder")?;
    let options = args.options.as_deref().unwrap_or_default();
    let read = |file| {
        let program = Program::read(&here, &[file], options)?;
        program.words().map_err(|error| Usage(error.to_string()))?;
        Ok(program)
    };
    args.files.iter().map(read).collect()
}

impl Report for kernels::Report {
    fn failure(&self) -> Option<String> {
        finding::failure(&self.findings)
    }
}
