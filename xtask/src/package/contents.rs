//! What goes into one distribution's archive for one target.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clforge_targets::{Family, Plan, Target};

use super::api_level::{self, RUNPATH_SINCE};
use super::archive::Archive;
use super::extras::Extras;
use super::sources::Sources;
use super::{build_paths, notices};
use crate::binary::{is_code, symbols};
use crate::builder::{Artifact, Built, Distribution};
use crate::helper::Kind;
use crate::project::SETTINGS_FILE;
use crate::project::settings::Smoke;
use crate::support::paths::last_part;
use crate::support::{files, process, variables};
use crate::{builder, helper, project, toolchain};

/// Notarising waits for Apple's service.
const SIGN_DEADLINE: std::time::Duration = std::time::Duration::from_secs(3600);

pub struct Contents<'a> {
    pub distribution: &'a Distribution,
    pub extras: &'a Extras,
    pub sources: &'a Sources,
    /// A target's name, or `macos` for universal files.
    pub target: &'a str,
    /// For universal files, that of either architecture.
    pub built: &'a Built,
    pub options: &'a toolchain::Options,
    pub sign: &'a [String],
    /// A folder of its own, for the files that are made on the way.
    pub scratch: PathBuf,
}

#[derive(Default)]
pub struct Packed {
    pub archive: Archive,
    pub debug: Archive,
    pub build_ids: BTreeMap<String, Vec<String>>,
    /// Stripped and signed.
    pub shared_libraries: BTreeSet<PathBuf>,
    /// What its programs need, if that is more than they were built for.
    pub api_level: Option<u32>,
}

impl Contents<'_> {
    pub fn pack(&self, artifacts: &[Artifact], notices: &str) -> Result<Packed> {
        let mut packed = Packed::default();
        fs::create_dir_all(&self.scratch)?;
        for artifact in artifacts {
            self.add_artifact(&mut packed, artifact)?;
        }
        if self.distribution.is_toolkit() {
            self.add_helpers(&mut packed)?;
        }
        let archive = &mut packed.archive;
        for (name, file) in &self.built.files {
            self.refuse_build_paths(name, file)?;
            archive.add_as_it_is(name, file)?;
        }
        for (name, file) in &self.extras.headers {
            archive.add(format!("include/{name}"), file)?;
        }
        for (name, file) in self.extras.files.iter().chain(&self.extras.licences) {
            archive.add(name, file)?;
        }
        for package in &self.distribution.project.packages {
            let (smoke, target) = (&package.settings.smoke, &self.built.plan.target);
            let mut by_pattern = BTreeMap::<String, Vec<_>>::new();
            smoke.each_match(&package.folder, target, |pattern, _, name| {
                let files = self.sources.matched(&package.folder, pattern, name)?;
                by_pattern.entry(pattern.to_owned()).or_default().extend(files);
                Ok(())
            })?;
            for (pattern, files) in by_pattern {
                ensure!(
                    !files.is_empty(),
                    "`{pattern}` of `smoke.files` gives no file, or only hidden or built ones: \
                     name those"
                );
                files.into_iter().try_for_each(|(name, file)| archive.add(name, file))?;
            }
            for (_, name) in smoke.find_scripts(&package.folder, target) {
                archive.add(&name, self.sources.named(&package.folder, &name)?)?;
            }
        }
        for (name, text) in
            [(notices::FILE, notices), (SETTINGS_FILE, &self.settings(packed.api_level)?)]
        {
            fs::write(self.scratch.join(name), text)?;
            archive.add(name, self.scratch.join(name))?;
        }
        Ok(packed)
    }

    fn add_artifact(&self, packed: &mut Packed, artifact: &Artifact) -> Result<()> {
        let (base, name) = (last_part(&artifact.path), artifact.place.clone());
        if artifact.kind == builder::Kind::Staticlib {
            return packed.archive.add(name, &artifact.path);
        }
        ensure!(!packed.build_ids.contains_key(&name), "two artifacts would both be {name}");
        self.refuse_build_paths(&name, &artifact.path)?;
        let build_ids = symbols::build_ids(&fs::read(&artifact.path)?)?;
        if let Some(file) = &artifact.symbols {
            let is_macho = self.built.plan.target.family == Family::Macos;
            packed.debug.add(symbols::place(&base, &build_ids, is_macho), file)?;
        }
        let mut file = artifact.path.clone();
        // A level that the user has stated stays, and the archive's audit holds it to that.
        if self.options.platform.is_none()
            && self.built.plan.api_level.is_some_and(|it| it < RUNPATH_SINCE)
            && let Some(bytes) = api_level::raised(&file)?
        {
            file = self.scratch.join("raised").join(&base);
            files::update(&file, &bytes, Some(&artifact.path))?;
            packed.api_level = Some(RUNPATH_SINCE);
        }
        let mut signed = vec![self.add_signed(packed, &name, &file, self.target)?];
        packed.build_ids.insert(name, build_ids);
        for library in &artifact.libraries {
            let name = format!("lib/{}", last_part(library));
            signed.push(self.add_signed(packed, &name, library, self.target)?);
        }
        if artifact.kind == builder::Kind::Cdylib {
            packed.shared_libraries.extend(signed);
        }
        Ok(())
    }

    fn refuse_build_paths(&self, name: &str, file: &Path) -> Result<()> {
        let project = &self.distribution.project;
        if file.is_dir() || project.packages.iter().any(|it| it.settings.dist.allow_build_paths) {
            return Ok(());
        }
        // What a dependency's build script compiles often names its OUT_DIR.
        build_paths::refuse(name, file, &self.built.folders, project.target_dir())
    }

    /// Probes and forwarders for every machine that the toolkit may reach, and its own twin.
    fn add_helpers(&self, packed: &mut Packed) -> Result<()> {
        let own = &self.built.plan.target;
        let others = Target::all().iter().filter(|target| !target.is_host() && !target.rocm);
        let for_each = others.flat_map(|target| [(Kind::Probe, target), (Kind::Forwarder, target)]);
        let phones = Target::all().iter().filter(|target| target.abi.is_some());
        let for_each =
            for_each.chain(phones.flat_map(|it| [(Kind::Activity, it), (Kind::Zygote, it)]));
        for (kind, target) in
            for_each.chain((own.family == Family::Linux).then_some((Kind::Twin, own)))
        {
            let parts: Vec<_> =
                kind.prebuilt(target).iter().map(|it| it.display().to_string()).collect();
            let name = format!("bin/{}", parts.join("/"));
            let file = helper::for_release(kind, target, self.options)?;
            match kind {
                Kind::Forwarder => packed.archive.add(name, file)?,
                _ => drop(self.add_signed(packed, &name, &file, &target.name)?),
            }
        }
        Ok(())
    }

    /// Adds a copy of `file` on which the signing command has run, and returns that copy.
    fn add_signed(
        &self,
        packed: &mut Packed,
        name: &str,
        file: &Path,
        target: &str,
    ) -> Result<PathBuf> {
        let copy = self.scratch.join(name);
        if copy.exists() {
            return Ok(copy);
        }
        fs::create_dir_all(copy.parent().expect("lies in the scratch folder"))?;
        fs::copy(file, &copy)?;
        if let Some((program, arguments)) = self.sign.split_first() {
            let mut command = Command::new(program);
            command.args(arguments).arg(&copy).env(variables::SIGNED_TARGET, target);
            process::read(&mut command, SIGN_DEADLINE).context("the signing command failed")?;
            let is_whole = copy.metadata().is_ok_and(|it| it.len() > 0);
            ensure!(
                is_whole && is_code(&copy) == is_code(file),
                "the signing command ruined {name}"
            );
        }
        packed.archive.add(name, &copy)?;
        Ok(copy)
    }

    /// What `smoke --archive` needs to check the archive with no checkout.
    fn settings(&self, raised: Option<u32>) -> Result<String> {
        let Plan { api_level, glibc, macos, .. } = self.built.plan;
        let packages = &self.distribution.project.packages;
        let mut smoke = Smoke::joined(packages.iter().map(|it| &it.settings.smoke));
        if !smoke.checks.is_empty() {
            smoke.checks.extend(self.built.starts(packages));
        }
        let own =
            self.built.programs.iter().filter(|it| smoke.mentions(it)).cloned().collect::<Vec<_>>();
        smoke.programs.extend(own);
        Ok(toml::to_string(&project::Settings {
            schema: Some(project::SCHEMA),
            targets: Some(vec![self.target.to_owned()]),
            platform: raised.or(api_level),
            glibc,
            macos_min: macos,
            smoke,
            ..Default::default()
        })?)
    }
}
