//! A request together with its project and the builders that serve it.

use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Result, bail};
use clforge_targets::{Family, Target};

use super::cargo::Cargo;
use super::cmake::CMake;
use super::command::{Command, HOW_TO_NAME};
use super::meson::Meson;
use super::{Builder, Built, Distribution, Origin, Purpose, Request, finish};
use crate::project::{CargoArgs, Project, System};
use crate::support::cache::Cache;
use crate::support::progress;
use crate::toolchain::discover::Rust;
use crate::toolchain::{self, Options, Prepared, headline};

pub struct Job {
    pub request: Request,
    pub project: Project,
    /// The request's, with the project's defaults.
    pub options: Options,
    pub targets: Vec<&'static Target>,
    said: Mutex<Vec<String>>,
}

impl Job {
    pub fn new(request: Request) -> Result<Self> {
        let (manifest, arguments) = (request.manifest_path.as_deref(), &request.arguments);
        if crate::project::is_cargo(manifest) {
            Cargo::refuse_own(CargoArgs(arguments))?;
            // The compiler answers while cargo reads the manifests.
            std::thread::spawn(Rust::current);
        }
        Self::of(Project::load(manifest, arguments)?, request)
    }

    /// For a `project` that is already loaded.
    pub fn of(project: Project, request: Request) -> Result<Self> {
        let given = CargoArgs(&request.arguments);
        let mut options = request.options.or_defaults(&project)?;
        options.offline |= given.has("--offline") || given.has("--frozen");
        options.without_rust = project.target_dir().is_none();
        let has_command = project.packages.iter().any(|it| it.settings.build.command.is_some());
        let declines = project.packages.iter().all(|it| it.settings.opencl_headers == Some(false));
        options.opencl_headers |= (options.without_rust || has_command) && !declines;
        options.minimums()?;
        let mut targets = request.targets.clone();
        if targets.is_empty() {
            // As with cargo-ndk, a jniLibs folder is reason enough to build for Android.
            targets =
                project.targets(if request.jni_libs.is_some() { "android" } else { "host" })?;
        }
        Ok(Self { request, project, options, targets, said: Mutex::default() })
    }

    /// The project's build system comes first, and then each package's command.
    fn builders(&self) -> Vec<Box<dyn Builder + '_>> {
        let mut builders: Vec<Box<dyn Builder>> = match &self.project.system {
            System::Cargo(workspace) => vec![Box::new(Cargo(workspace))],
            System::CMake => vec![Box::new(CMake)],
            System::Meson => vec![Box::new(Meson)],
            System::Other => vec![],
        };
        for package in &self.project.packages {
            let words = package.settings.build.command.iter();
            builders.extend(words.map(|words| Box::new(Command { package, words }) as _));
        }
        builders
    }

    /// Refuses a project of which clforge cannot tell what a build makes.
    pub fn must_give_artifacts(&self) -> Result<()> {
        let is_silent = self.project.packages.iter().all(|it| it.settings.build.outputs.is_empty());
        if matches!(self.project.system, System::Other) && is_silent {
            let file = self.project.packages[0].folder.join(crate::project::SETTINGS_FILE);
            bail!("name the project's command and outputs in {}:\n\n{HOW_TO_NAME}", file.display());
        }
        Ok(())
    }

    pub fn options_for(&self, target: &Target) -> Options {
        // C and C++ link `-lOpenCL`, with which a phone that has no driver starts nothing.
        let by_default =
            (self.options.without_rust && target.family == Family::Android).then_some(true);
        Options { forwarder: self.options.forwarder.or(by_default), ..self.options.clone() }
    }

    /// The commands with which a build for `target` starts.
    pub fn command(&self, target: &Target) -> Vec<String> {
        self.builders().first().map(|it| it.command(self, target)).unwrap_or_default()
    }

    pub fn distributions(&self) -> Result<Vec<Distribution>> {
        self.must_give_artifacts()?;
        self.builders()[0].distributions(self)
    }

    /// The project's folder for what is no single target's. A plain `cargo build` never looks there.
    pub fn folder(&self) -> Result<PathBuf> {
        let own = self.request.build_dir.as_deref().or(self.project.target_dir());
        let folder = match own {
            Some(folder) => std::path::absolute(folder)?.join("clforge"),
            None => Cache::open()?.for_project(&self.project.root, "build")?,
        };
        Ok(if self.is_release() { folder.join("dist") } else { folder })
    }

    pub(super) fn is_release(&self) -> bool {
        self.request.purpose == Purpose::Release
    }

    pub(super) fn plan(&self, target: &Target) -> Result<Prepared> {
        if !self.options.without_rust {
            Rust::current()?;
        }
        toolchain::plan(target, &self.options_for(target))
    }

    pub fn build(&self, target: &Target) -> Result<Built> {
        let prepared = self.plan(target)?;
        progress::status("Building", headline(&prepared.plan));
        let mut said = self.said.lock().expect("no panic holds it");
        prepared.notes.iter().filter(|note| !said.contains(note)).for_each(progress::note);
        said.extend_from_slice(&prepared.notes);
        let origin = Origin {
            rustc: prepared.rust().ok().map(|it| it.rust.version.clone()),
            route: prepared.plan.route,
            c_compiler: prepared.tools.compiler_version(),
            ndk: prepared.ndk.as_ref().map(|ndk| ndk.version.clone()),
        };
        let (artifacts, files, programs, tests, components, compile_commands) = Default::default();
        let plan = prepared.plan.clone();
        let folders = vec![self.project.root.clone()];
        let mut built = Built {
            plan,
            artifacts,
            files,
            programs,
            tests,
            components,
            compile_commands,
            folders,
            origin,
        };
        self.builders().iter().try_for_each(|it| it.build(self, &prepared, &mut built))?;
        for artifact in &mut built.artifacts {
            if self.is_release() {
                finish::split_symbols(artifact, &prepared)?;
            }
            finish::mend_stripped(artifact, target)?;
            finish::add_cxx_library(artifact, &prepared)?;
        }
        for test in built.tests.iter().filter(|it| it.is_portable) {
            finish::cxx_library_for(test.command[0].as_ref(), &prepared)?;
        }
        super::libraries::add(&mut built, &prepared.libraries)?;
        Ok(built)
    }
}
