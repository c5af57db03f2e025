//! Which crates are compiled into a distribution.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use cargo_metadata::{Metadata, Package};
use clforge_targets::Target;
use serde_json::Value;

use crate::builder::{Component, Job};
use crate::project::settings::About;
use crate::project::{CargoArgs, cargo, licences};
use crate::support::process;

/// Long enough for cargo to download every crate.
const DEADLINE: Duration = Duration::from_secs(1800);

/// A crate's name and version.
type Id = (String, String);

/// Each crate, with those that it uses directly.
type Graph = BTreeMap<Id, BTreeSet<Id>>;

/// The crates of the build for `target`, and the standard library of `rustc` beneath them.
pub fn components(job: &Job, target: &Target, rustc: &str) -> Result<Vec<Component>> {
    let mut command = query(job, "metadata");
    command.args(["--format-version=1", "--filter-platform", &target.triple]);
    let metadata: Metadata = serde_json::from_str(&process::read(&mut command, DEADLINE)?)?;
    // Unlike the graph in cargo's metadata, this one has only the features of this very build.
    let mut command = query(job, "tree");
    command.args(["--edges=normal,no-proc-macro", "--prefix=depth", "--format= {p}"]);
    command.args(["--color=never", "--target", &target.triple]);
    let packages = CargoArgs(&job.request.arguments).packages();
    command.args(packages.iter().map(|it| format!("--package={it}")));
    let graph = parse_tree(&process::read(&mut command, DEADLINE)?)?;
    let lock = metadata.workspace_root.join("Cargo.lock");
    let text = std::fs::read_to_string(&lock).with_context(|| format!("cannot read {lock}"))?;
    let lock: Value = toml::from_str(&text)?;

    let rustc = rustc.split(' ').nth(1).unwrap_or_default();
    let std = Component {
        id: format!("rust-std@{rustc}"),
        about: About {
            name: Some("rust-std".into()),
            version: Some(rustc.into()),
            license: Some("MIT OR Apache-2.0".into()),
            repository: Some("https://www.rust-lang.org/policies/licenses".into()),
            ..About::default()
        },
        ..Component::default()
    };
    let component = |(id @ (name, version), uses): (&Id, &BTreeSet<Id>)| {
        let mut packages = metadata.packages.iter();
        let package = packages.find(|it| *it.name == *name && it.version.to_string() == *version);
        let package =
            package.with_context(|| format!("cargo does not describe {name} {version}"))?;
        let mut locked = lock["package"].as_array().into_iter().flatten();
        let locked = locked.find(|it| it["name"] == **name && it["version"] == **version);
        // Cargo makes a member of each crate below the workspace, vendored ones too.
        let licences = licence_files(package)?;
        let is_own = metadata.workspace_members.contains(&package.id)
            && (licences.is_empty() || job.project.packages.iter().any(|it| it.name == *name));
        Ok(Component {
            id: purl(id),
            about: cargo::about(package),
            licences,
            sha256: locked.and_then(|it| Some(it["checksum"].as_str()?.to_owned())),
            uses: uses.iter().map(purl).chain(is_own.then(|| std.id.clone())).collect(),
            is_program: is_own && package.targets.iter().any(|target| target.is_bin()),
            is_own,
        })
    };
    graph.iter().map(component).chain([Ok(std.clone())]).collect()
}

pub fn licence_files(package: &Package) -> Result<Vec<PathBuf>> {
    let folder = package.manifest_path.parent().context("a manifest lies in a folder")?;
    let mut files = licences::within(folder.as_std_path(), package.source.is_some())?;
    let named = package.license_file().map(PathBuf::from);
    files.extend(named.filter(|file| !files.contains(file)));
    Ok(files)
}

fn purl((name, version): &Id) -> String {
    Component::purl("cargo", name, Some(version))
}

fn query(job: &Job, verb: &str) -> Command {
    let args = CargoArgs(&job.request.arguments);
    let mut command = Command::new("cargo");
    command.arg(verb).arg("--manifest-path").arg(&job.project.manifest);
    let switches = ["--all-features", "--no-default-features", "--locked", "--frozen"];
    command.args(switches.into_iter().filter(|switch| args.has(switch)));
    command.args(job.options.offline.then_some("--offline"));
    for flag in ["--features", "-F", "--config"] {
        command.args(args.values(flag).into_iter().flat_map(|value| [flag, value]));
    }
    command
}

fn parse_tree(text: &str) -> Result<Graph> {
    let (mut graph, mut path) = (Graph::new(), Vec::<Id>::new());
    for line in text.lines().filter(|line| !line.is_empty()) {
        let parse = || {
            let mut words = line.split(' ');
            let depth: usize = words.next()?.parse().ok()?;
            Some((depth, (words.next()?.to_owned(), words.next()?.strip_prefix('v')?.to_owned())))
        };
        let (depth, id) = parse().with_context(|| format!("cannot read cargo tree's `{line}`"))?;
        path.truncate(depth);
        if let Some(parent) = path.last() {
            graph.entry(parent.clone()).or_default().insert(id.clone());
        }
        graph.entry(id.clone()).or_default();
        path.push(id);
    }
    Ok(graph)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crate_belongs_to_the_nearest_line_above_it_that_is_less_deep() {
        let text = "0 app v1.0.0 (/a b/app)\n1 x v0.1.0\n2 y v2.0.0\n1 y v2.0.0 (*)\n\n0 z v3.0.0";
        let uses: Vec<_> = parse_tree(text)
            .unwrap()
            .into_iter()
            .map(|((name, _), uses)| (name, uses.into_iter().map(|it| it.0).collect::<String>()))
            .map(|(name, uses)| format!("{name}:{uses}"))
            .collect();
        assert_eq!(uses, ["app:xy", "x:y", "y:", "z:"]);
    }
}
