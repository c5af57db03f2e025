//! Running cargo under a plan.

mod command_line;
mod dependencies;
mod messages;
mod share;

use std::env;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail, ensure};
use cargo_metadata::Message;
use clforge_targets::{Family, Target};

pub use self::command_line::normalize;
use super::listing::{self, Follows};
use super::{Builder, Built, Distribution, Job, Kind, Purpose, Test};
use crate::project::CargoArgs;
use crate::project::cargo::Workspace;
use crate::support::console::Usage;
use crate::support::{process, progress};
use crate::toolchain::discover::{Rust, cargo_config};
use crate::toolchain::wrapper::{Additions, RustcSettings, remaps};
use crate::toolchain::{Prepared, environment};

pub struct Cargo<'a>(pub &'a Workspace);

impl Cargo<'_> {
    pub fn refuse_own(given: CargoArgs) -> Result<()> {
        for (flag, advice) in
            [("--target", "give it before `--`"), ("--message-format", "use --json before `--`")]
        {
            if given.value(flag).is_some() {
                bail!(Usage(format!("{flag} is not passed on to cargo: {advice}")));
            }
        }
        Ok(())
    }
}

impl Builder for Cargo<'_> {
    fn command(&self, job: &Job, target: &Target) -> Vec<String> {
        let given = CargoArgs(&job.request.arguments);
        let is_test = job.request.purpose == Purpose::Test;
        let verb = if is_test { "cargo test --no-run" } else { "cargo build" };
        let mut words: Vec<_> = verb.split(' ').map(str::to_owned).collect();
        words.extend([
            "--message-format=json-render-diagnostics".to_owned(),
            format!("--target={}", target.triple),
            format!("--manifest-path={}", job.project.manifest.display()),
            format!("--target-dir={}", folder(job, target).display()),
        ]);
        let profile = profile(job);
        words.extend(given.profile().is_none().then(|| format!("--profile={profile}")));
        words.extend((job.options.offline && !given.has("--offline")).then(|| "--offline".into()));
        if job.is_release() {
            // A Mach-O file only points to its debug information, by the paths of the objects.
            let debug = if target.family == Family::Macos { "none" } else { "limited" };
            for (key, value) in [("debug", debug), ("strip", "none"), ("split-debuginfo", "off")] {
                words.push(format!("--config=profile.{profile}.{key}='{value}'"));
            }
        }
        words.extend_from_slice(&self.0.selection);
        words.extend(CargoArgs(&given.without("--manifest-path")).without("--target-dir"));
        words
    }

    fn build(&self, job: &Job, prepared: &Prepared, built: &mut Built) -> Result<()> {
        let (Prepared { plan, tools, .. }, rust) = (prepared, prepared.rust()?);
        let mut settings = RustcSettings::new(plan, tools, rust)?;
        if job.is_release() {
            (settings.run_path, settings.has_ndk) =
                (plan.target.family.run_path(), prepared.ndk.is_some());
            let build = folder(job, &plan.target).join(&plan.target.triple);
            listing::remove_if_stale(&build, &job.project.root, "", Follows::NewerFiles)?;
        }
        // A debugger finds the source of a development build by its real path.
        if !matches!(profile(job), "dev" | "test") {
            let mut folders = vec![
                (folder(job, &plan.target), "target".to_owned()),
                (rust.rust.source_folder(), format!("/rustc/{}", rust.rust.commit)),
            ];
            let home = cargo_config()?.cargo_home().map(Path::to_owned);
            folders.extend(home.map(|home| (home, "/cargo".to_owned())));
            settings.remaps = remaps(&job.project.root, folders)?;
        }
        let mut command = Command::new(&rust.rust.cargo);
        command.args(&self.command(job, &plan.target)[1..]).stdout(Stdio::piped());
        Additions { remaps: settings.remaps.clone(), ..Additions::default() }.give(&mut command)?;
        // rustc strips Mach-O files with one of them.
        Rust::let_tools_load(&mut command, &rust.rust.tools_folder());
        // `cargo xtask` leaves its own package's variables behind, and some build scripts run
        // again whenever those differ.
        for (name, _) in env::vars_os() {
            let own = |start: &&str| name.as_encoded_bytes().starts_with(start.as_bytes());
            if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(own) {
                command.env_remove(name);
            }
        }
        let variables = prepared.environment.iter().cloned().chain(settings.variables(tools)?);
        command.envs(variables).env(environment::linker_variable(plan), &tools.cc);
        if let Some(folder) = &job.request.jni_libs {
            command.env("CARGO_NDK_OUTPUT_PATH", std::path::absolute(folder)?);
        }

        let mut child = process::spawn(&mut command)?;
        let mut artifacts = Vec::new();
        for message in Message::parse_stream(BufReader::new(child.stdout.take().expect("piped"))) {
            match message? {
                Message::CompilerArtifact(it) => artifacts.extend(messages::artifacts(&it, built)),
                Message::TextLine(line) => progress::note(line),
                _ => {}
            }
        }
        ensure!(child.wait()?.success(), "cargo could not build for {}", plan.target);
        // A dependency may be a library of both kinds, but it is not what was asked for.
        let selected = &job.project.packages;
        artifacts
            .retain(|it| selected.is_empty() || selected.iter().any(|one| one.name == it.package));
        artifacts.sort_by(|a, b| a.path.cmp(&b.path));
        if job.request.purpose == Purpose::Test {
            artifacts.retain(|artifact| artifact.kind == Kind::Test);
            artifacts.sort_by(|a, b| a.package.cmp(&b.package));
            built.tests.extend(artifacts.iter().map(|it| Test {
                name: it.name.clone(),
                command: vec![it.path.display().to_string()],
                folder: it.package_folder.clone(),
                package_folder: it.package_folder.clone(),
                variables: vec![
                    ("CARGO_MANIFEST_DIR".into(), it.package_folder.display().to_string()),
                    ("CARGO_PKG_NAME".into(), it.package.clone()),
                ],
                is_portable: true,
                ..Test::default()
            }));
        }
        if job.is_release() {
            built.components = dependencies::components(job, &plan.target, &rust.rust.version)?;
        }
        built
            .files
            .extend(artifacts.iter().filter_map(|it| super::finish::import_library(&it.path)));
        built.artifacts.extend(artifacts);
        Ok(())
    }

    fn distributions(&self, job: &Job) -> Result<Vec<Distribution>> {
        share::distributions(job, self.0)
    }
}

/// cargo keeps triples apart, and compiles build scripts once for all of them. Only targets that
/// share a triple need folders of their own.
fn folder(job: &Job, target: &Target) -> PathBuf {
    let root = job.folder().unwrap_or_default();
    let sharing = Target::all().iter().filter(|other| other.triple == target.triple);
    if sharing.count() > 1 { root.join(&target.name) } else { root }
}

fn profile(job: &Job) -> &str {
    let usual = if job.request.purpose == Purpose::Test { "test" } else { "release" };
    CargoArgs(&job.request.arguments).profile().unwrap_or(usual)
}
