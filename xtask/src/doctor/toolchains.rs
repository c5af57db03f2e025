//! Whether each target can be built for. The answer is `build`'s own.

use std::thread;

use clforge_targets::Target;
use serde::Serialize;

use crate::build::{self, Options};
use crate::finding::{Finding, Severity};

#[derive(Serialize)]
pub struct Toolchain {
    pub name: &'static str,
    pub ready: bool,
    pub missing: Vec<String>,
    /// What was found and from where, and what was passed over.
    pub facts: Vec<String>,
    #[serde(skip)]
    commands: Vec<String>,
}

impl Toolchain {
    pub fn of_each(targets: &[&'static Target], options: &Options) -> Vec<Self> {
        thread::scope(|scope| {
            let start = |target| scope.spawn(move || Self::of(target, options));
            let threads: Vec<_> = targets.iter().copied().map(start).collect();
            threads.into_iter().map(|thread| thread.join().expect("does not panic")).collect()
        })
    }

    fn of(target: &'static Target, options: &Options) -> Self {
        let readiness = build::readiness(target, options);
        // What has no command is generated on the spot, so nobody misses it.
        let needs = readiness.needs.into_iter().filter_map(|need| Some((need.what, need.command?)));
        let (missing, commands): (Vec<_>, Vec<_>) = needs.unzip();
        Self {
            name: &target.name,
            ready: readiness.ready,
            missing: readiness.problem.into_iter().chain(missing).collect(),
            facts: readiness.facts.iter().flat_map(|fact| fact.lines()).collect(),
            commands,
        }
    }

    /// For a target that the user asked about.
    pub fn finding(&self) -> Option<Finding> {
        let name = self.name;
        let fix = match &self.commands[..] {
            [] => format!("Put that right, and check again:\nclforge doctor --target {name}"),
            commands => format!(
                "`clforge build --target {name}` fetches what it can. By hand:\n{}",
                commands.join("\n")
            ),
        };
        let summary = format!("the toolchain for {name} is not ready");
        let finding = Finding::new("target-not-ready", Severity::Error, summary);
        (!self.ready).then(|| finding.facts(&self.missing).fix(fix))
    }
}
