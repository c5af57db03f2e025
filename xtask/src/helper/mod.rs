//! The programs and libraries that the toolkit needs beside itself, and that `cargo install`
//! does not install.

mod app;
mod source;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clforge_targets::{Family, Target};

pub use self::app::ACTIVITY;
use self::source::Source;
use crate::builder::{Job, Request};
use crate::support::cache::Cache;
use crate::support::progress;
use crate::toolchain::discover::Rust;
use crate::toolchain::opencl::forwarder;
use crate::toolchain::{Options, discover};
use crate::{audit, toolchain};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The program that examines another machine's drivers.
    Probe,
    /// The driver that imitates another device.
    Twin,
    /// The static library that stands in for `-lOpenCL`. No other `libOpenCL` is in its folder.
    Forwarder,
    /// The library that runs a job inside an Android app.
    Activity,
    /// The program that gives that library an app's namespace under qemu.
    Zygote,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Probe => "probe",
            Self::Twin => "twin",
            Self::Forwarder => "forwarder",
            Self::Activity => "app's activity",
            Self::Zygote => "app's launcher",
        }
    }

    pub fn file_name(self, target: &Target) -> &'static str {
        match self {
            Self::Probe if target.family == Family::Windows => "clforge-probe.exe",
            Self::Probe => "clforge-probe",
            Self::Twin => "libclforge_twin.so",
            Self::Forwarder => forwarder::FILE,
            Self::Activity => ACTIVITY,
            Self::Zygote => app::ZYGOTE,
        }
    }

    /// Where a release keeps it, from the folder of the `clforge` program.
    pub fn prebuilt(self, target: &Target) -> PathBuf {
        discover::prebuilt_place(target, self.file_name(target)).into()
    }
}

/// The helper for `target`: the one beside this program, or the cached one, or a new one.
pub fn get(kind: Kind, target: &Target, options: &Options) -> Result<PathBuf> {
    let name = kind.name();
    ensure!(kind != Kind::Twin || target.family == Family::Linux, "twins run only on Linux");
    let path = match discover::prebuilt(target, kind.file_name(target)) {
        Some(path) => path,
        None => built(kind, target, options, Source::key)?,
    };
    progress::detail(format_args!("{name} for {target}: {}", path.display()));
    Ok(path)
}

/// The helper to ship. It is never one that other tools, flags or another lock file left in the
/// cache, or a release would differ from machine to machine, and from its own bill of materials.
pub fn for_release(kind: Kind, target: &Target, options: &Options) -> Result<PathBuf> {
    let options = &lowest_minimums(options);
    // The linker's path holds the hash of its plan.
    let linker = toolchain::plan(target, options)?.tools.cc;
    let flags = std::env::vars_os().filter(|(name, _)| {
        name.to_str().is_some_and(|it| it.ends_with("RUSTFLAGS") || it.starts_with("CARGO_PROFILE"))
    });
    let flags: BTreeMap<_, _> = flags.collect();
    let toolchain = format!("{} {} {flags:?}", Rust::current()?.version, linker.display());
    built(kind, target, options, |source| source.exact_key(&toolchain))
}

fn built(
    kind: Kind,
    target: &Target,
    options: &Options,
    key: impl Fn(&Source) -> String,
) -> Result<PathBuf> {
    let compiled = |source: Source| from_source(kind, &source, &key(&source), target, options);
    let folder = match kind {
        Kind::Forwarder => forwarder::compile(target, options),
        Kind::Activity | Kind::Zygote => app::compile(target, &lowest_minimums(options)),
        Kind::Probe => compiled(Source::probe()?),
        Kind::Twin => compiled(Source::twin()?),
    };
    let failed = || format!("cannot build the {} for {target}", kind.name());
    Ok(folder.with_context(failed)?.join(kind.file_name(target)))
}

fn from_source(
    kind: Kind,
    source: &Source,
    key: &str,
    target: &Target,
    options: &Options,
) -> Result<PathBuf> {
    let cache = Cache::open()?;
    let entry = format!("companions/{}-{}-{key}", kind.name(), target.name);
    cache.get_or_fill(&entry, |folder| {
        progress::status("Preparing", format_args!("the {} for {target}, once", kind.name()));
        // All share one folder, so that their dependencies are compiled once.
        let shared = cache.workspace("companions/build")?;
        let _one_at_a_time = cache.lock("companions/build")?;
        let built = compile(source, target, options, &shared)?;
        fs::copy(built, folder.join(kind.file_name(target)))?;
        Ok(())
    })
}

fn compile(source: &Source, target: &Target, options: &Options, shared: &Path) -> Result<PathBuf> {
    let mut arguments = vec!["--package".to_owned(), source.package.to_owned()];
    arguments.extend((!progress::is_verbose()).then(|| "--quiet".to_owned()));
    let job = Job::new(Request {
        options: lowest_minimums(options),
        manifest_path: Some(source.unpack(&shared.join("source"))?),
        arguments,
        build_dir: Some(shared.join("target")),
        ..Request::default()
    })?;
    let built = audit::built::build(&job, Target::find(&target.name)?, &mut Vec::new())?;
    let built = built.artifacts.into_iter().find(|artifact| artifact.package == source.package);
    Ok(built.context("cargo made no artifact")?.path)
}

/// A helper runs on the oldest systems, whatever the user's own program needs.
fn lowest_minimums(options: &Options) -> Options {
    let Options { offline, project, .. } = options.clone();
    Options { offline, project, forwarder: Some(false), ..Options::default() }
}
