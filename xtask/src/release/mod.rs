//! Making a release: build, pack, record, and then test what was packed.

mod earlier;
pub mod evidence;
mod folder;
mod merge;
mod public;
pub mod unused;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::Metadata;
use clforge_targets::{Family, Target};

pub use self::folder::Staging;
pub use self::merge::merge;
use crate::builder::Artifact;
use crate::builder::cargo::dependencies::{self, Cargo};
use crate::machine::On;
use crate::package::contents::Contents;
use crate::package::distribution::{self, Distribution, Extras};
use crate::package::manifest::{self, Entry, Kind, Manifest};
use crate::package::sbom::Sbom;
use crate::package::sources::Sources;
use crate::package::{aar, notices};
use crate::project::{Project, Workspace};
use crate::support::progress;
use crate::{builder, toolchain};

pub struct Request {
    pub build: builder::Request,
    /// The targets of `build`, as the user wrote them.
    pub target_words: Vec<String>,
    /// A git tag that must name the version.
    pub tag: Option<String>,
    /// A command and its first arguments, or nothing.
    pub sign: Vec<String>,
    pub on: Vec<On>,
    pub demand: evidence::Demand,
}

/// Fills `staging` with a release that has passed its checks.
pub fn release(
    request: &Request,
    project: &Project,
    workspace: &Workspace,
    staging: &Staging,
) -> Result<Manifest> {
    let cargo = Cargo { manifest: &workspace.manifest, offline: request.build.options.offline };
    let (wanted, cargo_args) = (&request.build.targets, &request.build.cargo_args);
    let every: Vec<_> = Target::all().iter().chain([Target::host()]).collect();
    let metadata = cargo.metadata(if wanted.is_empty() { &every } else { wanted }, cargo_args)?;
    let build_folder = workspace.target_dir.join("clforge").join("dist");
    let _lock = lock(&build_folder)?;
    let sources = Sources::new(&workspace.root, &workspace.target_dir, staging.out());
    let mut distributions = Distribution::all(project, workspace, &metadata, cargo_args, &sources)?;
    if let Some(tag) = &request.tag {
        distribution::keep_tagged(&mut distributions, tag)?;
    }
    unused::targets(&request.target_words, &distributions)?;
    let targets = distributions.iter().map(|it| it.targets(wanted)).collect::<Result<Vec<_>>>()?;
    request.build.options.must_apply(&targets.concat())?;
    // A mistyped name should not cost a build.
    for distribution in distributions.iter().filter(|it| !it.has_build_script(&metadata)) {
        distribution.extras(&sources)?;
    }
    let mut release = Release {
        request,
        cargo,
        metadata: &metadata,
        staging,
        build_folder,
        commit: sources.commit(),
        sources: &sources,
        entries: vec![],
        sbom: Sbom::default(),
    };
    for distribution in &distributions {
        release.add(distribution)?;
    }
    ensure!(
        !release.entries.is_empty(),
        "there is nothing to release: no package has a program, a cdylib or a staticlib for these \
         targets (an example needs `-- --example NAME`)"
    );
    unused::signing(&request.sign, &release.entries)?;
    release.sbom.write(&staging.release())?;
    let manifest = Manifest::new(release.entries);
    manifest.write(&staging.release())?;
    evidence::gather(&staging.release(), &manifest, &request.on, &request.demand)?;
    Ok(manifest)
}

/// Releases are built in a `folder` of their own, one at a time: cargo's lock ends with cargo, and
/// any other build would then replace the files that are still to be packed.
fn lock(folder: &Path) -> Result<File> {
    let lock = || {
        fs::create_dir_all(folder)?;
        let file = File::create(folder.join("lock"))?;
        if file.try_lock().is_err() {
            progress::status("Blocking", "while another `dist` of this project runs");
            file.lock()?;
        }
        std::io::Result::Ok(file)
    };
    lock().with_context(|| format!("cannot lock {}", folder.display()))
}

struct Release<'a> {
    request: &'a Request,
    cargo: Cargo<'a>,
    metadata: &'a Metadata,
    staging: &'a Staging,
    build_folder: PathBuf,
    sources: &'a Sources,
    commit: Option<String>,
    entries: Vec<Entry>,
    sbom: Sbom,
}

impl Release<'_> {
    fn add(&mut self, distribution: &Distribution) -> Result<()> {
        let targets = distribution.targets(&self.request.build.targets)?;
        if targets.is_empty() {
            progress::note(format_args!("`dist.targets` leaves {} out", distribution.name));
            return Ok(());
        }
        let built = builder::build(&builder::Request {
            targets: targets.clone(),
            cargo_args: distribution.cargo_args.clone(),
            debug_symbols: true,
            target_dir: Some(self.build_folder.clone()),
            ..self.request.build.clone()
        })?;
        let mut by_target: BTreeMap<String, Vec<Artifact>> = BTreeMap::new();
        for artifact in built.into_iter().filter(|it| it.kind != builder::Kind::Test) {
            by_target.entry(artifact.target.clone()).or_default().push(artifact);
        }
        if !by_target.is_empty() && distribution.licences.is_empty() {
            progress::warning(format_args!("{} has no licence file to ship", distribution.name));
        }
        let extras = &distribution.extras(self.sources)?;
        let options = self.request.build.options.or_defaults(&distribution.project)?;
        let (mut android, mut android_sample) = (Vec::new(), None);
        for (name, artifacts) in &by_target {
            let members = Target::select(&[name])?;
            let (plan, sample) = (toolchain::plan(members[0], &options)?.plan, &artifacts[0]);
            let top = format!("{}-{}-{name}", distribution.name, distribution.version);
            progress::status("Packing", &top);
            let scratch = self.staging.scratch().join(&top);
            let sign = &self.request.sign;
            let contents = Contents {
                distribution,
                extras,
                sources: self.sources,
                target: name,
                plan: &plan,
                options: &options,
                sign,
                scratch,
            };
            let packed =
                contents.pack(artifacts, &self.notices(distribution, &members, sample)?)?;
            let mut files =
                vec![(Kind::Archive, packed.archive.write(&self.staging.release(), &top)?)];
            if !packed.debug.is_empty() {
                let file = packed.debug.write(&self.staging.release(), &format!("{top}-debug"))?;
                files.push((Kind::Debug, file));
            }
            for (kind, file) in files {
                let entry = self.entry(distribution, name, sample, kind, file)?;
                self.entries.push(Entry { build_ids: packed.build_ids.clone(), ..entry });
            }
            if members[0].family == Family::Android && !packed.shared_libraries.is_empty() {
                android.extend(packed.shared_libraries.into_iter().map(|file| (members[0], file)));
                android_sample = plan.api_level.map(|level| (sample, level));
            }
        }
        android_sample.map_or(Ok(()), |(sample, level)| {
            self.add_aar(distribution, extras, &android, sample, level)
        })
    }

    /// The notices for a build on `targets`, whose crates also enter the bill of materials.
    fn notices(
        &mut self,
        distribution: &Distribution,
        targets: &[&Target],
        sample: &Artifact,
    ) -> Result<String> {
        let graph = self.cargo.graph(targets, &distribution.cargo_args)?;
        let rustc = sample.toolchain.rustc.split(' ').nth(1).unwrap_or_default();
        self.sbom.add(&graph, self.metadata, rustc)?;
        let mut packages = dependencies::packages(&graph, self.metadata)?;
        packages.retain(|package| !self.metadata.workspace_members.contains(&package.id));
        notices::notices(&distribution.name, &packages)
    }

    fn add_aar(
        &mut self,
        distribution: &Distribution,
        extras: &Extras,
        libraries: &[(&Target, PathBuf)],
        sample: &Artifact,
        api_level: u32,
    ) -> Result<()> {
        let packages = distribution.project.packages.iter();
        let owners =
            packages.filter(|it| distribution::describe(self.metadata, it).has_shared_library);
        let Some(package) = owners.min_by_key(|it| it.settings.android.is_default()) else {
            return Ok(());
        };
        let about = distribution::member(self.metadata, package);
        let targets: Vec<_> = libraries.iter().map(|(target, _)| *target).collect();
        let mut texts =
            vec![(notices::FILE.to_owned(), self.notices(distribution, &targets, sample)?.into())];
        for (name, file) in &distribution.licences {
            texts.push((name.clone(), fs::read(file)?));
        }
        let input = aar::Input {
            package,
            version: &distribution.version,
            description: about.description.as_deref(),
            license: about.license.as_deref(),
            url: about.homepage.as_deref().or(about.repository.as_deref()),
            repository: about.repository.as_deref(),
            authors: &about.authors,
            sources: self.sources,
            api_level,
            libraries,
            headers: &extras.headers,
            notices: &texts,
            offline: self.cargo.offline,
        };
        for file in aar::write(&input, &self.staging.release())? {
            let kind =
                if file.extension().is_some_and(|it| it == "aar") { Kind::Aar } else { Kind::Pom };
            self.entries.push(self.entry(
                distribution,
                "android",
                sample,
                kind,
                crate::support::paths::last_part(&file),
            )?);
        }
        Ok(())
    }

    fn entry(
        &self,
        distribution: &Distribution,
        target: &str,
        sample: &Artifact,
        kind: Kind,
        file: String,
    ) -> Result<Entry> {
        if let Some(other) = self.entries.iter().find(|it| it.file == file) {
            let (a, b) = (&other.name, &distribution.name);
            anyhow::bail!(
                "{a} and {b} would both be {file}: change a `dist.name` or `android.artifact`"
            );
        }
        let mut toolchain = sample.toolchain.clone();
        // A compiler that somebody built names their checkout.
        toolchain.c_compiler = toolchain.c_compiler.map(|it| public::text(&it, &[]));
        Ok(Entry {
            sha256: manifest::sha256_of(&self.staging.release().join(&file))?,
            file,
            kind,
            name: distribution.name.clone(),
            version: distribution.version.clone(),
            target: target.to_owned(),
            toolchain: serde_json::to_value(toolchain)?,
            commit: self.commit.clone(),
            minimum_os: sample.minimum_os.clone(),
            build_ids: BTreeMap::new(),
        })
    }
}
