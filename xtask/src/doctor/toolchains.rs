//! Whether each target can be built for. The answer is `build`'s own.

use clforge_targets::{Family, Route, Target};
use serde::Serialize;

use crate::support::finding::Finding;
use crate::support::process;
use crate::toolchain::discover::Fact;
use crate::toolchain::provision::Need;
use crate::toolchain::{self, Options, Readiness};

#[derive(Clone, Serialize)]
pub struct Toolchain {
    pub name: &'static str,
    pub triple: &'static str,
    summary: &'static str,
    family: Family,
    abi: Option<&'static str>,
    pub ready: bool,
    pub route: Option<Route>,
    pub minimum_os: Option<String>,
    needs: Vec<Need>,
    pub problem: Option<String>,
    pub facts: Vec<Fact<String>>,
}

impl Toolchain {
    /// Options that could not be read are each target's problem.
    pub fn of_each(targets: &[&'static Target], options: &anyhow::Result<Options>) -> Vec<Self> {
        process::all_at_once(targets, |target| {
            let Readiness { ready, plan, needs, problem, facts, .. } = match options {
                Ok(options) => toolchain::readiness(target, options),
                Err(why) => Readiness { problem: Some(format!("{why:#}")), ..Default::default() },
            };
            let Target { name, triple, summary, family, abi, .. } = target;
            let (family, abi, route) = (*family, abi.as_deref(), plan.as_ref().map(|it| it.route));
            let minimum_os = plan.and_then(|plan| plan.minimum_os());
            Self {
                name,
                triple,
                summary,
                family,
                abi,
                ready,
                route,
                minimum_os,
                needs,
                problem,
                facts,
            }
        })
    }

    /// What a build would fetch. The other needs are generated on the spot, so nobody misses them.
    pub fn downloads(&self) -> impl Iterator<Item = &str> {
        self.needs.iter().filter(|need| need.command.is_some()).map(|need| &*need.what)
    }

    /// What stands in the way of a build.
    pub fn missing(&self) -> Vec<String> {
        let downloads = self.downloads().map(|what| format!("it needs {what}"));
        self.problem.iter().cloned().chain(downloads).collect()
    }

    /// For a target that the user asked about.
    pub fn finding(&self) -> Option<Finding> {
        let name = self.name;
        let commands: Vec<_> = self.needs.iter().filter_map(|it| it.command.as_deref()).collect();
        let fix = match &commands[..] {
            [] => format!("Put that right, and check again:\nclforge doctor --target {name}"),
            commands => format!(
                "`clforge build --target {name}` fetches what it can. By hand:\n{}",
                commands.join("\n")
            ),
        };
        let summary = format!("the toolchain for {name} is not ready");
        let finding = Finding::error("target-not-ready", summary);
        (!self.ready).then(|| finding.facts(self.missing()).fix(fix))
    }
}
