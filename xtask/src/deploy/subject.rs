//! What is checked: a project, which has to be built, or a release archive, which has been.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clforge_targets::Target;
use tempfile::TempDir;

use super::payload::{LIBRARIES, PROGRAMS, Payload};
use super::{Conditions, flags};
use crate::audit::Expectations;
use crate::binary::is_code;
use crate::builder::{Artifact, Job, Kind, Purpose};
use crate::machine::Place;
use crate::project::files::walk;
use crate::project::settings::Smoke;
use crate::project::{MANIFESTS, Package, Project, SETTINGS_FILE};
use crate::support::cache::Cache;
use crate::support::paths::{is_dll, last_part, name_of, program_name};
use crate::toolchain::Options;
use crate::{audit, builder, machine};

/// The options with which a verb finds and builds a project.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Source {
    /// A target, a group of targets, or `all`; may be repeated [default: the machine's own with
    /// --on, else the project's `targets`, else host]
    #[arg(short, long, value_name = "TARGET", value_delimiter = ',')]
    pub target: Vec<String>,
    #[command(flatten)]
    pub build: builder::Request,
}

impl Source {
    pub fn targets(&self) -> Result<Vec<&'static Target>> {
        Ok(Target::select(&self.target)
            .map_err(|error| crate::support::console::Usage(error.to_string()))?)
    }
}

pub struct Subject {
    project: Project,
    source: Source,
    /// An archive, and the folder that it was unpacked into.
    archive: Option<(PathBuf, TempDir)>,
}

/// The files for one target.
pub struct Built {
    pub payload: Payload,
    /// What to audit, and as what.
    pub audited: Vec<PathBuf>,
    pub expected: Expectations,
}

impl Subject {
    pub fn open(source: &Source, archive: Option<&Path>) -> Result<Self> {
        let Some(archive) = archive else {
            let project =
                Project::load(source.build.manifest_path.as_deref(), &source.build.arguments)?;
            if !project.is_built() && project.packages[0].settings.smoke == Smoke::default() {
                Job::of(project.clone(), source.build.clone())?.must_give_artifacts()?;
            }
            flags::check_for_project(source, &project)?;
            flags::check_settings(&project)?;
            return Ok(Self { project, source: source.clone(), archive: None });
        };
        flags::check_for_archive(source)?;
        let folder = machine::private_folder()?;
        let top = crate::package::unpack(archive, folder.path())?;
        let project = Project::load(Some(&top.join(SETTINGS_FILE)), &[]);
        let project = project.and_then(|it| flags::check_settings(&it).map(|()| it));
        let project = project.with_context(|| format!("in {}", archive.display()))?;
        // What an archive was built for is a fact, which no flag or variable changes.
        let options = Options { offline: source.build.options.offline, ..Options::default() };
        let source = Source {
            target: source.target.clone(),
            build: builder::Request { options, ..Default::default() },
        };
        Ok(Self { project, source, archive: Some((std::path::absolute(archive)?, folder)) })
    }

    pub fn archive(&self) -> Option<&Path> {
        self.archive.as_ref().map(|(path, _)| &**path)
    }

    pub fn packages(&self) -> &[Package] {
        &self.project.packages
    }

    pub fn settings(&self) -> Smoke {
        Smoke::joined(self.packages().iter().map(|package| &package.settings.smoke))
    }

    pub fn options(&self) -> Result<Options> {
        self.source.build.options.or_defaults(&self.project)
    }

    /// Which machine runs which of its targets.
    pub fn pairs(&self, conditions: &Conditions) -> Result<Vec<(Option<&'static Target>, Place)>> {
        let [targets, usual] = self.targets()?;
        let pairs = machine::pair(&conditions.on, &targets, &usual)?;
        // The target of a machine that did not answer is not known.
        if let Some(targets) = pairs.iter().map(|(target, _)| *target).collect::<Option<Vec<_>>>() {
            self.source.build.options.must_apply(&targets)?;
        }
        Ok(pairs)
    }

    /// The targets that it must be checked for, and those that serve when no machine is named.
    pub fn targets(&self) -> Result<[Vec<&'static Target>; 2]> {
        let mut asked = self.source.targets()?;
        let own = self.own_targets()?;
        if let Some(archive) = self.archive().filter(|_| !own.is_empty()) {
            asked =
                own.iter().copied().filter(|it| asked.is_empty() || asked.contains(it)).collect();
            ensure!(!asked.is_empty(), "{} is for {}", archive.display(), own[0]);
        }
        Ok([asked, if own.is_empty() { vec![Target::host()] } else { own }])
    }

    fn own_targets(&self) -> Result<Vec<&'static Target>> {
        let names = self.project.default("targets", |settings| settings.targets.clone())?;
        Ok(Target::select(&names.unwrap_or_default())?)
    }

    /// Where the logs of failed checks are kept.
    pub fn log_folder(&self) -> Result<PathBuf> {
        match self.project.target_dir() {
            Some(folder) => Ok(folder.join("clforge/smoke-logs")),
            None => Cache::open()?.for_project(self.identity(), "smoke-logs"),
        }
    }

    /// What tells it from every other project on this machine.
    pub fn identity(&self) -> &Path {
        let package = self.packages().iter().find(|it| it.settings.smoke.tune.is_some());
        let folder = package.or(self.packages().first()).map(|package| &*package.folder);
        self.archive().or(folder).unwrap_or(Path::new("."))
    }

    /// The archive, or the project's manifests and the files that its settings name for any target.
    pub fn inputs(&self) -> Vec<PathBuf> {
        if let Some(archive) = self.archive() {
            return vec![archive.to_owned()];
        }
        let mut inputs = Vec::from_iter(self.source.build.manifest_path.clone());
        inputs.extend(MANIFESTS.map(|name| self.project.root.join(name)));
        for Package { folder, settings, .. } in self.packages() {
            inputs.extend(MANIFESTS.map(|name| folder.join(name)));
            for target in Target::all() {
                // A build may still have to make some of them.
                let _ = settings.smoke.each_match(folder, target, |_, path, name| {
                    let mut found = Vec::new();
                    let walked = walk(path, name, &mut found);
                    inputs.extend(found.into_iter().map(|(path, _)| path));
                    walked
                });
                inputs
                    .extend(settings.smoke.find_scripts(folder, target).into_iter().map(|it| it.0));
            }
        }
        inputs
    }

    pub fn build(&self, target: &'static Target) -> Result<Built> {
        let mut payload = Payload::new(target);
        let mut expected = Expectations::for_target(target, self.options()?.minimums()?);
        let mut audited = Vec::new();
        if self.archive.is_some() {
            let top = &self.packages()[0].folder;
            audited = add_archive(top, &mut payload)?;
            payload.is_whole = true;
            expected.loaded_folder = Some(top.join(LIBRARIES));
            // Such a project tells its users to set the variable.
            if self.settings().env.keys().any(|name| name.ends_with("LD_LIBRARY_PATH")) {
                expected.library_folders.push(top.join(LIBRARIES));
            }
            expected.before_packaging = false;
            // A universal file holds them all.
            let own = self.own_targets()?;
            expected.targets = if own.is_empty() { expected.targets } else { own };
        } else if self.project.is_built() {
            let built = self.build_for(target, Purpose::Use)?;
            payload.starts = built.starts(self.packages());
            built.files.iter().try_for_each(|(name, path)| payload.add_file(path, name))?;
            payload.own = built.programs;
            for Artifact { kind, path, name, libraries, .. } in built.artifacts {
                libraries.iter().try_for_each(|library| payload.add_library(library))?;
                match kind {
                    Kind::Bin | Kind::Test => payload.add_program(&path, &name)?,
                    Kind::Cdylib => payload.add_library(&path)?,
                    Kind::Staticlib => audited.push(path),
                }
            }
        }
        for package in self.packages() {
            let in_source = package.settings.build.in_source;
            payload.has_artifacts = self.archive.is_some() || self.project.is_built() && !in_source;
            payload.add_settings(package)?;
            payload.add_commands(package)?;
            // One with a placeholder may be there for some targets only.
            for name in package.settings.smoke.library_dirs.iter().filter(|it| !it.contains('{')) {
                let is_there = package.folder.join(name).is_dir();
                ensure!(
                    is_there,
                    "`{name}` of `smoke.library-dirs` is no folder: correct or remove it"
                );
            }
        }
        audited.extend(payload.code().iter().cloned());
        audited.retain(|file| is_code(file));
        expected.library_folders.extend(payload.library_dirs.iter().cloned());
        Ok(Built { payload, audited, expected })
    }

    pub fn build_for(&self, target: &'static Target, purpose: Purpose) -> Result<builder::Built> {
        let job = Job::new(builder::Request { purpose, ..self.source.build.clone() })?;
        audit::built::build(&job, target, &mut Vec::new())
    }
}

/// Adds an archive's programs, and what they may load. Gives the rest of its code.
fn add_archive(top: &Path, payload: &mut Payload) -> Result<Vec<PathBuf>> {
    let mut others = Vec::new();
    for entry in walkdir::WalkDir::new(top).sort_by_file_name() {
        let path = entry?.into_path();
        let (name, file) = (name_of(path.strip_prefix(top)?).unwrap_or_default(), last_part(&path));
        let is_shared = path.extension().is_none_or(|it| it != "a");
        match name.split('/').collect::<Vec<_>>()[..] {
            // macOS's tar adds a `._NAME` for a file's attributes.
            _ if !path.is_file() || file.starts_with('.') => {}
            [PROGRAMS, ..] if builder::is_kernel(&path) => payload.add_file(&path, &name)?,
            [PROGRAMS, _] if is_dll(&path) => payload.add_library(&path)?,
            [PROGRAMS, _] => payload.add_program(&path, &program_name(&path))?,
            [LIBRARIES, _] if file.ends_with(".dll.a") => {}
            [LIBRARIES, _] if file.starts_with("lib") && path.metadata()?.len() == 0 => {
                bail!("{name} is empty")
            }
            [LIBRARIES, _] if is_shared && path.is_symlink() => payload.add_file(&path, &name)?,
            // Those of the toolkit are for other machines.
            [PROGRAMS, "companions", ..] | [LIBRARIES, "cmake" | "pkgconfig", ..] => {}
            ref parts => {
                let is_read = [LIBRARIES, "libexec", "share", "etc"].contains(&parts[0]);
                if is_shared && (is_read || is_code(&path)) {
                    payload.add_file(&path, &name)?;
                }
                others.push(path);
            }
        }
    }
    Ok(others)
}
