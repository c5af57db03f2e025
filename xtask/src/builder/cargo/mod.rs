//! Running cargo under a plan.

mod command_line;
pub mod dependencies;
mod messages;
pub mod share;

use std::env;
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use cargo_metadata::Message;
use clforge_targets::{Family, Target};

pub use self::command_line::normalize;
use super::{Artifact, Job, Kind, Origin, Prepared};
use crate::project::CargoArgs;
use crate::support::{process, progress};
use crate::toolchain::discover::{Rust, cargo_config};
use crate::toolchain::environment;
use crate::toolchain::wrapper::RustcSettings;

impl Job<'_> {
    /// Everything that clforge builds lies in here, so it never disturbs a plain `cargo build`.
    pub(super) fn root(&self) -> PathBuf {
        self.request.target_dir.as_ref().unwrap_or(&self.workspace.target_dir).join("clforge")
    }

    /// cargo keeps triples apart, and compiles build scripts once for all of them. Only targets
    /// that share a triple need folders of their own.
    pub(super) fn folder(&self, target: &Target) -> PathBuf {
        let sharing = Target::all().iter().filter(|other| other.triple == target.triple);
        if sharing.count() > 1 { self.root().join(&target.name) } else { self.root() }
    }

    fn profile(&self) -> &str {
        let usual = if self.request.tests { "test" } else { "release" };
        CargoArgs(&self.request.cargo_args).profile().unwrap_or(usual)
    }

    pub(super) fn cargo_arguments(&self, target: &Target) -> Vec<String> {
        let given = CargoArgs(&self.request.cargo_args);
        let verb = if self.request.tests { &["test", "--no-run"][..] } else { &["build"] };
        let mut words: Vec<_> = verb.iter().map(|word| word.to_string()).collect();
        words.extend([
            "--message-format=json-render-diagnostics".to_owned(),
            format!("--target={}", target.triple),
            format!("--manifest-path={}", self.workspace.manifest.display()),
            format!("--target-dir={}", self.folder(target).display()),
        ]);
        let profile = self.profile();
        words.extend(given.profile().is_none().then(|| format!("--profile={profile}")));
        words.extend((self.options.offline && !given.has("--offline")).then(|| "--offline".into()));
        if self.request.debug_symbols {
            // A Mach-O file only points to its debug information, by the paths of the objects.
            let debug = if target.family == Family::Macos { "none" } else { "limited" };
            for (key, value) in [("debug", debug), ("strip", "none"), ("split-debuginfo", "off")] {
                words.push(format!("--config=profile.{profile}.{key}='{value}'"));
            }
        }
        words.extend_from_slice(&self.workspace.selection);
        words.extend(CargoArgs(&given.without("--manifest-path")).without("--target-dir"));
        words
    }

    pub(super) fn run_cargo(&self, prepared: &Prepared) -> Result<Vec<Artifact>> {
        let Prepared { plan, tools, .. } = prepared;
        let rust = prepared.rust()?;
        let mut settings = RustcSettings::new(plan, tools, rust)?;
        // A debugger finds the source of a development build by its real path.
        if !matches!(self.profile(), "dev" | "test") {
            settings.remaps = self.remaps(prepared)?;
        }
        let mut command = Command::new(&rust.rust.cargo);
        command.args(self.cargo_arguments(&plan.target)).stdout(Stdio::piped());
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
        if let Some(folder) = &self.request.jni_libs {
            command.env("CARGO_NDK_OUTPUT_PATH", std::path::absolute(folder)?);
        }

        let mut child = process::spawn(&mut command)?;
        let origin = Origin {
            rustc: rust.rust.version.clone(),
            route: plan.route,
            c_compiler: tools.compiler_version(),
            ndk: prepared.ndk.as_ref().map(|ndk| ndk.version.clone()),
        };
        let mut artifacts = Vec::new();
        for message in Message::parse_stream(BufReader::new(child.stdout.take().expect("piped"))) {
            match message? {
                Message::CompilerArtifact(it) => {
                    artifacts.extend(messages::artifacts(&it, plan, &origin))
                }
                Message::TextLine(line) => progress::note(line),
                _ => {}
            }
        }
        ensure!(child.wait()?.success(), "cargo could not build for {}", plan.target);
        // A dependency may be a library of both kinds, but it is not what was asked for.
        let selected = &self.project.packages;
        artifacts
            .retain(|it| selected.is_empty() || selected.iter().any(|one| one.name == it.package));
        artifacts.retain(|artifact| !self.request.tests || artifact.kind == Kind::Test);
        artifacts.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(artifacts)
    }

    /// Names for the folders that differ between checkouts and between machines.
    fn remaps(&self, prepared: &Prepared) -> Result<Vec<(String, String)>> {
        let rust = &prepared.rust()?.rust;
        let cargo_home = cargo_config()?.cargo_home().map(Path::to_owned);
        let mut folders = vec![
            (self.workspace.root.clone(), ".".to_owned()),
            (self.folder(&prepared.plan.target), "target".to_owned()),
            (crate::support::cache::Cache::open()?.path(""), "/clforge".to_owned()),
            (rust.source_folder(), format!("/rustc/{}", rust.commit)),
        ];
        folders.extend(cargo_home.map(|home| (home, "/cargo".to_owned())));
        // A compiler sees its current folder with every link resolved.
        let real = |(folder, name): &(PathBuf, String)| {
            Some((folder.canonicalize().ok().filter(|real| real != folder)?, name.clone()))
        };
        folders.extend(folders.iter().filter_map(real).collect::<Vec<_>>());
        folders.sort_by_key(|(folder, _)| folder.components().count());
        let text = |folder: &Path| folder.components().as_path().display().to_string();
        Ok(folders.into_iter().map(|(folder, name)| (text(&folder), name)).collect())
    }
}
