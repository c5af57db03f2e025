//! The user's project: what builds it, its packages, and what they tell clforge.

pub mod cargo;
mod cargo_args;
pub mod files;
pub mod licences;
mod locate;
pub mod outputs;
pub mod placeholders;
pub mod settings;
mod sources;

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clforge_targets::Target;

pub use self::cargo_args::CargoArgs;
pub use self::locate::{MANIFESTS, SETTINGS_FILE, is_cargo, repository};
use self::settings::BuildSystem;
pub use self::settings::{SCHEMA, Settings};
pub use self::sources::source_files;
use crate::support::paths::{last_part, without_parents};

#[derive(Clone, Debug, Default)]
pub struct Package {
    pub name: String,
    /// Where its settings are. Their paths are relative to this.
    pub folder: PathBuf,
    pub settings: Settings,
    pub gives: Gives,
}

/// What a package may build. Only cargo can rule anything out before a build.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gives {
    pub program: bool,
    pub library: bool,
    pub shared_library: bool,
}

#[derive(Clone, Debug)]
pub enum System {
    Cargo(cargo::Workspace),
    CMake,
    Meson,
    /// Its `build.command`, if it has one.
    Other,
}

#[derive(Clone, Debug)]
pub struct Project {
    /// The top of its sources.
    pub root: PathBuf,
    pub manifest: PathBuf,
    /// The selected packages. A project that cargo does not build is one package.
    pub packages: Vec<Package>,
    pub system: System,
}

impl Project {
    /// The project at `path`, which is one of [`MANIFESTS`] or its folder, or else the one around
    /// the current folder. `arguments` are those for its build system.
    pub fn load(path: Option<&Path>, arguments: &[String]) -> Result<Self> {
        Self::find(path, arguments)?.with_context(|| {
            format!(
                "no {} in this folder or above it: change to a project, or give --manifest-path",
                MANIFESTS.join(", ")
            )
        })
    }

    /// As [`Self::load`], for verbs that also work outside any project.
    pub fn find(path: Option<&Path>, arguments: &[String]) -> Result<Option<Self>> {
        let args = CargoArgs(arguments);
        let load = |manifest: PathBuf| match manifest.ends_with("Cargo.toml") {
            true => cargo::read(manifest, args),
            false => Self::read(manifest),
        };
        locate::manifest(path.or(args.value("--manifest-path").map(Path::new)))?
            .map(load)
            .transpose()
    }

    /// The value that the packages give for `key`. One build serves them all, so they must agree.
    pub fn default<T: PartialEq + Debug>(
        &self,
        key: &str,
        read: impl Fn(&Settings) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut given = self.packages.iter().filter_map(|it| Some((&it.name, read(&it.settings)?)));
        let Some((first, value)) = given.next() else { return Ok(None) };
        if let Some((second, _)) = given.find(|(_, other)| *other != value) {
            bail!(
                "packages `{first}` and `{second}` set `{key}` differently: \
                 give it on the command line, or build one with `-- -p {first}`"
            );
        }
        Ok(Some(value))
    }

    /// The targets that the packages name, or else the group `otherwise`.
    pub fn targets(&self, otherwise: &str) -> Result<Vec<&'static Target>> {
        let names = self.default("targets", |it| it.targets.clone())?.filter(|it| !it.is_empty());
        Ok(Target::select(&names.unwrap_or_else(|| vec![otherwise.to_owned()]))?)
    }

    /// Where cargo builds. Any other project is built in the cache.
    pub fn target_dir(&self) -> Option<&Path> {
        if let System::Cargo(workspace) = &self.system { Some(&workspace.target_dir) } else { None }
    }

    /// Whether clforge builds anything of it. If not, its checks name programs that exist.
    pub fn is_built(&self) -> bool {
        let has_command = self.packages.iter().any(|it| it.settings.build.command.is_some());
        has_command || !matches!(self.system, System::Other)
    }

    fn read(manifest: PathBuf) -> Result<Self> {
        let named = last_part(&manifest);
        let beside = manifest.parent().unwrap_or(&manifest);
        let (folder, settings) = match MANIFESTS[2..].contains(&&*named) {
            true => locate::settings_of(beside)?.unwrap_or((beside.into(), Settings::default())),
            false => (beside.to_owned(), Settings::read(&manifest)?),
        };
        let build = &settings.build;
        let root = without_parents(&folder.join(build.source.as_deref().unwrap_or(".")));
        ensure!(root.is_dir(), "`build.source` is {}, which is no folder", root.display());
        let is =
            |file| named == file || !MANIFESTS[2..].contains(&&*named) && root.join(file).is_file();
        let system = match build.system {
            _ if build.command.is_some() => System::Other,
            Some(BuildSystem::Cmake) => System::CMake,
            Some(BuildSystem::Meson) => System::Meson,
            None if is("CMakeLists.txt") => System::CMake,
            None if is("meson.build") => System::Meson,
            Some(BuildSystem::None) | None => System::Other,
        };
        let name = settings.project.name.clone().unwrap_or_else(|| last_part(&root));
        let gives = Gives { program: true, library: true, shared_library: true };
        let has_arguments = !build.args.is_empty() || !build.target.is_empty();
        let packages = vec![Package { name, folder, settings, gives }];
        let project = Self { root, manifest, packages, system };
        ensure!(
            project.is_built() || !has_arguments,
            "no build takes `build.args`: give a `build.source` or a `build.command`"
        );
        Ok(project)
    }
}
