//! What is released under one name: one package, or several.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cargo_metadata::Metadata;
use clforge_targets::Target;

use super::notices;
use super::sources::{Files, Sources};
use crate::builder::cargo::share;
use crate::project::{CargoArgs, Package, Project, Workspace};
use crate::release::unused;
use crate::support::paths::last_part;

pub struct Distribution {
    pub name: String,
    pub version: String,
    /// The project, with this distribution's packages selected.
    pub project: Project,
    /// The user's arguments to cargo, with this distribution's packages in place of their choice.
    pub cargo_args: Vec<String>,
    /// Its licence files, by name.
    pub licences: BTreeMap<String, PathBuf>,
}

/// The files that a distribution's `dist` settings name, each with its path below what was named.
pub struct Extras {
    pub headers: Files,
    pub files: Files,
}

impl Distribution {
    /// The distributions of `project`. Unless the user chose packages, those marked `dist.only` count too.
    pub fn all(
        project: &Project,
        workspace: &Workspace,
        metadata: &Metadata,
        cargo_args: &[String],
        sources: &Sources,
    ) -> Result<Vec<Self>> {
        let manifest = Some(&*workspace.manifest);
        let mut packages = project.packages.clone();
        ensure!(
            !packages.is_empty(),
            "the arguments for cargo select no package of this workspace"
        );
        if !workspace.selection.is_empty() {
            let everything = Project::load(manifest, &["--workspace".to_owned()])?;
            packages.extend(everything.packages.into_iter().filter(|it| it.settings.dist.only));
        }
        let mut groups: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        let mut described: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for package in &packages {
            let name = package.settings.dist.name.as_ref().unwrap_or(&package.name);
            let plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
            ensure!(
                name.starts_with(char::is_alphanumeric) && name.chars().all(plain),
                "`dist.name` of {} is {name:?}: use letters, digits, `-`, `_` and `.`",
                package.name
            );
            groups.entry(name).or_default().push(member(metadata, package));
            described.entry(name).or_default().push(describe(metadata, package));
        }
        described.values().try_for_each(|members| unused::settings(members))?;
        let args = CargoArgs(cargo_args);
        groups.retain(|_, members| members.iter().any(|it| share::is_deliverable(it, args)));
        let all: Vec<_> = groups.values().flatten().copied().collect();
        let distribution = |(name, members): (&str, Vec<&cargo_metadata::Package>)| {
            let version = &members[0].version;
            ensure!(
                members.iter().all(|it| it.version == *version),
                "the packages that are released as `{name}` have different versions"
            );
            let cargo_args = share::arguments(args, &members, &all);
            let mut licences = BTreeMap::new();
            for member in members {
                let mut files = notices::licence_files(member)?;
                if files.is_empty() {
                    files = notices::licence_files_in(&workspace.root, false)?;
                }
                for file in files {
                    let (folder, name) = (file.parent().unwrap_or(&file), last_part(&file));
                    licences.insert(name.clone(), sources.named(folder, name)?);
                }
            }
            let project = Project::load(manifest, &cargo_args)?;
            let (name, version) = (name.to_owned(), version.to_string());
            Ok(Self { name, version, project, cargo_args, licences })
        };
        groups.into_iter().map(distribution).collect()
    }

    /// Those of `wanted` for which it is released. With none wanted, its default targets.
    pub fn targets(&self, wanted: &[&'static Target]) -> Result<Vec<&'static Target>> {
        let mut targets =
            if wanted.is_empty() { self.project.targets("host")? } else { wanted.to_vec() };
        if let Some(names) = self.project.default("dist.targets", |it| it.dist.targets.clone())? {
            let allowed = Target::select(&names)?;
            targets.retain(|target| allowed.contains(target));
        }
        Ok(targets)
    }

    /// Whether `tag` is its version, after an optional `NAME-` or `NAME/` and an optional `v`.
    pub fn has_tag(&self, tag: &str) -> bool {
        let named = tag.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix(['-', '/']));
        let version = named.unwrap_or(tag);
        version.strip_prefix('v').unwrap_or(version) == self.version
    }

    /// Whether this is clforge itself, whose helpers ship with it.
    pub fn is_toolkit(&self) -> bool {
        self.project.packages.iter().any(|package| package.name == env!("CARGO_PKG_NAME"))
    }

    /// Whether building it may write files, as a build script does that runs cbindgen.
    pub fn has_build_script(&self, metadata: &Metadata) -> bool {
        let mut targets = self.project.packages.iter().flat_map(|it| &member(metadata, it).targets);
        targets.any(|target| target.is_custom_build())
    }

    pub fn extras(&self, sources: &Sources) -> Result<Extras> {
        Ok(Extras {
            headers: self.files(sources, |dist| &dist.headers)?,
            files: self.files(sources, |dist| &dist.files)?,
        })
    }

    fn files(
        &self,
        sources: &Sources,
        list: fn(&crate::project::settings::Dist) -> &[String],
    ) -> Result<Files> {
        let mut files = Files::new();
        for package in &self.project.packages {
            for written in list(&package.settings.dist) {
                let find = || {
                    let name = last_part(&package.folder.join(written));
                    ensure!(!name.is_empty(), "it must end in the name of a file or a folder");
                    let found = sources.tree(&package.folder, written, &name)?;
                    ensure!(!found.is_empty(), "it holds no file, or only hidden ones: name those");
                    Ok(found)
                };
                files.extend(find().with_context(|| {
                    format!("cannot release `{written}`, which `dist` of {} names", package.name)
                })?);
            }
        }
        Ok(files)
    }
}

pub fn describe<'a>(metadata: &Metadata, package: &'a Package) -> unused::Member<'a> {
    let about = member(metadata, package);
    unused::Member {
        package,
        has_shared_library: about.targets.iter().any(|target| target.is_cdylib()),
        has_artifact: share::is_deliverable(about, CargoArgs(&["--all-targets".to_owned()])),
    }
}

/// What cargo knows about one of the workspace's packages.
pub fn member<'a>(metadata: &'a Metadata, package: &Package) -> &'a cargo_metadata::Package {
    let mut members = metadata.workspace_packages().into_iter();
    members.find(|it| *it.name == package.name).expect("the project came from this workspace")
}

/// A tag that names a distribution releases that one. A bare version must be that of them all.
pub fn keep_tagged(distributions: &mut Vec<Distribution>, tag: &str) -> Result<()> {
    let is_named = |it: &Distribution| tag.starts_with(&it.name) && tag.contains(['-', '/']);
    if distributions.iter().any(|it| is_named(it) && it.has_tag(tag)) {
        distributions.retain(|it| it.has_tag(tag));
    }
    let advice =
        if distributions.len() > 1 { "; `NAME-vVERSION` releases one distribution" } else { "" };
    for distribution @ Distribution { name, version, .. } in distributions.iter() {
        ensure!(
            distribution.has_tag(tag),
            "the tag is {tag:?}, but {name} has version {version}{advice}"
        );
    }
    Ok(())
}
