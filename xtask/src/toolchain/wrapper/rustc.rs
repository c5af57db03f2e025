//! Acting as cargo's rustc wrapper: the one way to add flags that leaves the user's own alone.

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result};
use clforge_targets::{Plan, Route};
use serde::{Deserialize, Serialize};

use super::{Tools, finish, is_wrapper};
use crate::support::variables::RUSTC_SETTINGS;
use crate::toolchain::discover::cargo_config;
use crate::toolchain::provision::rust::RustFor;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct RustcSettings {
    triple: String,
    /// The user's own wrapper, such as sccache.
    wrapper: Option<PathBuf>,
    /// Holds the standard library for `triple`, where the compiler's own sysroot does not.
    sysroot: Option<PathBuf>,
    /// The argument by which cargo names the plan's linker.
    linker_argument: String,
    /// The user's own linker for what runs on this machine.
    host_linker: Option<PathBuf>,
    /// The host's plan. It is applied through rustc, since the user's linker stays in place.
    host_plan: Option<Plan>,
    /// Folders, each with the name that it has in the artifacts. The last match wins.
    pub remaps: Vec<(String, String)>,
    /// For the linker, where a program or a shared library may need another.
    pub run_path: Vec<String>,
    /// Whether the NDK's C++ library may be among those.
    pub has_ndk: bool,
}

impl RustcSettings {
    pub fn new(plan: &Plan, tools: &Tools, rust: &RustFor) -> Result<Self> {
        let config = cargo_config()?;
        let triple = &plan.target.triple;
        // cargo gives a triple's linker to build scripts too, when that triple is the host's.
        let host_linker = if *triple == rust.rust.host { config.linker(triple)? } else { None };
        let wrapper = match config.build.rustc_wrapper {
            Some(wrapper) if is_wrapper(&wrapper) => Self::inherited()?.wrapper,
            wrapper => wrapper,
        };
        Ok(Self {
            triple: triple.clone(),
            wrapper,
            sysroot: rust.other_sysroot().map(Path::to_owned),
            linker_argument: format!("linker={}", tools.cc.display()),
            host_linker: host_linker.filter(|linker| !is_wrapper(linker)),
            host_plan: (plan.route == Route::Host).then(|| plan.clone()),
            ..Self::default()
        })
    }

    pub fn variables(&self, tools: &Tools) -> Result<[(String, String); 2]> {
        Ok([
            ("RUSTC_WRAPPER".to_owned(), tools.rustc.display().to_string()),
            (RUSTC_SETTINGS.to_owned(), serde_json::to_string(self)?),
        ])
    }

    pub(super) fn inherited() -> Result<Self> {
        let Ok(json) = env::var(RUSTC_SETTINGS) else { return Ok(Self::default()) };
        serde_json::from_str(&json)
            .with_context(|| format!("{RUSTC_SETTINGS} is not this clforge's"))
    }

    fn apply(&self, mut arguments: Vec<String>) -> Vec<String> {
        let values = |flag: &str| -> Vec<String> {
            arguments.windows(2).filter(|pair| pair[0] == flag).map(|it| it[1].clone()).collect()
        };
        // cargo asks its questions about a crate called `___`, and keeps the answers for all plans.
        let Some(name) = values("--crate-name").pop().filter(|name| name != "___") else {
            return arguments;
        };
        let is_for_target = values("--target").contains(&self.triple)
            || arguments.contains(&format!("--target={}", self.triple));
        let mut added: Vec<_> = self
            .remaps
            .iter()
            .map(|(from, to)| format!("--remap-path-prefix={from}={to}"))
            .collect();
        if is_for_target {
            let users = arguments.iter().any(|word| word.starts_with("--sysroot"));
            let sysroot = self.sysroot.iter().filter(|_| !users);
            added.extend(sysroot.map(|folder| format!("--sysroot={}", folder.display())));
            // An app's libraries find each other, and Android 5 complains of a RUNPATH.
            let is_linked = |kind: &String| {
                kind == "bin" || kind == "cdylib" && !self.triple.contains("android")
            };
            if values("--crate-type").iter().any(is_linked)
                && (self.has_ndk || values("-L").iter().any(|it| holds_a_shared_library(it)))
            {
                let new = self
                    .run_path
                    .iter()
                    .filter(|flag| !arguments.iter().any(|it| it.ends_with(*flag)));
                added.extend(new.map(|flag| format!("-Clink-arg={flag}")));
            }
            if let Some(plan) = &self.host_plan {
                let library =
                    values("--crate-type").contains(&"cdylib".to_owned()).then_some(&*name);
                added.extend(host_flags(plan, library, &arguments));
            }
        }
        let linker = arguments.iter().position(|word| *word == self.linker_argument);
        if let Some(at) = linker.filter(|_| !is_for_target || self.host_plan.is_some()) {
            match &self.host_linker {
                Some(own) => arguments[at] = format!("linker={}", own.display()),
                None => drop(arguments.drain(at.saturating_sub(1)..=at)),
            }
        }
        // Before the user's flags, which so have the last word, and after any further wrapper.
        let at = arguments.iter().position(|word| word == "--crate-name").unwrap_or_default();
        arguments.splice(at..at, added);
        arguments
    }
}

/// For a value of `-L`. cargo passes on each folder that any build script names.
fn holds_a_shared_library(search: &str) -> bool {
    let (kind, folder) = search.split_once('=').unwrap_or(("all", search));
    let is_shared = |file: PathBuf| {
        file.extension().is_some_and(|it| it == "so" || it == "dylib")
            && !file.ends_with("libOpenCL.so")
    };
    kind != "dependency"
        && fs::read_dir(folder).into_iter().flatten().flatten().any(|it| is_shared(it.path()))
}

fn host_flags(plan: &Plan, library: Option<&str>, given: &[String]) -> Vec<String> {
    let file = library.map(|name| format!("lib{name}{}", env::consts::DLL_SUFFIX));
    let name = file.and_then(|file| plan.library_name_flag(&file, given));
    let folders = plan.prefixes.iter().map(|it| format!("-L{}", it.join("lib").display()));
    plan.link_flags
        .iter()
        .cloned()
        .chain(name)
        .chain(folders)
        .map(|flag| format!("-Clink-arg={flag}"))
        .collect()
}

/// `arguments` begin with the real compiler.
pub fn run(mut arguments: Vec<String>) -> Result<ExitCode> {
    let settings = RustcSettings::inherited()?;
    // cargo moves a command line that is too long into a file, with one argument on each line.
    let file = arguments.last().and_then(|word| word.strip_prefix('@')).map(str::to_owned);
    match file.filter(|_| !arguments.iter().any(|word| word == "--crate-name")) {
        Some(file) => {
            let lines = fs::read_to_string(&file)?.lines().map(str::to_owned).collect();
            fs::write(&file, settings.apply(lines).join("\n"))?;
        }
        None => arguments = settings.apply(arguments),
    }
    let wrapper = settings.wrapper.iter().map(|wrapper| wrapper.as_os_str());
    let mut words = wrapper.chain(arguments.iter().map(AsRef::as_ref));
    let mut command = Command::new(words.next().context("no compiler was named")?);
    Ok(finish(command.args(words))?.exit_code())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_targets_crates_get_its_linker_and_sysroot() {
        let mut settings = RustcSettings {
            triple: "t".into(),
            sysroot: Some("/std".into()),
            linker_argument: "linker=/plan/cc".into(),
            remaps: vec![("/home".into(), ".".into())],
            ..RustcSettings::default()
        };
        let apply = |settings: &RustcSettings, line: &str| {
            settings.apply(line.split(' ').map(str::to_owned).collect()).join(" ")
        };
        let script = "clippy rustc --crate-name build -C linker=/plan/cc -O";
        for (given, expected) in [
            ("rustc -vV", "rustc -vV"),
            ("rustc --crate-name ___ --target t", "rustc --crate-name ___ --target t"),
            (script, "clippy rustc --remap-path-prefix=/home=. --crate-name build -O"),
            (
                "rustc --crate-name a --target t -C linker=/plan/cc",
                "rustc --remap-path-prefix=/home=. --sysroot=/std --crate-name a --target t -C linker=/plan/cc",
            ),
        ] {
            assert_eq!(apply(&settings, given), expected);
        }
        settings.host_linker = Some("clang".into());
        assert!(apply(&settings, script).ends_with("build -C linker=clang -O"));
    }
}
