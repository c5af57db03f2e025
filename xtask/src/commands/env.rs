use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clforge_targets::{Plan, Target};
use serde::Serialize;

use crate::project::{MANIFESTS, Project};
use crate::report::{Output, Report};
use crate::support::console::Usage;
use crate::support::{files, progress, variables};
use crate::toolchain;
use crate::toolchain::discover::Fact;
use crate::toolchain::{Options, Tools, export};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  eval \"$(clforge env --target linux-arm64)\" && make
  clforge env --target android-arm64 --format cmake --out android.cmake
  clforge env --target android-arm64 --format powershell | Out-String | Invoke-Expression")]
pub struct Args {
    /// One target. With --format cmake, also several Android ones
    #[arg(short, long, value_name = "TARGET", default_value = "host")]
    #[arg(env = variables::TARGET, value_delimiter = ',')]
    target: Vec<String>,
    /// Variables for a shell, a toolchain file, a cross file, a profile, a triplet, or the plan as JSON
    #[arg(long, value_enum, default_value = if cfg!(windows) { "powershell" } else { "sh" })]
    format: Format,
    /// Write to this file, and leave it untouched if nothing changed
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The project whose settings give the defaults
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Sh,
    Powershell,
    Json,
    Cmake,
    Meson,
    Conan,
    Vcpkg,
}

#[derive(Serialize)]
struct Exported {
    target: String,
    triple: String,
    environment: BTreeMap<String, String>,
    tools: Tools,
    #[serde(serialize_with = "toolchain::serialize_plan")]
    plan: Plan,
    facts: Vec<Fact<String>>,
    /// In the format that was asked for, unless that is JSON or it went to a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<String>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let output = Output::new(output.is_json() || args.format == Format::Json);
    Ok(export(&args).and_then(|it| output.report(&it)).unwrap_or_else(|it| output.error(&it)))
}

fn export(args: &Args) -> Result<Exported> {
    let targets = args.targets()?;
    args.options.must_apply(&targets)?;
    let project = Project::find(args.manifest_path.as_deref(), &[])?;
    let options =
        project.as_ref().map_or(Ok(args.options.clone()), |it| args.options.or_defaults(it))?;
    if let Some(file) = &args.out {
        let folders = project.iter().flat_map(|it| &it.packages).map(|it| it.folder.clone());
        let folders = folders.chain([PathBuf::new()]);
        files::refuse_inputs(
            "--out",
            file,
            folders.flat_map(|it| MANIFESTS.map(|name| it.join(name))),
        )?;
    }
    let options = Options { opencl_headers: true, ..options };
    let plans = targets.iter().map(|target| toolchain::plan(target, &options));
    let mut prepared = plans.collect::<Result<Vec<_>>>()?;
    BTreeSet::from_iter(prepared.iter().flat_map(|it| &it.notes)).iter().for_each(progress::note);
    let mut text = match args.format {
        Format::Sh => Some(export::sh(&prepared[0])),
        Format::Powershell => Some(export::powershell(&prepared[0])),
        Format::Json => None,
        Format::Cmake => Some(export::cmake_by_abi(&prepared)),
        Format::Meson => Some(export::meson_machine_file(&prepared[0])?),
        Format::Conan => Some(export::conan_profile(&prepared[0])?),
        Format::Vcpkg => Some(export::vcpkg_triplet(&prepared[0])?),
    };
    if let Some(file) = &args.out {
        // A build system configures again whenever the file's time changes.
        if files::update(file, text.take().unwrap_or_default().as_bytes(), None)? {
            progress::status("Wrote", file.display());
        }
    }
    let environment = export::variables(&prepared[0]);
    let toolchain::Prepared { plan, tools, facts, .. } = prepared.swap_remove(0);
    let (target, triple) = (plan.target.name.clone(), plan.target.triple.clone());
    Ok(Exported { target, triple, environment, tools, plan, facts, text })
}

impl Args {
    fn targets(&self) -> Result<Vec<&'static Target>, Usage> {
        if self.format == Format::Json && self.out.is_some() {
            return Err(Usage("--format json goes to standard output: it takes no --out".into()));
        }
        let targets = Target::select(&self.target).map_err(|error| Usage(error.to_string()))?;
        let by_abi = self.format == Format::Cmake && targets.iter().all(|it| it.abi.is_some());
        if targets.len() > 1 && !by_abi {
            let names: Vec<_> = targets.iter().map(|target| &*target.name).collect();
            return Err(Usage(format!(
                "`env` takes one target: choose among {}",
                names.join(", ")
            )));
        }
        Ok(targets)
    }
}

impl Report for Exported {}

impl Display for Exported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.as_deref().unwrap_or_default())
    }
}
