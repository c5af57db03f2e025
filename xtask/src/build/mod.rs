//! Building: discover, plan, run cargo, check what came out.

mod cargo;
mod messages;
mod options;
mod prepare;

use std::path::PathBuf;

use anyhow::Result;
use clforge_targets::Target;
use serde::Serialize;

pub use options::Options;
pub use prepare::{Prepared, Readiness, Tools, plan, readiness};

use crate::project::Project;

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// None at all means the project's default targets, or else the host.
    pub targets: Vec<&'static Target>,
    pub options: Options,
    pub manifest_path: Option<PathBuf>,
    pub cargo_args: Vec<String>,
    /// In place of the project's own target folder.
    pub target_dir: Option<PathBuf>,
    /// Build the test programs, as `cargo test --no-run` does, and return only those.
    pub tests: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Bin,
    Cdylib,
    Staticlib,
    Test,
}

#[derive(Clone, Debug, Serialize)]
pub struct Artifact {
    /// The canonical name, or `macos` for a universal file.
    pub target: String,
    pub kind: Kind,
    pub path: PathBuf,
    /// The name of the cargo target: a program, a library, an example or a test.
    pub name: String,
    pub package: String,
    #[serde(skip)]
    pub package_folder: PathBuf,
}

/// Builds and checks. It is an error if any target fails.
pub fn build(request: &Request) -> Result<Vec<Artifact>> {
    let project = Project::load(request.manifest_path.as_deref(), &request.cargo_args)?;
    let options = request.options.or_defaults(&project)?;
    let mut artifacts = Vec::new();
    for target in &request.targets {
        artifacts.extend(cargo::run(request, &project, &plan(target, &options)?)?);
    }
    Ok(artifacts)
}

/// Acts as the linker or rustc wrapper if that is how cargo started this program.
pub fn run_as_cargo_tool(_arguments: &[std::ffi::OsString]) -> Option<std::process::ExitCode> {
    None
}
