//! Making a release: build, pack, record, and then test what was packed.

mod earlier;
pub mod evidence;
mod folder;
mod merge;
mod public;
mod unused;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clforge_targets::{Family, Target};

pub use self::folder::Staging;
pub use self::merge::merge;
use crate::builder::{Artifact, Built, Component, Distribution, Job, finish};
use crate::machine::On;
use crate::package::contents::Contents;
use crate::package::extras::Extras;
use crate::package::manifest::{self, Entry, Kind, Manifest};
use crate::package::sbom::Sbom;
use crate::package::sources::Sources;
use crate::package::{aar, notices};
use crate::support::paths::last_part;
use crate::support::progress;
use crate::{audit, builder};

pub struct Request {
    pub job: Job,
    /// The targets of `job`, as the user wrote them.
    pub target_words: Vec<String>,
    /// A git tag that must name the version.
    pub tag: Option<String>,
    /// A command and its first arguments, or nothing.
    pub sign: Vec<String>,
    pub on: Vec<On>,
    pub model: Option<PathBuf>,
    pub demand: evidence::Demand,
}

/// Fills `staging` with a release that has passed its checks.
pub fn release(request: &Request, staging: &Staging) -> Result<Manifest> {
    let Job { request: asked, project, .. } = &request.job;
    let folder = request.job.folder()?;
    let _lock = lock(&folder)?;
    let sources =
        Sources::new(&project.root, project.target_dir().unwrap_or(&folder), staging.out());
    let mut distributions = request.job.distributions()?;
    distributions.iter().try_for_each(unused::android_settings)?;
    if let Some(tag) = &request.tag {
        builder::keep_tagged(&mut distributions, tag)?;
    }
    unused::targets(&request.target_words, &distributions)?;
    let targets = distributions.iter().map(|it| it.targets(&asked.targets));
    asked.options.must_apply(&targets.collect::<Result<Vec<_>>>()?.concat())?;
    // A mistyped name should not cost a build.
    for distribution in distributions.iter().filter(|it| !it.writes_sources) {
        Extras::of(distribution, &sources)?;
    }
    let mut release = Release {
        request,
        staging,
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
        "there is nothing to release: the build gives no program or library for these targets (a \
         crate needs a bin, a cdylib or a staticlib, and an example `-- --example NAME`)"
    );
    unused::signing(&request.sign, &release.entries)?;
    release.sbom.write(&staging.release())?;
    let manifest = Manifest::new(release.entries);
    manifest.write(&staging.release())?;
    evidence::gather(&staging.release(), &manifest, request)?;
    Ok(manifest)
}

/// Releases are built in a `folder` of their own, one at a time: a builder's lock ends with it, and
/// any other build would then replace the files that are still to be packed.
fn lock(folder: &Path) -> Result<File> {
    let lock = || {
        fs::create_dir_all(folder)?;
        let file = File::create(folder.join("lock"))?;
        let say = || progress::status("Blocking", "while another `dist` of this project runs");
        crate::support::lock::take(&file, say)?;
        std::io::Result::Ok(file)
    };
    lock().with_context(|| format!("cannot lock {}", folder.display()))
}

struct Release<'a> {
    request: &'a Request,
    staging: &'a Staging,
    sources: &'a Sources,
    commit: Option<String>,
    entries: Vec<Entry>,
    sbom: Sbom,
}

impl Release<'_> {
    fn add(&mut self, distribution: &Distribution) -> Result<()> {
        let asked = &self.request.job.request;
        let targets = distribution.targets(&asked.targets)?;
        if targets.is_empty() {
            progress::note(format_args!("`dist.targets` leaves {} out", distribution.name));
            return Ok(());
        }
        let request =
            builder::Request { arguments: distribution.arguments.clone(), ..asked.clone() };
        let job = Job::of(distribution.project.clone(), request)?;
        let build = |target| audit::built::build(&job, target, &mut Vec::new());
        let builds = targets.into_iter().map(build).collect::<Result<Vec<_>>>()?;
        let mut artifacts: Vec<_> = builds.iter().flat_map(|it| it.artifacts.clone()).collect();
        artifacts.extend(finish::universal(&artifacts, &job.folder()?)?);
        let mut by_target: BTreeMap<String, Vec<Artifact>> = BTreeMap::new();
        for artifact in artifacts.into_iter().filter(|it| it.kind != builder::Kind::Test) {
            by_target.entry(artifact.target.clone()).or_default().push(artifact);
        }
        if !by_target.is_empty() && distribution.licences.is_empty() {
            progress::warning(format_args!("{} has no licence file to ship", distribution.name));
        }
        let extras = &Extras::of(distribution, self.sources)?;
        let (mut android, mut android_sample) = (Vec::new(), None);
        for (name, artifacts) in &by_target {
            let (members, sample) = (Target::select(&[name])?, &artifacts[0]);
            let slices = builds_for(&builds, &members);
            let top = format!("{}-{}-{name}", distribution.name, distribution.version);
            progress::status("Packing", &top);
            let contents = Contents {
                distribution,
                extras,
                sources: self.sources,
                target: name,
                built: slices[0],
                options: &job.options,
                sign: &self.request.sign,
                scratch: self.staging.scratch().join(&top),
            };
            let packed = contents.pack(artifacts, &self.notices(distribution, &slices)?)?;
            let (folder, family) = (self.staging.release(), members[0].family);
            let mut files = vec![(Kind::Archive, packed.archive.write(&folder, &top, family)?)];
            if !packed.debug.is_empty() {
                let file = packed.debug.write(&folder, &format!("{top}-debug"), family)?;
                files.push((Kind::Debug, file));
            }
            for (kind, file) in files {
                let entry = self.entry(distribution, name, sample, kind, file)?;
                let raised = packed.api_level.map(|level| format!("API level {level}"));
                let (build_ids, minimum_os) =
                    (packed.build_ids.clone(), raised.or(entry.minimum_os));
                self.entries.push(Entry { build_ids, minimum_os, ..entry });
            }
            if members[0].family == Family::Android && !packed.shared_libraries.is_empty() {
                android.extend(packed.shared_libraries.into_iter().map(|file| (members[0], file)));
                android_sample = Some(sample);
            }
        }
        if let Some(sample) = android_sample {
            return self.add_aar(distribution, extras, &android, sample, &builds);
        }
        let is_set =
            distribution.project.packages.iter().any(|it| !it.settings.android.is_default());
        ensure!(
            !is_set || builds.iter().all(|it| it.plan.api_level.is_none()),
            "{} has `android` settings, but no shared library to put in an AAR: {}",
            distribution.name,
            finish::HOW_TO_SHARE
        );
        Ok(())
    }

    /// The notices for `builds`, whose components also enter the bill of materials.
    fn notices(&mut self, distribution: &Distribution, builds: &[&Built]) -> Result<String> {
        let all = || builds.iter().flat_map(|it| &it.components);
        all().for_each(|component| self.sbom.add(component));
        if !all().any(|it| it.is_own) {
            let about = distribution.project.packages[0].settings.project.clone();
            let mut artifacts = builds.iter().flat_map(|it| &it.artifacts);
            self.sbom.add(&Component {
                id: Component::purl("generic", &distribution.name, Some(&distribution.version)),
                uses: all().map(|it| it.id.clone()).collect(),
                is_program: artifacts.any(|it| it.kind == builder::Kind::Bin),
                about,
                ..Component::default()
            });
        }
        let distinct: BTreeMap<_, _> = all().map(|it| (&it.id, it)).collect();
        notices::notices(&distribution.name, distinct.into_values())
    }

    fn add_aar(
        &mut self,
        distribution: &Distribution,
        extras: &Extras,
        libraries: &[(&Target, PathBuf)],
        sample: &Artifact,
        builds: &[Built],
    ) -> Result<()> {
        let packages = distribution.project.packages.iter();
        let owner =
            packages.min_by_key(|it| (!it.gives.shared_library, it.settings.android.is_default()));
        let builds = builds_for(builds, &libraries.iter().map(|it| it.0).collect::<Vec<_>>());
        let mut texts =
            vec![(notices::FILE.to_owned(), self.notices(distribution, &builds)?.into())];
        for (name, file) in &extras.licences {
            texts.push((name.clone(), fs::read(file)?));
        }
        let installed = builds[0].files.iter().filter_map(|(name, file)| {
            Some((name.strip_prefix("include/")?.to_owned(), file.clone()))
        });
        let input = aar::Input {
            package: owner.context("it has no package")?,
            version: &distribution.version,
            sources: self.sources,
            api_level: builds[0].plan.api_level.unwrap_or_default(),
            libraries,
            headers: &installed.chain(extras.headers.clone()).collect::<Vec<_>>(),
            notices: &texts,
            offline: self.request.job.options.offline,
        };
        for file in aar::write(&input, &self.staging.release())? {
            let kind =
                if file.extension().is_some_and(|it| it == "aar") { Kind::Aar } else { Kind::Pom };
            self.entries.push(self.entry(
                distribution,
                "android",
                sample,
                kind,
                last_part(&file),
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

fn builds_for<'a>(builds: &'a [Built], targets: &[&Target]) -> Vec<&'a Built> {
    builds.iter().filter(|it| targets.contains(&&it.plan.target)).collect()
}
