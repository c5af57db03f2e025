//! From a plan to artifacts. Nothing after a [`Builder`] knows which one ran.

pub mod cargo;
mod cmake;
mod command;
mod distribution;
pub mod finish;
mod gather;
mod install;
mod job;
mod libraries;
mod listing;
mod meson;
mod mirror;
mod run_path;
mod test;
mod tree;
mod vendored;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clforge_targets::{Plan, Route, Target};
use serde::Serialize;

pub use self::distribution::{Component, Distribution, keep_tagged};
pub use self::gather::is_kernel;
pub use self::job::Job;
pub use self::test::{Outcome, Test};
use crate::project::Package;
use crate::project::settings::Check;
use crate::support::paths::{is_dll, last_part};
use crate::toolchain::{Options, Prepared};

/// One build system.
trait Builder {
    /// What a build for `target` starts with, for `--dry-run`.
    fn command(&self, job: &Job, target: &Target) -> Vec<String>;

    /// Adds to `built` what it makes under the plan.
    fn build(&self, job: &Job, prepared: &Prepared, built: &mut Built) -> Result<()>;

    /// What `dist` would release, and under which names.
    fn distributions(&self, job: &Job) -> Result<Vec<Distribution>>;
}

/// Which project to build, and how.
#[derive(clap::Args, Clone, Debug, Default)]
#[group(id = "build-request")]
pub struct Request {
    /// A Cargo.toml, clforge.toml, CMakeLists.txt, meson.build or Makefile, or its folder
    /// [default: the one around the current folder]
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    /// Build below this folder [default: cargo's target folder, or else clforge's cache]
    #[arg(long, value_name = "DIR")]
    pub build_dir: Option<PathBuf>,
    #[command(flatten)]
    pub options: Options,
    /// None at all means the project's default targets, or else the host.
    #[arg(skip)]
    pub targets: Vec<&'static Target>,
    /// For cargo, for the configure step or for the command.
    #[arg(skip)]
    pub arguments: Vec<String>,
    #[arg(skip)]
    pub purpose: Purpose,
    /// Where the Android libraries will be copied, each into the folder of its ABI.
    #[arg(skip)]
    pub jni_libs: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Purpose {
    #[default]
    Use,
    /// Fills [`Built::tests`].
    Test,
    /// Follows the install rules, moves debug symbols into files of their own, and fills
    /// [`Built::components`].
    Release,
}

/// What a build gave for one target.
#[derive(Clone, Debug)]
pub struct Built {
    pub plan: Plan,
    pub artifacts: Vec<Artifact>,
    /// What else the install rules name, or else the kernels beside its programs, by its path in a release. Some are links.
    pub files: BTreeMap<String, PathBuf>,
    /// The names of all the programs that it made, whether or not they are artifacts.
    pub programs: BTreeSet<String>,
    pub tests: Vec<Test>,
    /// The project, and what of others' is compiled into it.
    pub components: Vec<Component>,
    pub compile_commands: Option<PathBuf>,
    /// Those of its sources, and those in which C or C++ was built.
    pub folders: Vec<PathBuf>,
    origin: Origin,
}

impl Built {
    /// A check for each program of those `packages` that list none.
    pub fn starts(&self, packages: &[Package]) -> Vec<Check> {
        let checked = || packages.iter().filter(|it| !it.settings.smoke.checks.is_empty());
        let programs = self.artifacts.iter().filter(|it| it.kind == Kind::Bin);
        let unchecked = programs.filter(|one| checked().all(|it| it.folder != one.package_folder));
        unchecked.map(|program| Check::start(&program.name)).collect()
    }

    /// `path` as an artifact of this build, which belongs in `bin` or `lib`.
    fn artifact(
        &self,
        kind: Kind,
        path: PathBuf,
        name: &str,
        package: (&str, PathBuf),
    ) -> Artifact {
        let folder = kind.folder(&path);
        Artifact {
            target: self.plan.target.name.clone(),
            kind,
            place: format!("{folder}/{}", last_part(&path)),
            path,
            name: name.to_owned(),
            package: package.0.to_owned(),
            package_folder: package.1,
            libraries: Vec::new(),
            minimum_os: self.plan.minimum_os(),
            toolchain: self.origin.clone(),
            symbols: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Bin,
    Cdylib,
    Staticlib,
    Test,
}

impl Kind {
    /// Where such a `file` belongs. Windows looks for a DLL beside the program.
    fn folder(self, file: &Path) -> &'static str {
        if matches!(self, Self::Bin | Self::Test) || is_dll(file) { "bin" } else { "lib" }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Artifact {
    /// The canonical name, or `macos` for a universal file.
    pub target: String,
    pub kind: Kind,
    pub path: PathBuf,
    /// Its path in a release.
    #[serde(skip)]
    pub place: String,
    /// That of a program, a library, an example or a test.
    pub name: String,
    pub package: String,
    #[serde(skip)]
    pub package_folder: PathBuf,
    /// Libraries that must ship with it, and that the project does not build.
    pub libraries: Vec<PathBuf>,
    /// Such as `API level 21`, `glibc 2.28` or `macOS 11.0`. The host's is not stated.
    pub minimum_os: Option<String>,
    pub toolchain: Origin,
    /// Set for [`Purpose::Release`], for programs and shared libraries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbols: Option<PathBuf>,
}

/// What built an artifact. It holds no path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Origin {
    pub rustc: Option<String>,
    pub route: Route,
    pub c_compiler: Option<String>,
    pub ndk: Option<String>,
}
