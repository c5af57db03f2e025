//! The folder in which C or C++ is built for one target under one plan, outside the sources.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, bail, ensure};
use clforge_targets::{Family, cxx};
use serde_json::Value;

use super::gather::Output;
use super::listing::{self, Follows};
use super::{Job, Kind};
use crate::project::{CargoArgs, Package};
use crate::support::cache::{self, Cache};
use crate::support::console::Usage;
use crate::support::paths::{Real, last_part, plain_name};
use crate::support::process::{self, End};
use crate::support::{files, progress};
use crate::toolchain::Prepared;
use crate::toolchain::provision::build_tools;
use crate::toolchain::wrapper::{Additions, remaps};

/// What build systems read once, when they configure.
const VARIABLES: &str = "CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CMAKE_BUILD_TYPE CMAKE_PREFIX_PATH \
    PKG_CONFIG_PATH PKG_CONFIG_LIBDIR";

fn variables() -> BTreeMap<OsString, OsString> {
    let is_read = |name: &str| VARIABLES.split(' ').any(|it| it == name) || name.ends_with("_ROOT");
    env::vars_os().filter(|(name, _)| is_read(&name.to_string_lossy())).collect()
}

pub struct Tree<'a> {
    pub job: &'a Job,
    pub prepared: &'a Prepared,
    pub package: &'a Package,
    /// Holds the build system's own folder, and clforge's files beside it.
    pub folder: PathBuf,
    /// What the build system reads: the sources, or a copy of them.
    pub source: PathBuf,
    /// Where the build system writes.
    pub build: PathBuf,
    _lock: File,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    Nothing,
    /// Shared libraries are looked for around each file.
    Folders,
    /// Also, several files run in one process, which must have one C++ library.
    CxxLibrary,
}

/// The settings' arguments for `target`, and then the user's but for `-j` and `--offline`.
pub fn arguments(job: &Job, package: &Package, target: &clforge_targets::Target) -> Vec<String> {
    let mut given = CargoArgs(&CargoArgs(&job.request.arguments).without("--jobs")).without("-j");
    given.retain(|word| !word.starts_with("-j") && word != "--offline");
    [package.settings.build.arguments(target), given].concat()
}

impl<'a> Tree<'a> {
    pub fn open(job: &'a Job, prepared: &'a Prepared, package: &'a Package) -> Result<Self> {
        let source =
            if job.project.target_dir().is_some() { &package.folder } else { &job.project.root };
        let source = source.real()?;
        let (cache, target) = (Cache::open()?, &prepared.plan.target);
        let key = (&source, &package.folder, &prepared.tools.cc, job.is_release());
        let key = cache::key(format!("{key:?}"));
        let entry = format!("builds/{}-{target}-{key}", plain_name(&last_part(&source)));
        let folder = match &job.request.build_dir {
            Some(own) => std::path::absolute(own)?.join(format!("{target}-{key}")),
            None => cache.workspace(&entry)?,
        };
        let _lock = cache.lock(&entry)?;
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot write {}", folder.display()))?;
        let folder = folder.real()?;
        fs::write(folder.join("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n")?;
        let build = folder.join("build");
        if job.is_release() {
            let settings =
                cache::key(format!("{:?}", (arguments(job, package, target), variables())));
            listing::remove_if_stale(&build, &source, &settings, Follows::NoChange)?;
        }
        Ok(Self { job, prepared, package, source, build, folder, _lock })
    }

    /// Those for the configure step, of which none may start as one of `own` does.
    pub fn arguments(&self, own: &[&str]) -> Result<Vec<String>> {
        let words = arguments(self.job, self.package, &self.prepared.plan.target);
        if let Some(word) = words.iter().find(|word| own.iter().any(|it| word.starts_with(it))) {
            bail!(Usage(format!(
                "clforge chooses the toolchain, the generator and the folders: remove `{word}`. \
                 --build-dir moves the build, CC and CXX choose the host's compilers, and \
                 `clforge env` serves a build that you configure yourself"
            )));
        }
        Ok(words)
    }

    pub fn jobs(&self) -> Option<String> {
        let given = CargoArgs(&self.job.request.arguments);
        given.value("--jobs").or(given.value("-j")).map(|count| format!("-j{count}"))
    }

    /// `name`, no older than `oldest`. It can start the other tools that a build needs.
    pub fn tool(&self, name: &str, oldest: &str, others: &[&str]) -> Result<Command> {
        let find = |name, oldest| build_tools::find(name, oldest, self.job.options.offline);
        let mut command = Command::new(find(name, oldest)?);
        let mut path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        for other in others {
            path.extend(find(other, "0")?.parent().map(Path::to_owned));
        }
        command.env("PATH", env::join_paths(path)?).current_dir(&self.package.folder);
        Ok(command)
    }

    /// Whether `command`, the `files` that it reads or the user's flags differ from the last time,
    /// or this is a release. If so, [`Self::remember`] takes the answer once it has succeeded.
    pub fn has_changed(&self, command: &Command, files: &[PathBuf]) -> Result<Option<String>> {
        let files: Vec<_> = files.iter().map(|file| fs::read(file).ok()).collect();
        let stamp = cache::key(format!("{} {:?} {files:?}", process::show(command), variables()));
        let file = self.folder.join("configured");
        if !self.job.is_release() && fs::read_to_string(&file).is_ok_and(|old| old == stamp) {
            return Ok(None);
        }
        fs::write(file, "")?;
        Ok(Some(stamp))
    }

    pub fn remember(&self, stamp: &str) -> Result<()> {
        Ok(fs::write(self.folder.join("configured"), stamp)?)
    }

    /// What `outputs` have in common. They are linked anew when that changes.
    pub fn sharing(&self, outputs: &[Output]) -> Result<Sharing> {
        let linked = || outputs.iter().filter(|it| it.kind != Kind::Staticlib);
        let sharing = match linked().any(|it| it.kind == Kind::Cdylib) {
            true if linked().count() > 1 => Sharing::CxxLibrary,
            true => Sharing::Folders,
            false => Sharing::Nothing,
        };
        if files::update(&self.folder.join("sharing"), &[sharing as u8], None)? {
            linked().for_each(|output| drop(fs::remove_file(&output.path)));
        }
        Ok(sharing)
    }

    /// Has the compilers of `command` make files that can be moved, and that name no folder here.
    pub fn relocate(&self, command: &mut Command, is_debug: bool, sharing: Sharing) -> Result<()> {
        let family = self.prepared.plan.target.family;
        let mut added = Additions::default();
        // A debugger finds the source of a development build by its real path.
        if !is_debug {
            let build = (self.build != self.source).then(|| (self.build.clone(), "build".into()));
            added.remaps = remaps(&self.source, Vec::from_iter(build))?;
            // Meson names each source by the way from its own folder.
            let ups = self.build.ancestors().take_while(|it| !self.source.starts_with(it)).count();
            let down = self.source.iter().skip(self.build.iter().count() - ups);
            let way: PathBuf = std::iter::repeat_n("..".as_ref(), ups).chain(down).collect();
            added.remaps.extend((ups > 0).then(|| (way.display().to_string(), ".".to_owned())));
            // A Mach-O file only points to its debug information, by the paths of the objects.
            added.compile.extend((family != Family::Macos).then(|| "-g1".to_owned()));
        }
        // A library may also be shipped as it is, or be the NDK's.
        let ships = !self.package.settings.dist.files.is_empty() || self.prepared.ndk.is_some();
        let shares = sharing != Sharing::Nothing || !self.prepared.libraries.is_empty();
        if shares || ships && self.job.is_release() {
            added.link = family.run_path();
            let is_elf = matches!(family, Family::Android | Family::Linux);
            added.link.extend(is_elf.then(|| format!("-Wl,-rpath,{}", super::run_path::SPARE)));
        }
        // conda-forge's C++ is gcc's, and a shared library would link without the functions that differ.
        let may_mix = family == Family::Linux && !self.prepared.libraries.is_empty();
        added.link.extend(may_mix.then(|| "-Wl,-z,defs".to_owned()));
        added.link.extend((sharing == Sharing::CxxLibrary).then(|| cxx::SHARE.to_owned()));
        added.give(command)
    }

    /// Runs the configure step, which for another machine finds none of this one's libraries.
    pub fn configure(&self, command: &mut Command) -> Result<()> {
        let plan = &self.prepared.plan;
        self.run(command).inspect_err(|_| {
            if !plan.target.is_host() {
                plan.unfound_libraries().iter().for_each(progress::note);
            }
        })
    }

    /// Runs a step of the build, whose output is progress.
    pub fn run(&self, command: &mut Command) -> Result<()> {
        let end = End::from(process::spawn(command.stdout(io::stderr()))?.wait()?);
        let (name, target) = (command.get_program().as_ref(), &self.prepared.plan.target);
        let name = last_part(name);
        let hint = match self.build == self.source && self.source.starts_with(&self.folder) {
            true => {
                "\nIt ran in a copy of the project's folder: `build.source` can name one above that"
            }
            false => "",
        };
        ensure!(end.success(), "could not build for {target}: `{name}` {end}{hint}");
        Ok(())
    }
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn read_json(file: &Path) -> Result<Value> {
    let read = || anyhow::Ok(serde_json::from_slice(&fs::read(file)?)?);
    read().with_context(|| format!("cannot read {}", file.display()))
}

/// The later of `usual` and the version that `pattern` finds in `manifest`.
pub fn oldest_tool(manifest: &Path, pattern: &str, usual: &str) -> Result<String> {
    let text = fs::read(manifest).with_context(|| format!("cannot read {}", manifest.display()))?;
    let text = String::from_utf8_lossy(&text);
    let asked = regex_lite::Regex::new(pattern)?.captures(&text).map(|it| it[1].to_owned());
    Ok(asked
        .filter(|it| build_tools::numbers(it) > build_tools::numbers(usual))
        .unwrap_or(usual.into()))
}
