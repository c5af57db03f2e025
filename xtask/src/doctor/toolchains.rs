//! Whether each target can be built for. The answer is `build`'s own.

use std::thread;

use clforge_targets::Target;
use serde::Serialize;

use crate::support::finding::{Finding, Severity};
use crate::toolchain;
use crate::toolchain::discover::Fact;
use crate::toolchain::provision::Need;
use crate::toolchain::{Options, Readiness};

#[derive(Clone, Serialize)]
pub struct Toolchain {
    pub name: &'static str,
    pub ready: bool,
    needs: Vec<Need>,
    problem: Option<String>,
    pub facts: Vec<Fact<String>>,
}

impl Toolchain {
    pub fn of_each(targets: &[&'static Target], options: &Options) -> Vec<Self> {
        let options = &match options.or_defaults_here() {
            Ok(options) => options,
            Err(error) => {
                let (problem, (needs, facts)) = (Some(format!("{error:#}")), Default::default());
                let unknown = Self { name: "", ready: false, needs, problem, facts };
                return targets
                    .iter()
                    .map(|it| Self { name: &it.name, ..unknown.clone() })
                    .collect();
            }
        };
        thread::scope(|scope| {
            let start = |target| scope.spawn(move || Self::of(target, options));
            let threads: Vec<_> = targets.iter().copied().map(start).collect();
            threads.into_iter().map(|thread| thread.join().expect("does not panic")).collect()
        })
    }

    fn of(target: &'static Target, options: &Options) -> Self {
        let Readiness { ready, needs, problem, facts, .. } = toolchain::readiness(target, options);
        Self { name: &target.name, ready, needs, problem, facts }
    }

    /// What stands in the way of a build.
    pub fn missing(&self) -> Vec<String> {
        // What has no command is generated on the spot, so nobody misses it.
        let downloads = self.needs.iter().filter(|need| need.command.is_some());
        let downloads = downloads.map(|need| format!("it needs {}", need.what));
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
        let finding = Finding::new("target-not-ready", Severity::Error, summary);
        (!self.ready).then(|| finding.facts(self.missing()).fix(fix))
    }
}
