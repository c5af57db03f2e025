//! Acting as a plan's C compiler, linker or archiver.

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::process::{Command, ExitCode, Stdio};
use std::time::Duration;

use anyhow::Result;
use clforge_targets::{Plan, Route, Tool};

use super::{Additions, finish, response_file, zig_paths};
use crate::support::console::printable;
use crate::support::process::End;
use crate::support::{process, progress};
use crate::toolchain::discover::Rust;
use crate::toolchain::runtimes::Runtimes;

pub fn run(
    mut plan: Plan,
    runtimes: Option<Runtimes>,
    tool: Tool,
    given: &[String],
) -> Result<ExitCode> {
    let compiles = matches!(tool, Tool::Cc | Tool::Cxx);
    let mut words = Vec::new();
    let mut is_long = false;
    let added = if compiles { Additions::inherited()? } else { Additions::default() };
    let has = |flag: &str| given.iter().any(|word| word == flag);
    let is_source =
        |word: &String| [".c", ".cc", ".cpp", ".cxx"].iter().any(|it| word.ends_with(it));
    if compiles && (has("-c") || !added.remaps.is_empty() && given.iter().any(is_source)) {
        words.extend(added.compile);
        let remaps = added.remaps.iter();
        words.extend(remaps.map(|(from, to)| format!("-ffile-prefix-map={from}={to}")));
        // The last map that matches wins, and the cache's would match zig's headers too.
        words.extend(plan.zig_library.iter().flat_map(|library| zig_paths::maps(library)));
        words.extend(runtimes.iter().flat_map(Runtimes::bionic_map));
    }
    for word in given {
        // rustc moves a long command line into a file. `@rpath/...` is no file.
        match word.strip_prefix('@').filter(|_| compiles).map(fs::read_to_string) {
            Some(Ok(text)) => {
                words.extend(response_file::split(&text));
                is_long = true;
            }
            _ => words.push(word.clone()),
        }
    }
    let takes_none = ["-c", "-S", "-E", "-r", "-static"].into_iter().any(has);
    if has("-o") && !takes_none && !Plan::precompiles(&words) {
        words.extend(added.link);
    }
    let lists_folders = compiles && (has("--print-search-dirs") || has("-print-search-dirs"));
    if lists_folders {
        // Meson adds a source file, and zig would then fail for want of its object.
        words = vec!["-print-search-dirs".to_owned()];
    }
    let served = runtimes.filter(|_| compiles).map(|it| it.serve(&plan, tool, &mut words));
    let missing = served.transpose()?.unwrap_or_default();
    // zig warns of a folder that is not there.
    plan.prefixes.retain(|prefix| prefix.join("lib").is_dir());
    let mut strip = (plan.route == Route::Zig).then(|| strip_afterwards(&mut words)).flatten();
    let (program, arguments) = plan.invoke(tool, &words);
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]).envs(plan.environment.iter().cloned());
    for name in clforge_targets::HEADER_VARIABLES.into_iter().chain(["LIBRARY_PATH"]) {
        match std::env::var_os(name).and_then(|given| plan.confined(&given)) {
            Some(rest) if rest.is_empty() => _ = command.env_remove(name),
            Some(rest) => _ = command.env(name, rest),
            None => {}
        }
    }
    let runtime = plan.zig_library.as_ref().filter(|_| plan.route == Route::Zig);
    let _kept = runtime.map(|it| zig_paths::hide(&mut command, it)).transpose()?;
    // A precompiled header names its folder, and zig's cache would give another folder's.
    let uncached = runtime.filter(|_| compiles && Plan::precompiles(&words));
    let uncached = uncached.map(|_| tempfile::tempdir()).transpose()?;
    command.envs(uncached.iter().map(|it| ("ZIG_LOCAL_CACHE_DIR", it.path())));
    let file = is_long.then(tempfile::NamedTempFile::new).transpose()?;
    match &file {
        Some(file) => {
            fs::write(file, response_file::join(&arguments))?;
            command.arg(format!("@{}", file.path().display()))
        }
        None => command.args(&arguments),
    };
    if lists_folders {
        let answer = process::read(&mut command, Duration::from_secs(120))?;
        io::stdout().write_all(plan.search_folders(&answer).as_bytes())?;
        return Ok(ExitCode::SUCCESS);
    }
    let mut end = match compiles && plan.route != Route::Host {
        true => explained(&mut command, &plan, &missing)?,
        false => finish(&mut command)?,
    };
    if let Some(strip) = strip.as_mut().filter(|_| end.success()) {
        end = finish(strip)?;
    }
    Ok(end.exit_code())
}

/// Runs the compiler, and after a failure says what to do about it.
fn explained(
    compiler: &mut Command,
    plan: &Plan,
    missing: &[(&str, anyhow::Error)],
) -> Result<End> {
    if io::stderr().is_terminal() {
        compiler.arg("-fdiagnostics-color");
    }
    let ran = process::spawn(compiler.stderr(Stdio::piped()))?.wait_with_output()?;
    io::stderr().write_all(&ran.stderr)?;
    if !ran.status.success() {
        let complaints = printable(&String::from_utf8_lossy(&ran.stderr));
        match missing.iter().find(|(sign, _)| complaints.contains(sign)) {
            Some((_, reason)) => progress::note(format_args!("{reason:#}")),
            None => plan.explain(&complaints).iter().for_each(progress::note),
        }
    }
    Ok(ran.status.into())
}

/// Told to drop debug information, zig drops the names that backtraces show as well. This takes
/// the flag out, and gives the command that does its work.
fn strip_afterwards(words: &mut Vec<String>) -> Option<Command> {
    let flag = words.iter().position(|word| word == "-Wl,--strip-debug")?;
    // rustc puts its own tools on the linker's PATH.
    let program = which::which("rust-objcopy").ok()?;
    let mut objcopy = Command::new(&program);
    Rust::let_tools_load(&mut objcopy, program.parent()?);
    objcopy.arg("--strip-debug").arg(words.iter().skip_while(|word| *word != "-o").nth(1)?);
    words.remove(flag);
    Some(objcopy)
}
