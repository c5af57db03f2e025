//! Setting another project up for clforge. Files only ever gain lines.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;

use crate::project::{Package, Project};

const ALIAS: &str = "xtask = \"clforge\"\n";
const METADATA: &str = include_str!("metadata.toml");
const WORKFLOW: &str = include_str!("workflow.yml");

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

pub fn init(project: &Project) -> Result<Vec<Step>> {
    let root =
        &project.workspace.as_ref().context("init sets up crates: it needs a Cargo.toml")?.root;
    // Where both exist, cargo reads only the file with the older name.
    let config = Some(root.join(".cargo/config")).filter(|old| old.is_file());
    let config = config.unwrap_or_else(|| root.join(".cargo/config.toml"));
    let mut edits = vec![plan(config, with_alias)?];
    // A workspace's own build tool is not for release, and only packages with the section are.
    let is_tool = |package: &&Package| package.name == "xtask" && project.packages.len() > 1;
    for package in project.packages.iter().filter(|package| !is_tool(package)) {
        edits.push(plan(package.folder.join("Cargo.toml"), with_metadata)?);
    }
    let repository = root.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(root);
    let path = repository.join(".github/workflows/clforge.yml");
    let edit = match path.symlink_metadata() {
        Ok(_) => Edit::Keep("it exists already"),
        Err(_) => Edit::Write(
            workflow(root.strip_prefix(repository)?),
            "checks, and releases on tags, with clforge from crates.io",
        ),
    };
    edits.push((path, edit));
    edits.into_iter().map(apply).collect()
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
            replace(&path, &text).with_context(|| format!("cannot write {}", path.display()))?;
            (true, purpose)
        }
    };
    Ok(Step { path, changed, detail: detail.to_owned() })
}

/// A full disk must not leave half a manifest.
fn replace(path: &Path, text: &str) -> Result<()> {
    let Ok(path) = path.canonicalize() else {
        fs::create_dir_all(path.parent().context("it has no folder")?)?;
        return Ok(fs::write(path, text)?);
    };
    let mut file = tempfile::NamedTempFile::new_in(path.parent().context("it has no folder")?)?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(path.metadata()?.permissions())?;
    file.persist(path)?;
    Ok(())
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

/// `folder` leads from the repository to the workspace.
fn workflow(folder: &Path) -> String {
    let parts = folder.iter().map(|part| format!("/{}", part.display()));
    let folder = format!(".{}", parts.collect::<String>()).replace("${{", "${{ '${{' }}");
    // A JSON string is a YAML string too.
    let folder = serde_json::Value::from(folder).to_string();
    WORKFLOW
        .replace("CLFORGE_VERSION", env!("CARGO_PKG_VERSION"))
        .replace("WORKSPACE_FOLDER", &folder)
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

    #[test]
    fn a_folder_stays_text_in_the_workflow() {
        let text = workflow(Path::new("a: \"b\"/${{ c }}"));
        assert!(text.contains(r#"working-directory: "./a: \"b\"/${{ '${{' }} c }}""#), "{text}");
    }
}
