//! Building: discover, plan, run cargo, check what came out.

pub mod cargo;
mod finish;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clforge_targets::{Route, Target};
use serde::Serialize;

use crate::audit::Expectations;
use crate::project::{CargoArgs, Project, Workspace};
use crate::support::console::Usage;
use crate::support::progress;
use crate::toolchain::discover::Rust;
use crate::toolchain::{Options, Prepared, headline, plan};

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
    /// Give stripped artifacts, each with its debug symbols in a file of its own.
    pub debug_symbols: bool,
    /// Where to copy the Android libraries, each into the folder of its ABI.
    pub jni_libs: Option<PathBuf>,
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
    /// Libraries that must ship with it.
    pub libraries: Vec<PathBuf>,
    /// Such as `API level 21`, `glibc 2.28` or `macOS 11.0`. The host's is not stated.
    pub minimum_os: Option<String>,
    pub toolchain: Origin,
    /// Set under [`Request::debug_symbols`], for programs and shared libraries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbols: Option<PathBuf>,
}

/// What built an artifact. It holds no path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Origin {
    pub rustc: String,
    pub route: Route,
    pub c_compiler: Option<String>,
    pub ndk: Option<String>,
}

/// Builds and checks. It is an error if any target fails.
pub fn build(request: &Request) -> Result<Vec<Artifact>> {
    let mut job = Job::new(request)?;
    for target in job.targets.clone() {
        job.build(target)?;
    }
    job.join_macs()?;
    Ok(job.artifacts)
}

/// A request together with its project, and what has been built for it so far.
pub struct Job<'a> {
    pub project: Project,
    pub options: Options,
    pub targets: Vec<&'static Target>,
    pub artifacts: Vec<Artifact>,
    /// The audit's findings, each with its `file`.
    pub findings: Vec<serde_json::Value>,
    request: &'a Request,
    workspace: Workspace,
    said: Vec<String>,
}

impl<'a> Job<'a> {
    pub fn new(request: &'a Request) -> Result<Self> {
        let given = CargoArgs(&request.cargo_args);
        for (flag, advice) in
            [("--target", "give it before `--`"), ("--message-format", "use --json before `--`")]
        {
            if given.value(flag).is_some() {
                bail!(Usage(format!("{flag} is not passed on to cargo: {advice}")));
            }
        }
        // The compiler answers while cargo reads the manifests.
        std::thread::spawn(Rust::current);
        let project = Project::load(request.manifest_path.as_deref(), &request.cargo_args)?;
        let workspace = project.workspace.clone().context(
            "this project has no Cargo.toml: `clforge env` gives other build systems the toolchain",
        )?;
        let mut options = request.options.or_defaults(&project)?;
        options.offline |= given.has("--offline") || given.has("--frozen");
        options.minimums()?;
        let mut targets = request.targets.clone();
        if targets.is_empty() {
            // As with cargo-ndk, a jniLibs folder is reason enough to build for Android.
            targets =
                project.targets(if request.jni_libs.is_some() { "android" } else { "host" })?;
        }
        let (artifacts, findings, said) = Default::default();
        Ok(Self { project, options, targets, artifacts, findings, request, workspace, said })
    }

    /// The arguments that cargo gets for `target`.
    pub fn cargo_command(&self, target: &Target) -> Vec<String> {
        std::iter::once("cargo".to_owned()).chain(self.cargo_arguments(target)).collect()
    }

    pub fn build(&mut self, target: &'static Target) -> Result<()> {
        Rust::current()?;
        let prepared = plan(target, &self.options)?;
        progress::status("Building", headline(&prepared.plan));
        for note in &prepared.notes {
            if !self.said.contains(note) {
                progress::note(note);
                self.said.push(note.clone());
            }
        }
        let mut artifacts = self.run_cargo(&prepared)?;
        let mut minimums = self.options.minimums()?;
        minimums.api_level = prepared.plan.api_level.unwrap_or(minimums.api_level);
        let mut expected = Expectations::for_target(target, minimums);
        expected.macos = prepared.plan.macos;
        expected.run_paths = prepared.plan.opencl.runpath.clone();
        let mut passed = true;
        for artifact in &mut artifacts {
            if self.request.debug_symbols {
                finish::split_symbols(artifact, &prepared)?;
            }
            finish::mend_stripped(artifact, target)?;
            finish::add_cxx_library(artifact, &prepared)?;
            if artifact.kind != Kind::Test {
                let verdict = crate::audit::built::artifact(
                    artifact,
                    &expected,
                    &self.root().join("audited"),
                )?;
                verdict.complaints.iter().for_each(progress::verbatim);
                self.findings.extend(verdict.findings);
                passed &= verdict.passed;
            }
        }
        ensure!(passed, "what was built for {target} would not load there");
        if let (Some(folder), Some(abi)) = (&self.request.jni_libs, &target.abi) {
            finish::to_jni_libs(&artifacts, abi, folder)?;
        }
        self.artifacts.extend(artifacts);
        Ok(())
    }

    /// Adds the universal files, if every kind of Mac was built for.
    pub fn join_macs(&mut self) -> Result<()> {
        self.artifacts.extend(finish::universal(&self.artifacts, &self.root())?);
        Ok(())
    }
}
