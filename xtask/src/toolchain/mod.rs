//! From a target to a plan whose tools exist: discover, provision, plan.

mod choose;
pub mod discover;
pub mod environment;
pub mod export;
pub mod opencl;
mod options;
pub mod provision;
mod runtimes;
pub mod wrapper;

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, bail};
use clforge_targets::{Family, Plan, Route, Target, Toolchain, cxx};
pub use options::{Options, forgive_variable};
use serde::{Serialize, Serializer};
pub use wrapper::{Tools, run_as_cargo_tool};

use self::choose::{Chooser, ZIG_CACHE};
use self::discover::ndk::Ndk;
use self::discover::{Fact, Host, Rust, cargo_config, compilers};
use self::provision::libraries::{self, Libraries};
use self::provision::rust::{self, RustFor};
use self::provision::{Need, Supply, android_sysroot};
use self::runtimes::Runtimes;
use self::wrapper::is_wrapper;
use crate::support::{progress, variables};

#[derive(Clone, Debug, Serialize)]
pub struct Prepared {
    pub plan: Plan,
    pub tools: Tools,
    /// What makes plain `cargo build --target TRIPLE`, and its build scripts, follow the plan.
    pub environment: Vec<(String, String)>,
    pub facts: Vec<Fact<String>>,
    /// What the user should hear without asking.
    pub notes: Vec<String>,
    #[serde(skip)]
    rust: Option<RustFor>,
    #[serde(skip)]
    pub ndk: Option<Ndk>,
    #[serde(skip)]
    pub libraries: Vec<Libraries>,
    #[serde(skip)]
    offline: bool,
}

impl Prepared {
    pub fn rust(&self) -> Result<&RustFor> {
        self.rust.as_ref().context("Rust is not installed")
    }

    /// The shared C++ library, where the system has none and it ships with what needs it.
    pub fn shared_cxx_library(&self) -> Option<PathBuf> {
        let (target, own) = (&self.plan.target, self.plan.cxx_library.as_ref());
        let ndks = self.ndk.as_ref().map(|ndk| ndk.libraries(target));
        let folder = ndks.or(own.map(|it| it.folder.clone()))?;
        let is_shipped = matches!(target.family, Family::Android | Family::Linux);
        is_shipped.then(|| folder.join(cxx::shared_name(target.family)))
    }

    /// A call of LLVM's objcopy: Rust's, the machine's, or else one that is fetched.
    pub fn objcopy(&self) -> Result<Command> {
        let host = Host::current();
        let rust = self.rust.as_ref().map(|it| &it.rust).or(Rust::current().ok());
        let tools = rust.map(Rust::tools_folder).unwrap_or_default();
        let own = rust.map(|_| tools.join(host.executable("rust-objcopy")));
        let found = own.filter(|it| it.is_file());
        let mut command = match found.or_else(|| compilers::llvm_program(&host, "llvm-objcopy")) {
            Some(program) => Command::new(program),
            None => {
                let fetch =
                    |it: &mut Supply| it.conda("objcopy", "llvm-20", &["llvm-tools=20.1.8"]);
                let mut survey = Supply::survey()?;
                fetch(&mut survey)?;
                announce(&self.plan.target, self.offline, &survey)?;
                Command::new(fetch(&mut Supply::provide(self.offline)?)?.join("bin/llvm-objcopy"))
            }
        };
        Rust::let_tools_load(&mut command, &tools);
        Ok(command)
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Readiness {
    /// Whether a build would work without downloading anything.
    pub ready: bool,
    #[serde(serialize_with = "serialize_plan")]
    pub plan: Option<Plan>,
    pub needs: Vec<Need>,
    /// Why there can be no plan, such as a variable that names no NDK.
    pub problem: Option<String>,
    pub notes: Vec<String>,
    pub facts: Vec<Fact<String>>,
}

/// A plan with only its target's name, since the keys of a target's file are internal.
pub fn serialize_plan<S: Serializer>(plan: &impl Serialize, to: S) -> Result<S::Ok, S::Error> {
    let mut plan = serde_json::to_value(plan).map_err(serde::ser::Error::custom)?;
    if let Some(target) = plan.get_mut("target") {
        *target = target["name"].take();
    }
    plan.serialize(to)
}

struct Chosen {
    plan: Plan,
    rust: Option<RustFor>,
    ndk: Option<Ndk>,
    libraries: Vec<Libraries>,
    notes: Vec<String>,
    opencl: opencl::Sdk,
    runtimes: Option<Runtimes>,
}

/// Provisions what `target` lacks. A project in C gets its plan without Rust.
pub fn plan(target: &Target, options: &Options) -> Result<Prepared> {
    let (mut supply, mut facts) = (Supply::survey()?, Vec::new());
    let mut chosen = choose(target, options, &mut supply, &mut facts)?;
    if !supply.needs.is_empty() {
        announce(target, options.offline, &supply)?;
        (supply, facts) = (Supply::provide(options.offline)?, Vec::new());
        chosen = choose(target, options, &mut supply, &mut facts)?;
    }
    if chosen.plan.route == Route::Zig {
        supply.cache.workspace(ZIG_CACHE)?;
    }
    facts.iter().flat_map(Fact::lines).for_each(progress::detail);
    let Chosen { plan, rust, ndk, libraries, notes, opencl, runtimes } = chosen;
    opencl.provide(&plan)?;
    supply.cache.trim()?;
    let tools = Tools::install(&supply.cache, &plan, rust.as_ref(), runtimes.as_ref())?;
    if let Some(runtimes) = runtimes.filter(|_| options.without_rust) {
        runtimes.prepare(options.sources.as_deref(), options.offline);
    }
    let mut environment = environment::of(&plan, &tools, rust.as_ref(), ndk.as_ref())?;
    environment.extend(options.offline.then(|| (variables::OFFLINE.to_owned(), "true".to_owned())));
    Ok(Prepared {
        plan,
        tools,
        environment,
        facts,
        notes,
        rust,
        ndk,
        libraries,
        offline: options.offline,
    })
}

/// What [`plan`] would find and do. Changes nothing.
pub fn readiness(target: &Target, options: &Options) -> Readiness {
    let (mut needs, mut facts, mut notes) = (Vec::new(), Vec::new(), Vec::new());
    let plan = Supply::survey().and_then(|mut supply| {
        let chosen = choose(target, options, &mut supply, &mut facts);
        needs = supply.needs;
        let chosen = if options.without_rust { chosen } else { Rust::current().and(chosen) }?;
        notes = chosen.notes;
        Ok(chosen.plan)
    });
    let problem = plan.as_ref().err().map(|error| format!("{error:#}"));
    let ready = plan.is_ok() && needs.iter().all(|need| need.command.is_none());
    Readiness { ready, plan: plan.ok(), needs, problem, notes, facts }
}

fn choose(
    target: &Target,
    options: &Options,
    supply: &mut Supply,
    facts: &mut Vec<Fact<String>>,
) -> Result<Chosen> {
    let mut minimums = options.minimums()?;
    let rust = if options.without_rust { None } else { Rust::current().ok() };
    let rust = rust.map(|it| rust::for_target(supply, it, &target.triple));
    let rust = rust.transpose()?;
    facts.push(rust.as_ref().map_or(Fact::new("Rust"), |it| it.rust.fact()));
    let host = Host::current();
    let lender = rust.as_ref().map(|it| &it.rust).or(Rust::current().ok());
    let chooser = Chooser { supply, facts, host, rust: lender, target, options };
    let (toolchain, ndk) = chooser.choose(&mut minimums)?;

    let apple = if let Toolchain::MacosSdk { sdk, .. } = &toolchain { Some(&**sdk) } else { None };
    let opencl = opencl::search(target, options, apple)?;
    facts.extend_from_slice(&opencl.facts);
    for (what, command) in opencl.needs() {
        supply.lacks(what, command);
    }
    let mut plan = Plan::new(target, minimums, &toolchain, opencl.opencl.clone());
    let runtimes = Runtimes::add_to(&mut plan, &toolchain, supply, facts)?;
    if plan.api_level.is_some() {
        plan.compile_flags
            .push(format!("-isystem{}", android_sysroot::amendments(supply)?.display()));
        plan.link_libraries.extend(options.link_libcxx_shared.then(|| "-lc++_shared".to_owned()));
    }

    let mut notes = opencl.notes.clone();
    let libraries = libraries::add(supply, &mut plan, &options.conda_forge, &mut notes)?;
    if let Some(rust) = rust.as_ref().filter(|it| it.is_fallback) {
        notes.push(format!(
            "{target} is built by {} from conda-forge: no standard library for it could be had \
             for your own compiler",
            rust.rust.version
        ));
    }
    notes.extend(replaced_tools(target));
    Ok(Chosen { plan, rust, ndk, libraries, notes, opencl, runtimes })
}

/// A note for each compiler or linker of the user's whose place the plan's takes.
fn replaced_tools(target: &Target) -> Vec<String> {
    let triple = &target.triple;
    let names = ["CC", "CXX"].map(|tool| format!("{tool}_{}", triple.replace('-', "_")));
    let mut given: Vec<_> =
        names.into_iter().filter_map(|name| Some((env::var_os(&name)?.into(), name))).collect();
    let linker = cargo_config().ok().and_then(|config| config.linker(triple).ok().flatten());
    given.extend(linker.map(|linker: PathBuf| (linker, "cargo's `linker`".to_owned())));
    given.retain(|(tool, _)| !target.is_host() && !is_wrapper(tool));
    let note = |(tool, source): (PathBuf, String)| {
        format!("{target} is built with clforge's toolchain, not {} ({source})", tool.display())
    };
    given.into_iter().map(note).collect()
}

/// Says what will be downloaded and where to, or under `--offline` how to do that by hand.
fn announce(target: &Target, offline: bool, survey: &Supply) -> Result<()> {
    let (what, commands): (Vec<_>, Vec<_>) = (survey.needs.iter())
        .filter_map(|need| Some((need.what.as_str(), need.command.as_deref()?)))
        .unzip();
    if what.is_empty() {
        return Ok(());
    }
    let what = what.join(", and ");
    if offline {
        bail!(
            "{target} needs {what}, and --offline forbids a download. Build once without it, or run\n  {}",
            commands.join("\n  ")
        );
    }
    let cache = survey.cache.path("");
    let cache = cache.components().as_path();
    let has_rustup = commands.iter().any(|it| it.starts_with("rustup"));
    let rest = if has_rustup { "What rustup does not install" } else { "That" };
    progress::note(format_args!("{target} needs {what}. {rest} goes into {}", cache.display()));
    Ok(())
}

/// A plan in one line: `android-arm64 (API level 21, NDK)`.
pub fn headline(plan: &Plan) -> String {
    let details = plan.minimum_os().into_iter().chain([plan.route.to_string()]);
    format!("{} ({})", plan.target, details.collect::<Vec<_>>().join(", "))
}
