//! What is checked: a project, which has to be built, or a release archive, which has been.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use clforge_targets::{Family, Target};
use tempfile::TempDir;

use super::payload::{LIBRARIES, PROGRAMS, Payload};
use super::{Conditions, flags};
use crate::audit::Expectations;
use crate::builder::{Artifact, Kind};
use crate::machine::Place;
use crate::project::files::{for_target, walk};
use crate::project::settings::{Smoke, Words};
use crate::project::{CargoArgs, Package, Project, SETTINGS_FILE};
use crate::support::cache::Cache;
use crate::support::paths::last_part;
use crate::support::process::End;
use crate::support::{process, progress};
use crate::toolchain::{self, Options, export};
use crate::{builder, machine};

/// The options with which a verb finds and builds a project.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Source {
    /// A target, a group of targets, or `all`; may be repeated [default: the machine's own with
    /// --on, else the project's `targets`, else host]
    #[arg(short, long, value_name = "TARGET", value_delimiter = ',')]
    pub target: Vec<String>,
    /// A Cargo.toml or a clforge.toml [default: the one around the current folder]
    #[arg(long, value_name = "PATH")]
    pub manifest_path: Option<PathBuf>,
    #[command(flatten)]
    pub options: Options,
    #[arg(skip)]
    pub cargo_args: Vec<String>,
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
            let project = Project::load(source.manifest_path.as_deref(), &source.cargo_args)?;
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
        let options = Options { offline: source.options.offline, ..Options::default() };
        let source = Source { options, ..source.clone() };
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
        self.source.options.or_defaults(&self.project)
    }

    /// Which machine runs which of its targets.
    pub fn pairs(&self, conditions: &Conditions) -> Result<Vec<(Option<&'static Target>, Place)>> {
        let [targets, usual] = self.targets()?;
        let pairs = machine::pair(&conditions.on, &targets, &usual)?;
        // The target of a machine that did not answer is not known.
        if let Some(targets) = pairs.iter().map(|(target, _)| *target).collect::<Option<Vec<_>>>() {
            self.source.options.must_apply(&targets)?;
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
        match &self.project.workspace {
            Some(workspace) => Ok(workspace.target_dir.join("clforge/smoke-logs")),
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
        let mut inputs = Vec::from_iter(self.source.manifest_path.clone());
        inputs.extend(self.project.workspace.iter().map(|it| it.root.join("Cargo.toml")));
        for Package { folder, settings, .. } in self.packages() {
            inputs.extend(["Cargo.toml", SETTINGS_FILE].map(|name| folder.join(name)));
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
            for path in files_in(&top.join(PROGRAMS))? {
                payload.add_program(&path, &last_part(&path))?;
            }
            let is_shared = |path: &PathBuf| path.extension().is_none_or(|it| it != "a");
            for path in files_in(&top.join(LIBRARIES))? {
                if is_shared(&path) { payload.add_library(&path)? } else { audited.push(path) }
            }
            expected.library_folders.push(top.join(LIBRARIES));
            expected.before_packaging = false;
            // A universal file holds them all.
            let own = self.own_targets()?;
            expected.targets = if own.is_empty() { expected.targets } else { own };
        } else if self.project.workspace.is_some() {
            for Artifact { kind, path, name, libraries, .. } in self.cargo(target, false)? {
                libraries.iter().try_for_each(|library| payload.add_library(library))?;
                match kind {
                    Kind::Bin | Kind::Test => payload.add_program(&path, &name)?,
                    Kind::Cdylib => payload.add_library(&path)?,
                    Kind::Staticlib => audited.push(path),
                }
            }
        }
        for package in self.packages() {
            if let Some(words) = &package.settings.smoke.build
                && self.archive.is_none()
            {
                self.run_build_command(words, &package.folder, target)?;
            }
            let is_cargo = self.archive.is_some() || self.project.workspace.is_some();
            payload.is_from_cargo = is_cargo && package.settings.smoke.build.is_none();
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
        audited.retain(|file| is_code(file) && target.family != Family::Windows);
        expected.library_folders.extend(payload.library_dirs.iter().cloned());
        Ok(Built { payload, audited, expected })
    }

    /// Builds the cargo project, or with `tests` its test programs.
    pub fn cargo(&self, target: &'static Target, tests: bool) -> Result<Vec<Artifact>> {
        let Source { manifest_path, options, mut cargo_args, .. } = self.source.clone();
        if tests && CargoArgs(&cargo_args).profile().is_none() {
            cargo_args.push("--profile=test".to_owned());
        }
        let targets = vec![target];
        let usual = builder::Request::default();
        builder::build(&builder::Request {
            targets,
            options,
            manifest_path,
            cargo_args,
            tests,
            ..usual
        })
    }

    fn run_build_command(&self, words: &Words, folder: &Path, target: &Target) -> Result<()> {
        let prepared =
            toolchain::plan(target, &Options { opencl_headers: true, ..self.options()? })?;
        let program = for_target(&words.program, target);
        let program = if program.contains('/') { folder.join(program) } else { program.into() };
        let mut command = Command::new(program);
        command.args(words.arguments.iter().map(|word| for_target(word, target)));
        command.current_dir(folder).stdout(io::stderr());
        command.envs(export::variables(&prepared));
        let shown = process::show(&command);
        progress::status("Building", format_args!("{target} with `{shown}`"));
        let end = End::from(process::spawn(&mut command)?.wait()?);
        ensure!(end.success(), "`{shown}` {end}");
        Ok(())
    }
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let children = fs::read_dir(folder)?.map(|child| Ok(child?.path()));
    let mut files = children.collect::<Result<Vec<_>>>()?;
    // macOS's tar adds a `._NAME` for a file's attributes.
    files.retain(|path| path.is_file() && !last_part(path).starts_with('.'));
    files.sort();
    Ok(files)
}

/// Whether `file` claims to be ELF or Mach-O, and is no script.
pub fn is_code(file: &Path) -> bool {
    let mut start = [0; 8];
    fs::File::open(file).and_then(|mut file| io::Read::read_exact(&mut file, &mut start)).is_ok()
        && crate::binary::is_binary(&start)
}
