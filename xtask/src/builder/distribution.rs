//! What is released under one name, and what it is made of.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use clforge_targets::{Family, Target};

use super::Job;
use super::finish::HOW_TO_SHARE;
use crate::project::settings::About;
use crate::project::{Package, Project, licences, repository};
use crate::support::paths::plain_name;
use crate::support::{process, progress};

/// One package, or several.
pub struct Distribution {
    pub name: String,
    pub version: String,
    /// The project, with this distribution's packages selected.
    pub project: Project,
    /// The user's arguments to the build system, with these packages in place of their choice.
    pub arguments: Vec<String>,
    pub licences: Vec<PathBuf>,
    /// Whether building it may write files, as a build script does that runs cbindgen.
    pub writes_sources: bool,
}

/// Software that is compiled into a distribution.
#[derive(Clone, Debug, Default)]
pub struct Component {
    /// Its package URL, if it has one.
    pub id: String,
    pub about: About,
    pub licences: Vec<PathBuf>,
    pub sha256: Option<String>,
    /// The ids of those that it uses directly.
    pub uses: BTreeSet<String>,
    pub is_own: bool,
    pub is_program: bool,
}

impl Component {
    pub fn purl(kind: &str, name: &str, version: Option<&str>) -> String {
        let version = version.map(|it| format!("@{}", it.replace('+', "%2B")));
        format!("pkg:{kind}/{name}{}", version.unwrap_or_default())
    }
}

impl Distribution {
    /// That of a project which is one package. `describe` asks its build system, for some target.
    pub(super) fn single(
        job: &Job,
        describe: impl FnOnce(&Target) -> Result<About>,
    ) -> Result<Vec<Self>> {
        let (root, mut project) = (&job.project.root, job.project.clone());
        project.packages[0].check_for_release()?;
        let targets = released_for(&project, &job.request.targets)?;
        let said = targets.first().copied().map(describe).transpose()?.unwrap_or_default();
        let package = &mut project.packages[0];
        let about = &mut package.settings.project;
        *about = about.clone().or(said);
        let name = about.name.as_ref().unwrap_or(&package.name);
        package.name = if is_plain(name) { name.clone() } else { plain_name(name) };
        let version = about.version.clone().or_else(|| {
            let mut git = Command::new("git");
            git.current_dir(repository(root)?).args(["describe", "--tags"]);
            let tag = process::read(&mut git, Duration::from_secs(60)).ok()?;
            Some(tag[tag.find(|it: char| it.is_ascii_digit())?..].to_owned())
                .filter(|it| is_plain(it))
        });
        let version = version.unwrap_or_else(|| {
            progress::note("the project states no version: `project.version` in clforge.toml does");
            "0.0.0".to_owned()
        });
        ensure!(
            is_plain(&version),
            "the version {version:?} cannot be part of a file's name: set `project.version`"
        );
        (about.name, about.version) = (Some(package.name.clone()), Some(version.clone()));
        Ok(vec![Self {
            name: package.released_as()?.to_owned(),
            version,
            arguments: job.request.arguments.clone(),
            licences: licences::around(root)?,
            writes_sources: package.settings.build.in_source,
            project,
        }])
    }

    /// Those of `wanted` for which it is released. With none wanted, its default targets.
    pub fn targets(&self, wanted: &[&'static Target]) -> Result<Vec<&'static Target>> {
        released_for(&self.project, wanted)
    }

    /// Whether `tag` is its version, after an optional `NAME-` or `NAME/` and an optional `v`.
    fn has_tag(&self, tag: &str) -> bool {
        let named = tag.strip_prefix(&self.name).and_then(|rest| rest.strip_prefix(['-', '/']));
        let version = named.unwrap_or(tag);
        version.strip_prefix('v').unwrap_or(version) == self.version
    }

    /// Whether this is clforge itself, whose helpers ship with it.
    pub fn is_toolkit(&self) -> bool {
        self.project.packages.iter().any(|package| package.name == env!("CARGO_PKG_NAME"))
    }
}

fn released_for(project: &Project, wanted: &[&'static Target]) -> Result<Vec<&'static Target>> {
    let mut targets = if wanted.is_empty() { project.targets("host")? } else { wanted.to_vec() };
    if let Some(names) = project.default("dist.targets", |it| it.dist.targets.clone())? {
        let allowed = Target::select(&names)?;
        targets.retain(|target| allowed.contains(target));
    }
    Ok(targets)
}

fn is_plain(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.chars().all(|letter| letter.is_alphanumeric() || "-_.+".contains(letter))
}

impl Package {
    pub(super) fn released_as(&self) -> Result<&str> {
        let name = self.settings.dist.name.as_ref().unwrap_or(&self.name);
        ensure!(
            is_plain(name),
            "`dist.name` of {} is {name:?}: use letters, digits, `-`, `_` and `.`",
            self.name
        );
        Ok(name)
    }

    /// Refuses the settings of a release that could have no effect.
    pub(super) fn check_for_release(&self) -> Result<()> {
        let Self { name, settings, gives, .. } = self;
        let targets = settings.dist.targets.as_deref().map(Target::select).transpose()?;
        ensure!(
            targets.as_ref().is_none_or(|it| !it.is_empty()),
            "`dist.targets` of {name} is empty: name a target, or remove it to allow them all"
        );
        if settings.android.is_default() {
            return Ok(());
        }
        ensure!(
            gives.shared_library,
            "{name} has `android` settings, but no shared library to put in an AAR: {HOW_TO_SHARE}"
        );
        ensure!(
            targets.is_none_or(|all| all.iter().any(|it| it.family == Family::Android)),
            "{name} has `android` settings, but is not released for Android: add \"android\" to \
             its `dist.targets`, or remove them"
        );
        Ok(())
    }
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
