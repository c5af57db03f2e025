//! Setting another project up for clforge. Nothing that a file says is lost.

mod source;
mod workflow;

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clforge_targets::Target;
use serde::Serialize;

pub use self::source::Source;
use self::workflow::Released;
use crate::project::{Package, Project, SETTINGS_FILE, System};
use crate::support::files;

const ALIAS: &str = "xtask = \"clforge\"\n";
const METADATA: &str = include_str!("metadata.toml");
const SETTINGS: &str = include_str!("settings.toml");
const COMMAND: &str =
    "command = \"make\"\n# The programs and libraries that it makes.\noutputs = [\"my-program\"]\n";

#[derive(Serialize)]
pub struct Step {
    pub path: PathBuf,
    pub changed: bool,
    pub detail: String,
}

/// What to do with a file.
#[derive(Debug, PartialEq, Eq)]
enum Edit {
    Write(String, &'static str),
    Keep(&'static str),
}

/// `source` is where the workflow gets clforge: by default, where this one came from.
pub fn init(project: &Project, source: Option<&Source>) -> Result<Vec<Step>> {
    // A workspace's own build tool is not for release, and only packages with the section are.
    let is_tool = |package: &&Package| package.name == "xtask" && project.packages.len() > 1;
    let mut packages: Vec<_> =
        project.packages.iter().filter(|package| !is_tool(package)).collect();
    let (mut root, mut edits) = (&project.root, Vec::new());
    if let System::Cargo(workspace) = &project.system {
        // Where both exist, cargo reads only the file with the older name.
        let config = Some(root.join(".cargo/config")).filter(|old| old.is_file());
        edits.push(plan(config.unwrap_or_else(|| root.join(".cargo/config.toml")), with_alias)?);
        for package in &packages {
            edits.push(plan(package.folder.join("Cargo.toml"), with_metadata)?);
        }
        packages.extend(&workspace.only_released);
    } else {
        root = &packages[0].folder;
        let text =
            if project.is_built() { SETTINGS.to_owned() } else { SETTINGS.to_owned() + COMMAND };
        let file = root.join(SETTINGS_FILE);
        let edit = if file.exists() {
            Edit::Keep("it exists already")
        } else {
            Edit::Write(text, "the project's settings")
        };
        edits.push((file, edit));
    }
    let repository = crate::project::repository(root).unwrap_or(root);
    let path = repository.join(".github/workflows/clforge.yml");
    let own = Source::of_installed(&std::env::current_exe()?);
    let edit = if path.symlink_metadata().is_ok() {
        let text = fs::read_to_string(&path);
        let text = text.with_context(|| format!("cannot read {}", path.display()))?;
        workflow::existing(&text, source, own.as_ref())?
    } else {
        let (folder, is_cargo) = (root.strip_prefix(repository)?, project.target_dir().is_some());
        workflow::new(folder, &released(&packages)?, is_cargo, source.or(own.as_ref()))
    };
    edits.push((path, edit));
    edits.into_iter().map(apply).collect()
}

/// What `dist` will make of `packages`. Where that is nothing yet, a program is expected.
fn released(packages: &[&Package]) -> Result<Released> {
    let every = || Target::all().iter().collect();
    let mut released = Released::default();
    for package @ Package { settings, gives, .. } in packages {
        let dist = &settings.dist;
        let list = match gives.program || (gives.library && !settings.smoke.checks.is_empty()) {
            true => &mut released.runnable,
            false if gives.library => &mut released.libraries,
            false => continue,
        };
        let targets = dist.targets.as_deref().map(Target::select).transpose()?;
        let name = dist.name.as_ref().unwrap_or(&package.name);
        list.push((name.clone(), targets.unwrap_or_else(every)));
    }
    let Released { runnable, libraries } = &mut released;
    libraries.retain(|(name, _)| runnable.iter().all(|(other, _)| other != name));
    if runnable.is_empty() && libraries.is_empty() {
        runnable.push((String::new(), every()));
    }
    Ok(released)
}

fn plan(path: PathBuf, edit: fn(&str) -> Result<Edit>) -> Result<(PathBuf, Edit)> {
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        other => other,
    };
    let edit = text.map_err(Into::into).and_then(|text| edit(&text));
    let edit = edit.with_context(|| format!("cannot read {}", path.display()))?;
    Ok((path, edit))
}

fn apply((path, edit): (PathBuf, Edit)) -> Result<Step> {
    let (changed, detail) = match edit {
        Edit::Keep(reason) => (false, reason),
        Edit::Write(text, purpose) => {
            files::replace(&path, text)?;
            (true, purpose)
        }
    };
    Ok(Step { path, changed, detail: detail.to_owned() })
}

fn with_alias(text: &str) -> Result<Edit> {
    let has_alias = |text: &str| parse(text).map(|config| !config["alias"]["xtask"].is_null());
    if has_alias(text)? {
        return Ok(Edit::Keep("it has an `xtask` alias already; `cargo clforge` works too"));
    }
    let header = regex_lite::Regex::new(r"(?m)^\u{feff}?[ \t]*\[\s*alias\s*\].*\n").expect("valid");
    let new = match header.find(text) {
        Some(line) => {
            [&text[..line.end()], &in_style_of(text, ALIAS), &text[line.end()..]].concat()
        }
        None => appended(text, &format!("[alias]\n{ALIAS}")),
    };
    Ok(match has_alias(&new) {
        Ok(true) => Edit::Write(new, "`cargo xtask` runs clforge"),
        _ => Edit::Keep("add `xtask = \"clforge\"` to its aliases yourself"),
    })
}

fn with_metadata(text: &str) -> Result<Edit> {
    if !parse(text)?["package"]["metadata"]["clforge"].is_null() {
        return Ok(Edit::Keep("it has [package.metadata.clforge] already"));
    }
    let new = appended(text, METADATA);
    Ok(match parse(&new) {
        Ok(_) => Edit::Write(new, "added [package.metadata.clforge]"),
        Err(_) => {
            Edit::Keep("its `metadata` is an inline table: add `clforge = {}` to it yourself")
        }
    })
}

fn parse(text: &str) -> Result<serde_json::Value> {
    Ok(toml::from_str(text)?)
}

fn appended(text: &str, section: &str) -> String {
    let gap = match text {
        "" => "",
        _ if text.ends_with('\n') => "\n",
        _ => "\n\n",
    };
    text.to_owned() + &in_style_of(text, &format!("{gap}{section}"))
}

fn in_style_of(text: &str, lines: &str) -> String {
    lines.replace('\n', if text.contains("\r\n") { "\r\n" } else { "\n" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_alias_joins_whatever_the_file_has() {
        for (before, after) in [
            ("", "[alias]\nxtask = \"clforge\"\n"),
            ("a = 1", "a = 1\n\n[alias]\nxtask = \"clforge\"\n"),
            (
                "[alias] # mine\r\nb = 'build'\r\n",
                "[alias] # mine\r\nxtask = \"clforge\"\r\nb = 'build'\r\n",
            ),
            ("\u{feff}[ alias ]\n[net]\n", "\u{feff}[ alias ]\nxtask = \"clforge\"\n[net]\n"),
        ] {
            assert!(matches!(with_alias(before).unwrap(), Edit::Write(text, _) if text == after));
        }
    }

    #[test]
    fn what_cannot_be_added_to_is_kept() {
        for text in ["[alias]\nxtask = 'run -p xtask --'", "alias = { b = 'build' }"] {
            assert!(matches!(with_alias(text).unwrap(), Edit::Keep(_)), "{text}");
        }
        for text in ["[package.metadata.clforge]", "[package]\nmetadata = { docs = 1 }"] {
            assert!(matches!(with_metadata(text).unwrap(), Edit::Keep(_)), "{text}");
        }
    }
}
