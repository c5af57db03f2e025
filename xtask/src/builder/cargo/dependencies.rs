//! Which crates are compiled into a distribution.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use cargo_metadata::{Metadata, Package};
use clforge_targets::Target;

use crate::project::CargoArgs;
use crate::support::process;

/// Long enough for cargo to download every crate.
const DEADLINE: Duration = Duration::from_secs(1800);

/// A crate's name and version.
pub type Id = (String, String);

/// Each crate, with those that it uses directly.
pub type Graph = BTreeMap<Id, BTreeSet<Id>>;

pub struct Cargo<'a> {
    pub manifest: &'a Path,
    pub offline: bool,
}

impl Cargo<'_> {
    /// Describes every crate that the workspace may use on `targets`.
    pub fn metadata(&self, targets: &[&Target], args: &[String]) -> Result<Metadata> {
        let mut command = self.command("metadata", args);
        command.arg("--format-version=1");
        command.args(targets.iter().map(|it| format!("--filter-platform={}", it.triple)));
        Ok(serde_json::from_str(&process::read(&mut command, DEADLINE)?)?)
    }

    /// Unlike the graph in cargo's metadata, this one has only the features of this very build.
    pub fn graph(&self, targets: &[&Target], args: &[String]) -> Result<Graph> {
        let mut command = self.command("tree", args);
        command.args(["--edges=normal,no-proc-macro", "--prefix=depth", "--format= {p}"]);
        command.args(targets.iter().map(|it| format!("--target={}", it.triple)));
        command.args(CargoArgs(args).packages().iter().map(|it| format!("--package={it}")));
        parse_tree(&process::read(command.arg("--color=never"), DEADLINE)?)
    }

    fn command(&self, verb: &str, args: &[String]) -> Command {
        let args = CargoArgs(args);
        let mut command = Command::new("cargo");
        command.arg(verb).arg("--manifest-path").arg(self.manifest);
        let switches = ["--all-features", "--no-default-features", "--locked", "--frozen"];
        command.args(switches.into_iter().filter(|switch| args.has(switch)));
        command.args((self.offline || args.has("--offline")).then_some("--offline"));
        for flag in ["--features", "-F", "--config"] {
            command.args(args.values(flag).into_iter().flat_map(|value| [flag, value]));
        }
        command
    }
}

pub fn id(package: &Package) -> Id {
    (package.name.to_string(), package.version.to_string())
}

/// The crates of `graph`, in its order.
pub fn packages<'a>(graph: &Graph, metadata: &'a Metadata) -> Result<Vec<&'a Package>> {
    let find = |wanted: &Id| {
        let found = metadata.packages.iter().find(|package| id(package) == *wanted);
        found.with_context(|| format!("cargo does not describe {} {}", wanted.0, wanted.1))
    };
    graph.keys().map(find).collect()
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
