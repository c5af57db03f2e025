//! From a target to a plan whose tools exist.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clforge_targets::{OpenCl, Plan, Target, Toolchain};
use serde::Serialize;

use super::Options;
use crate::discover::Fact;

/// Programs that apply a plan by themselves. They need no flags and no environment.
#[derive(Clone, Debug, Serialize)]
pub struct Tools {
    /// Compiles C, and links.
    pub cc: PathBuf,
    pub cxx: PathBuf,
    pub ar: PathBuf,
    pub ranlib: PathBuf,
}

#[derive(Clone, Debug, Serialize)]
pub struct Prepared {
    pub plan: Plan,
    pub tools: Tools,
    /// What makes plain `cargo build --target TRIPLE`, and its build scripts, follow the plan.
    pub environment: Vec<(String, String)>,
    pub facts: Vec<Fact<String>>,
}

/// Something that a build would provision first.
#[derive(Clone, Debug, Serialize)]
pub struct Need {
    pub what: String,
    /// The command that installs it by hand. None for what clforge generates without a network.
    pub command: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Readiness {
    /// Whether a build would work without downloading anything.
    pub ready: bool,
    pub plan: Option<Plan>,
    pub needs: Vec<Need>,
    /// Why there can be no plan, such as a variable that names no NDK.
    pub problem: Option<String>,
    pub facts: Vec<Fact<String>>,
}

/// Provisions what `target` lacks.
pub fn plan(target: &Target, options: &Options) -> Result<Prepared> {
    ensure!(target.is_host(), "no toolchain is known for {target}");
    let [cc, cxx, ar] = ["cc", "c++", "ar"].map(|name| vec![name.to_owned()]);
    let toolchain = Toolchain::Host { cc, cxx, ar };
    let plan = Plan::new(target, options.floors()?, &toolchain, OpenCl::default());
    let [cc, cxx, ar, ranlib] = ["cc", "c++", "ar", "ranlib"].map(PathBuf::from);
    let tools = Tools { cc, cxx, ar, ranlib };
    Ok(Prepared { plan, tools, environment: Vec::new(), facts: Vec::new() })
}

/// What [`plan`] would find and do. Changes nothing.
pub fn readiness(target: &Target, options: &Options) -> Readiness {
    let plan = plan(target, options).map(|prepared| prepared.plan);
    let problem = plan.as_ref().err().map(|error| format!("{error:#}"));
    Readiness { ready: plan.is_ok(), plan: plan.ok(), needs: vec![], problem, facts: vec![] }
}
