//! Follows `env` and launcher scripts to the program that runs in the end, without running them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, io};

use super::{file_name, read_bytes, real, system, text};
use crate::report::{Program, Sandbox};

const MOST_WRAPPERS: usize = 8;

pub fn variable(set: &BTreeMap<String, String>, name: &str) -> Option<String> {
    set.get(name).cloned().or_else(|| env::var(name).ok())
}

/// The file that runs in the end, past `env`, interpreters and scripts that end in `exec`.
pub fn follow(mut words: Vec<String>, program: &mut Program) -> io::Result<PathBuf> {
    let mut variables = BTreeMap::new();
    let path = loop {
        let is_env = |word: &str| file_name(Path::new(word)) == "env" || word.starts_with('-');
        let start = words.iter().position(|word| !is_env(word) && !assign(word, &mut variables));
        let options = words.drain(..start.unwrap_or(words.len())).filter(|it| it.starts_with('-'));
        program.unfollowed.extend(options.map(|option| format!("the option {option}")));
        let name = words.first().map_or("", String::as_str);
        let path = match (locate(name, &variables), program.wrappers.last()) {
            (Some(path), _) => path,
            (None, Some(script)) => {
                program.unfollowed.push(format!("`{name}`, which is not there,"));
                break script.into();
            }
            (None, None) => {
                let message = format!("there is no program `{name}`");
                return Err(io::Error::new(io::ErrorKind::NotFound, message));
            }
        };
        program.sandbox = sandbox(&path, &words);
        let script = read_bytes(&path, 1 << 20).filter(|bytes| bytes.starts_with(b"#!"));
        match script {
            Some(script) if program.sandbox.is_none() && program.wrappers.len() < MOST_WRAPPERS => {
                program.wrappers.push(text(&path));
                let script = String::from_utf8_lossy(&script);
                words = next_command(&path, &script, &mut variables, &mut program.unfollowed);
            }
            _ => break path,
        }
    };
    variables.retain(|name, _| system::is_of_interest(name));
    program.environment = variables;
    Ok(path)
}

fn locate(name: &str, variables: &BTreeMap<String, String>) -> Option<PathBuf> {
    // Windows looks in the current folder first, and adds the ending.
    let is_path =
        name.contains(std::path::is_separator) || cfg!(windows) && Path::new(name).is_file();
    let folders = if is_path { String::new() } else { variable(variables, "PATH")? };
    let names = [name.to_owned(), format!("{name}{}", env::consts::EXE_SUFFIX)];
    let mut files =
        env::split_paths(&folders).flat_map(|folder| names.each_ref().map(|it| folder.join(it)));
    let found = files.find(|path| path.is_file());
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
/// assignments outside any block are followed, which is what most launchers consist of. Other
/// lines that could change what the program sees are added to `unfollowed`.
fn next_command(
    path: &Path,
    script: &str,
    variables: &mut BTreeMap<String, String>,
    unfollowed: &mut Vec<String>,
) -> Vec<String> {
    let first_line = script[2..].lines().next().unwrap_or_default();
    let interpreter: Vec<String> = first_line.split_whitespace().map(str::to_owned).collect();
    if !interpreter.iter().any(|word| word.ends_with("sh")) {
        return interpreter;
    }
    let folder = text(real(path).parent().unwrap_or(path));
    for (line, number) in
        script.lines().zip(1..).filter(|(it, _)| !it.trim_start().starts_with('#'))
    {
        let words = split(&with_own_folder(line, &folder), variables);
        let words = words.filter(|_| !line.starts_with([' ', '\t']));
        let changes = |word: &str| match word.split_once('=') {
            Some((name, _)) => words.is_none() && system::is_of_interest(name),
            None => {
                [".", "source", "eval", "cd", "unset"].contains(&word)
                    || word == "exec" && words.is_none()
            }
        };
        if line.split([' ', '\t', ';']).any(changes) {
            unfollowed.push(format!("line {number} of {}", path.display()));
        }
        let words = words.unwrap_or_default();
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
        let mut unfollowed = Vec::new();
        let command =
            next_command(Path::new("/no/app/run"), script, &mut variables, &mut unfollowed);
        assert_eq!(unfollowed[0], "line 5 of /no/app/run");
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
        let command = next_command(
            Path::new("a"),
            "#!/usr/bin/env python3\nexec (1)",
            &mut BTreeMap::new(),
            &mut Vec::new(),
        );
        assert_eq!(command, ["/usr/bin/env", "python3"]);
    }
}
