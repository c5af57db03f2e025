//! The `build` table.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use clforge_targets::Target;
use serde::{Deserialize, Serialize};

use super::Words;
use crate::project::files::for_target;
use crate::project::placeholders::{self, BEFORE_A_RUN};

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Build {
    /// Left out, the files in `source` decide.
    pub system: Option<BuildSystem>,
    /// The folder of the sources, if it is not that of the settings.
    pub source: Option<String>,
    /// For the configure step, or for `command`.
    pub args: Vec<String>,
    /// Further ones, by the name of a target or a group.
    pub target: BTreeMap<String, ForTarget>,
    /// Runs with the target's toolchain in its environment.
    pub command: Option<Words>,
    /// Patterns for the programs and libraries that `command` makes.
    pub outputs: Vec<String>,
    /// What `test` runs after `command`.
    pub tests: Vec<Words>,
    /// Run `command` in the sources, and not in a copy of them.
    pub in_source: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BuildSystem {
    Cmake,
    Meson,
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ForTarget {
    pub args: Vec<String>,
}

impl Build {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }

    /// Those for all targets, then a group's, then the target's own, so that the closest wins.
    pub fn arguments(&self, target: &Target) -> Vec<String> {
        let members = |name: &String| Target::select(&[name]).unwrap_or_default();
        let mut tables: Vec<_> =
            self.target.iter().filter(|(name, _)| members(name).contains(&target)).collect();
        tables.sort_by_key(|(name, _)| std::cmp::Reverse(members(name).len()));
        let words = self.args.iter().chain(tables.into_iter().flat_map(|(_, table)| &table.args));
        words.map(|word| for_target(word, target)).collect()
    }

    pub(super) fn check(&self) -> Result<()> {
        Target::select(&Vec::from_iter(self.target.keys())).context("in `build.target`")?;
        let commands = self.command.iter().chain(&self.tests);
        let words = commands.flat_map(|it| it.arguments.iter().chain([&it.program]));
        let arguments = self.args.iter().chain(self.target.values().flat_map(|it| &it.args));
        let mut words = words.chain(arguments).chain(&self.outputs);
        words.try_for_each(|word| placeholders::check(word, BEFORE_A_RUN)).context("in `build`")?;
        if self.command.is_none() {
            ensure!(
                self.outputs.is_empty() && self.tests.is_empty() && !self.in_source,
                "`outputs`, `tests` and `in-source` of `build` need a `build.command`"
            );
            return Ok(());
        }
        ensure!(self.system.is_none(), "`build` has a `command` and a `system`: keep one");
        ensure!(
            self.in_source || !self.outputs.is_empty(),
            "`build.command` runs in a copy of the sources: name what it makes, as in \
             `outputs = [\"my-program\", \"libmine.so\"]`"
        );
        Ok(())
    }
}
