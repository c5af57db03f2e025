//! The programs that stand between cargo and the real tools.
//!
//! Each is this same program under another name. A plan's compilers lie in a folder that is named
//! by the plan's hash, because cargo links again when the linker's path changes, and only then.

mod additions;
mod compiler;
mod response_file;
mod rustc;
mod zig_paths;

use std::env::consts::EXE_SUFFIX;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::LazyLock;
use std::time::Duration;

pub use additions::{Additions, remaps};
use anyhow::{Context, Result};
use clforge_targets::{INVOCATION_RULES, Plan, Tool};
pub use rustc::RustcSettings;
use serde::Serialize;

use crate::support::cache::Cache;
use crate::support::paths::Real;
use crate::support::{cache, paths, process, progress};
use crate::toolchain::export;
use crate::toolchain::provision::rust::RustFor;
use crate::toolchain::runtimes::{self, Runtimes};

const RUSTC: &str = "clforge-rustc";
const TOOLS: [(&str, Tool); 4] = [
    ("clforge-cc", Tool::Cc),
    ("clforge-c++", Tool::Cxx),
    ("clforge-ar", Tool::Ar),
    ("clforge-ranlib", Tool::Ranlib),
];
const PLAN_FILE: &str = "plan.json";
const VERSION_FILE: &str = "compiler-version";
const CMAKE_FILE: &str = "clforge-toolchain.cmake";

/// Changes with what the wrappers do, and not with every build of the toolkit.
static BEHAVIOUR: LazyLock<String> = LazyLock::new(|| {
    let own = [
        include_str!("mod.rs"),
        include_str!("additions.rs"),
        include_str!("compiler.rs"),
        include_str!("response_file.rs"),
        include_str!("rustc.rs"),
        include_str!("zig_paths.rs"),
    ];
    cache::key(
        [&own[..], &INVOCATION_RULES, &runtimes::RULES].concat().concat()
            + env!("CARGO_PKG_VERSION"),
    )
});

/// Programs that apply a plan by themselves. They need no flags and no environment.
#[derive(Clone, Debug, Serialize)]
pub struct Tools {
    /// Compiles C, and links.
    pub cc: PathBuf,
    pub cxx: PathBuf,
    pub ar: PathBuf,
    pub ranlib: PathBuf,
    /// The same for every plan, or cargo would question the compiler anew for each target.
    #[serde(skip)]
    rustc: PathBuf,
    #[serde(skip)]
    key: String,
}

impl Tools {
    pub(super) fn install(
        cache: &Cache,
        plan: &Plan,
        rust: Option<&RustFor>,
        runtimes: Option<&Runtimes>,
    ) -> Result<Self> {
        let executable = |folder: &Path, name: &str| folder.join(format!("{name}{EXE_SUFFIX}"));
        // A copy, so that the wrappers outlive an update of clforge, or its checkout.
        let shared = cache.get_or_fill(&format!("wrappers/{}", *BEHAVIOUR), |folder| {
            Ok(fs::copy(paths::own_program()?, executable(folder, RUSTC)).map(drop)?)
        })?;
        let named = |folder: &Path, key: &str| {
            let [cc, cxx, ar, ranlib] = TOOLS.map(|(name, _)| executable(folder, name));
            Self { cc, cxx, ar, ranlib, rustc: executable(&shared, RUSTC), key: key.to_owned() }
        };
        let json = serde_json::to_string_pretty(&(plan, runtimes))?;
        let compiler = which::which(&plan.cc[0]).ok().and_then(|it| it.metadata().ok());
        let installed = compiler.map(|file| (file.len(), file.modified().ok()));
        let cmake = export::cmake_toolchain(plan, &named(Path::new(""), ""));
        let key = cache::key(format!(
            "{} {json} {installed:?} {cmake} {:?}",
            *BEHAVIOUR,
            rust.map(|it| &it.sysroot)
        ));

        let folder = cache.get_or_fill(&format!("plans/{}-{key}", plan.target), |folder| {
            let tools = named(folder, &key);
            for tool in [&tools.cc, &tools.cxx, &tools.ar, &tools.ranlib] {
                fs::hard_link(&tools.rustc, tool)
                    .or_else(|_| fs::copy(&tools.rustc, tool).map(drop))?;
            }
            fs::write(folder.join(PLAN_FILE), &json)?;
            fs::write(folder.join(VERSION_FILE), compiler_version(plan))?;
            Ok(fs::write(tools.cmake_toolchain(), export::cmake_toolchain(plan, &tools))?)
        })?;
        Ok(named(&folder, &key))
    }

    /// The plan's hash.
    pub(super) fn key(&self) -> &str {
        &self.key
    }

    pub(super) fn cmake_toolchain(&self) -> PathBuf {
        self.cc.with_file_name(CMAKE_FILE)
    }

    /// How the C compiler, which also drives the linker, names itself.
    pub fn compiler_version(&self) -> Option<String> {
        fs::read_to_string(self.cc.with_file_name(VERSION_FILE)).ok().filter(|it| !it.is_empty())
    }
}

fn compiler_version(plan: &Plan) -> String {
    let mut command = Command::new(&plan.cc[0]);
    command.args(&plan.cc[1..]).arg("--version");
    let answer = process::read(&mut command, Duration::from_secs(120)).unwrap_or_default();
    let line = answer.lines().next().unwrap_or_default();
    line.split_once(" (http").map_or(line, |(name, _)| name).to_owned()
}

/// Whether `file` is the CMake toolchain file of some plan.
pub fn is_own_toolchain_file(file: &str) -> bool {
    Path::new(file).ends_with(CMAKE_FILE)
}

pub fn is_wrapper(program: &Path) -> bool {
    let name = program.file_stem().unwrap_or_default();
    name == RUSTC || TOOLS.iter().any(|(tool, _)| name == *tool)
}

/// Acts as a compiler, an archiver or a rustc wrapper if this program was started as one.
pub fn run_as_cargo_tool(arguments: &[OsString]) -> Option<ExitCode> {
    let (program, arguments) = arguments.split_first()?;
    let program = Some(Path::new(program)).filter(|program| is_wrapper(program))?;
    let run = || {
        let text = |word: &OsString| word.to_str().map(str::to_owned);
        let arguments: Option<Vec<_>> = arguments.iter().map(text).collect();
        let arguments = arguments.context("an argument is not valid UTF-8")?;
        match TOOLS.iter().find(|(name, _)| program.file_stem() == Some(name.as_ref())) {
            Some((_, tool)) => {
                let file = which::which(program)?.real()?.with_file_name(PLAN_FILE);
                let json =
                    fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
                file.parent().into_iter().for_each(cache::mark_used);
                let (plan, runtimes) = serde_json::from_slice(&json)?;
                compiler::run(plan, runtimes, *tool, &arguments)
            }
            None => rustc::run(arguments),
        }
    };
    Some(run().unwrap_or_else(|error| {
        progress::error(format_args!("{error:#}"));
        ExitCode::FAILURE
    }))
}

/// Runs `command` on this program's own streams.
fn finish(command: &mut Command) -> Result<process::End> {
    let ran = command.status();
    Ok(ran.with_context(|| format!("cannot start `{}`", command.get_program().display()))?.into())
}
