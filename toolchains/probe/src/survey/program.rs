//! Which OpenCL library one program would get, and in what environment. It is never run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, io};

use super::elf::{Elf, Functions};
use super::linker::Linker;
use super::{Root, file_name, loaders, read_bytes, real, strings_with, system, text};
use crate::report::{Binary, Program, Sandbox};

/// Libraries of which a process holds one copy, so that a program's own is forced on its drivers.
const SHARED_WITH_DRIVERS: [&str; 3] = ["libstdc++.so", "libgcc_s.so", "libLLVM"];
const MOST_WRAPPERS: usize = 8;
const LARGEST_FILE: u64 = 1 << 30;

/// The program, and the environment in which a child sees what it would.
pub fn survey(
    root: &Root,
    command: &[String],
    process: &Binary,
) -> io::Result<(Program, BTreeMap<String, String>)> {
    let mut program = Program::default();
    let path = follow(command.to_vec(), &mut program)?;
    program.path = text(&path);
    let mut environment = program.environment.clone();
    let Some(elf) = Elf::read(&path).filter(|_| program.sandbox.is_none()) else {
        return Ok((program, environment));
    };
    let library_path = variable(&environment, "LD_LIBRARY_PATH").unwrap_or_default();
    let linker =
        Linker::new(root, &Binary { libc: process.libc, ..elf.binary.clone() }, &library_path);
    let closure = linker.closure(&path);
    program.search_path = [&elf.rpath[..], &elf.runpath].concat();
    let is_own = |file: &Path| program.search_path.iter().any(|folder| file.starts_with(folder));
    let own = closure.files.iter().filter(|(_, file)| is_own(file));
    let shared = own
        .clone()
        .filter(|(name, _)| SHARED_WITH_DRIVERS.iter().any(|start| name.starts_with(start)));
    program.bundled = shared.map(|(_, file)| text(file)).collect();

    let bytes = read_bytes(&path, LARGEST_FILE).unwrap_or_default();
    let linked = closure
        .files
        .iter()
        .map(|(name, _)| name)
        .chain(closure.missing.iter().map(|need| &need.name));
    program.opens = linked.filter(|name| name.starts_with("libOpenCL")).cloned().collect();
    let loader = if let Some(name) = program.opens.first() {
        closure.files.iter().find(|(linked, _)| linked == name).map(|(_, file)| file.clone())
    } else {
        program.opens = names_in(&bytes);
        // With no name in sight, a plug-in may still ask for the usual one.
        let usual = program.opens.is_empty().then(|| "libOpenCL.so.1".to_owned());
        let mut names = program.opens.iter().chain(&usual);
        names.find_map(|name| linker.find_all(name, &elf.rpath, &elf.runpath).into_iter().next())
    };
    if let Some(loader) = &loader {
        let exported =
            Functions::of(&read_bytes(loader, LARGEST_FILE).unwrap_or_default()).exported;
        let imported = Functions::of(&bytes).imported.into_iter();
        program.missing_functions = imported.filter(|name| !exported.contains(name)).collect();
    }
    program.loader = loader.map(|path| loaders::identify(&path));
    if !elf.rpath.is_empty() {
        let folders = elf.rpath.iter().chain(Some(&library_path).filter(|path| !path.is_empty()));
        environment.insert("LD_LIBRARY_PATH".into(), Vec::from_iter(folders.cloned()).join(":"));
    }
    if !program.bundled.is_empty() {
        let preloaded =
            variable(&environment, "LD_PRELOAD").into_iter().chain(program.bundled.clone());
        environment.insert("LD_PRELOAD".into(), Vec::from_iter(preloaded).join(":"));
    }
    (program.binary, program.missing) = (Some(elf.binary), closure.missing);
    Ok((program, environment))
}

/// The names of the loader that a program has among its strings. Rust and Go put no zero between
/// strings, so only the name itself is taken.
fn names_in(bytes: &[u8]) -> Vec<String> {
    let strings = strings_with(bytes, "libOpenCL.so");
    let paths =
        strings.iter().filter(|string| string.starts_with('/') && Path::new(string).is_file());
    let has_version = strings.iter().any(|string| string.contains("libOpenCL.so.1"));
    let has_none =
        strings.iter().any(|string| string.replace("libOpenCL.so.1", "").contains("libOpenCL.so"));
    let names = [(has_version, "libOpenCL.so.1"), (has_none, "libOpenCL.so")];
    names
        .iter()
        .filter(|(found, _)| *found)
        .map(|(_, name)| (*name).to_owned())
        .chain(paths.cloned())
        .collect()
}

fn variable(set: &BTreeMap<String, String>, name: &str) -> Option<String> {
    set.get(name).cloned().or_else(|| env::var(name).ok())
}

/// The file that runs in the end, past `env`, interpreters and scripts that end in `exec`.
fn follow(mut words: Vec<String>, program: &mut Program) -> io::Result<PathBuf> {
    let mut variables = BTreeMap::new();
    let path = loop {
        let is_env = |word: &str| file_name(Path::new(word)) == "env" || word.starts_with('-');
        let start = words.iter().position(|word| !is_env(word) && !assign(word, &mut variables));
        words.drain(..start.unwrap_or(words.len()));
        let name = words.first().map_or("", String::as_str);
        let path = locate(name, &variables).ok_or_else(|| {
            io::Error::new(io::ErrorKind::NotFound, format!("there is no program `{name}`"))
        })?;
        program.sandbox = sandbox(&path, &words);
        let script = read_bytes(&path, 1 << 20).filter(|bytes| bytes.starts_with(b"#!"));
        match script {
            Some(script) if program.sandbox.is_none() && program.wrappers.len() < MOST_WRAPPERS => {
                program.wrappers.push(text(&path));
                words = next_command(&path, &String::from_utf8_lossy(&script), &mut variables);
            }
            _ => break path,
        }
    };
    variables.retain(|name, _| system::is_of_interest(name));
    program.environment = variables;
    Ok(path)
}

fn locate(name: &str, variables: &BTreeMap<String, String>) -> Option<PathBuf> {
    let folders = if name.contains('/') { String::new() } else { variable(variables, "PATH")? };
    let found =
        env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    std::path::absolute(found?).ok()
}

fn sandbox(path: &Path, words: &[String]) -> Option<Sandbox> {
    let name = file_name(path);
    if name == "flatpak" {
        let app = words
            .iter()
            .skip_while(|word| *word != "run")
            .skip(1)
            .find(|word| !word.starts_with('-'));
        app.map(|app| Sandbox::Flatpak { app: app.clone() })
    } else if text(path).contains("flatpak/exports/bin/") {
        Some(Sandbox::Flatpak { app: name })
    } else {
        (name != "snap" && file_name(&real(path)) == "snap").then_some(Sandbox::Snap { name })
    }
}

/// Whether `word` is `NAME=value`, which is then recorded.
fn assign(word: &str, variables: &mut BTreeMap<String, String>) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(is_in_name);
    let assignment = word.split_once('=').filter(|(name, _)| is_name(name));
    assignment.map(|(name, value)| variables.insert(name.to_owned(), value.to_owned())).is_some()
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// What a script runs: the target of a shell's `exec`, or else its interpreter. Only plain
/// assignments outside any block are followed, which is what most launchers consist of.
fn next_command(
    path: &Path,
    script: &str,
    variables: &mut BTreeMap<String, String>,
) -> Vec<String> {
    let first_line = script[2..].lines().next().unwrap_or_default();
    let interpreter: Vec<String> = first_line.split_whitespace().map(str::to_owned).collect();
    if !interpreter.iter().any(|word| word.ends_with("sh")) {
        return interpreter;
    }
    let folder = text(real(path).parent().unwrap_or(path));
    for line in script.lines().filter(|line| !line.starts_with([' ', '\t', '#'])) {
        let words = split(&with_own_folder(line, &folder), variables).unwrap_or_default();
        let rest = words.iter().skip_while(|word| *word == "export" || assign(word, variables));
        match Vec::from_iter(rest.cloned()).as_slice() {
            [exec, command @ ..] if exec == "exec" && !command.is_empty() => {
                return command.to_vec();
            }
            command @ [_, .., last] if last == "$@" => return command.to_vec(),
            _ => {}
        }
    }
    interpreter
}

/// Replaces the usual ways in which a script names its own folder.
fn with_own_folder(line: &str, folder: &str) -> String {
    let is_own = line.contains("dirname") && (line.contains("$0") || line.contains("BASH_SOURCE"));
    match (line.find("$("), line.rfind(')')) {
        (Some(start), Some(end)) if is_own && start < end => {
            format!("{}{folder}{}", &line[..start], &line[end + 1..])
        }
        _ => line.replace("${0%/*}", folder),
    }
}

/// A line's words with variables filled in, or `None` if only a shell could tell.
fn split(line: &str, variables: &BTreeMap<String, String>) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), String::new(), None);
    let mut rest = line;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match (c, quote) {
            ('"' | '\'', None) => quote = Some(c),
            _ if quote == Some(c) => quote = None,
            (_, Some('\'')) => word.push(c),
            ('$', _) if !rest.starts_with(['@', '(']) => {
                let (name, after) = match rest.strip_prefix('{') {
                    Some(braced) => braced.split_once('}')?,
                    None => rest.split_at(rest.find(|c| !is_in_name(c)).unwrap_or(rest.len())),
                };
                word += &expand(name, variables)?;
                rest = after;
            }
            ('`' | '(' | '\\', _) | (';' | '&' | '|' | '>' | '<', None) => return None,
            ('#', None) if word.is_empty() => break,
            (' ' | '\t', None) => words.push(std::mem::take(&mut word)),
            _ => word.push(c),
        }
    }
    words.push(word);
    words.retain(|word| !word.is_empty());
    Some(words)
}

/// `NAME`, `NAME:-default` or `NAME:+text`.
fn expand(expression: &str, variables: &BTreeMap<String, String>) -> Option<String> {
    let (name, operation) = expression.split_once(':').unwrap_or((expression, "-"));
    let value = variable(variables, name).filter(|value| !value.is_empty());
    let text = |text: &str| Some(split(text, variables)?.join(" "));
    match (operation.split_at_checked(1)?, value) {
        _ if !name.chars().all(is_in_name) => None,
        (("-", _), Some(value)) => Some(value),
        (("-", other), None) | (("+", other), Some(_)) => text(other),
        (("+", _), None) => Some(String::new()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launcher_script_gives_its_variables_and_its_program() {
        let script = "#!/bin/sh\n\
            HERE=\"$(dirname \"$(readlink -f \"$0\")\")\"\n\
            export OCL_ICD_VENDORS=\"${HERE}/my vendors\" # ours\n\
            if true; then\n  export RUSTICL_ENABLE=maybe\nfi\n\
            export LP_CL=$(hostname)\n\
            POCL_DEVICES=${NOT_SET_ANYWHERE:-basic}${HERE:+:'$x'}\n\
            exec \"$HERE/real\" \"$@\"\n";
        let mut variables = BTreeMap::new();
        let command = next_command(Path::new("/no/app/run"), script, &mut variables);
        assert_eq!(command, ["/no/app/real", "$@"]);
        let variables =
            Vec::from_iter(variables.iter().map(|(name, value)| format!("{name}={value}")));
        assert_eq!(
            variables,
            ["HERE=/no/app", "OCL_ICD_VENDORS=/no/app/my vendors", "POCL_DEVICES=basic:$x"]
        );
    }

    #[test]
    fn another_language_leads_to_its_interpreter() {
        let command =
            next_command(Path::new("a"), "#!/usr/bin/env python3\nexec (1)", &mut BTreeMap::new());
        assert_eq!(command, ["/usr/bin/env", "python3"]);
    }
}
