//! Dividing a workspace into distributions. Each is built by itself, so cargo must get only the
//! arguments that concern it.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use cargo_metadata::{Package, Target};

use super::dependencies::licence_files;
use crate::builder::{Distribution, Job};
use crate::project::cargo::Workspace;
use crate::project::{CargoArgs, Project, licences};

pub fn distributions(job: &Job, workspace: &Workspace) -> Result<Vec<Distribution>> {
    let (project, args) = (&job.project, CargoArgs(&job.request.arguments));
    ensure!(
        !project.packages.is_empty(),
        "the arguments for cargo select no package of this workspace"
    );
    let packages = || project.packages.iter().chain(&workspace.only_released);
    let mut groups: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    for package in packages() {
        let member = workspace.members.iter().filter(|it| *it.name == package.name);
        groups.entry(package.released_as()?).or_default().extend(member);
    }
    let everything = ["--all-targets".to_owned()];
    for package in packages().filter(|it| !it.settings.dist.is_default()) {
        let mut group = groups[package.released_as()?].iter();
        ensure!(
            group.any(|it| is_deliverable(it, CargoArgs(&everything))),
            "{} has `dist` settings, but no program, cdylib or staticlib to release: give it the \
             `dist.name` of a package that has one, or remove them",
            package.name
        );
    }
    packages().try_for_each(|package| package.check_for_release())?;
    groups.retain(|_, members| members.iter().any(|it| is_deliverable(it, args)));
    let all: Vec<_> = groups.values().flatten().copied().collect();
    let distribution = |(name, members): (&str, Vec<&Package>)| {
        let version = &members[0].version;
        ensure!(
            members.iter().all(|it| it.version == *version),
            "the packages that are released as `{name}` have different versions"
        );
        let mut licences = Vec::new();
        for member in &members {
            let own = licence_files(member)?;
            licences.extend(if own.is_empty() {
                licences::within(&project.root, false)?
            } else {
                own
            });
        }
        let arguments = arguments(args, &members, &all);
        Ok(Distribution {
            name: name.to_owned(),
            version: version.to_string(),
            project: Project::load(Some(&project.manifest), &arguments)?,
            writes_sources: members.iter().flat_map(|it| &it.targets).any(Target::is_custom_build)
                || packages().any(|it| it.settings.build.in_source),
            arguments,
            licences,
        })
    };
    groups.into_iter().map(distribution).collect()
}

/// Whether cargo, given `args`, makes a program, a cdylib or a staticlib of `package`.
fn is_deliverable(package: &Package, args: CargoArgs) -> bool {
    let is_chosen = ["--lib", "--bins", "--examples"].iter().any(|switch| args.has(switch))
        || ["--bin", "--example"].iter().any(|flag| args.value(flag).is_some());
    let named = |flag, target| args.values(flag).iter().any(|name| is_named(target, name));
    package.targets.iter().any(|target| {
        let is_library = target.is_cdylib() || target.is_staticlib();
        let is_usual = target.is_bin() || is_library;
        (is_usual && !is_chosen)
            || ((is_usual || target.is_example()) && args.has("--all-targets"))
            || (is_library && args.has("--lib"))
            || (target.is_bin() && (args.has("--bins") || named("--bin", target)))
            || (target.is_example() && (args.has("--examples") || named("--example", target)))
    })
}

/// `args` for the packages `own`, less the features and targets that only others of `all` have.
/// What nobody has stays, for cargo to refuse.
fn arguments(args: CargoArgs, own: &[&Package], all: &[&Package]) -> Vec<String> {
    let mut kept = args.without_selection();
    for flag in ["--features", "-F", "--bin", "--example"] {
        let has = |packages: &[&Package], value| packages.iter().any(|it| owns(it, flag, value));
        let values = args.values(flag).into_iter().flat_map(|list| list.split([',', ' ']));
        let values = values.filter(|it| !it.is_empty() && (has(own, it) || !has(all, it)));
        kept = CargoArgs(&kept).without(flag);
        kept.retain(|word| !word.starts_with(flag) || flag.starts_with("--"));
        kept.extend(values.flat_map(|value| [flag.to_owned(), value.to_owned()]));
    }
    kept.extend(own.iter().map(|it| format!("--package={}@{}", it.name, it.version)));
    kept
}

fn owns(package: &Package, flag: &str, value: &str) -> bool {
    let mut targets = package.targets.iter().filter(|target| is_named(target, value));
    match (flag, value.split_once('/')) {
        ("--bin", _) => targets.any(Target::is_bin),
        ("--example", _) => targets.any(Target::is_example),
        (_, None) => package.features.contains_key(value),
        (_, Some((name, _))) => {
            let mut used = package.dependencies.iter();
            *package.name == name || used.any(|it| it.rename.as_ref().unwrap_or(&it.name) == name)
        }
    }
}

fn is_named(target: &Target, pattern: &str) -> bool {
    glob::Pattern::new(pattern).is_ok_and(|it| it.matches(&target.name))
}
