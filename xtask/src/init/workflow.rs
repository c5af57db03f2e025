//! The workflow that checks and releases a project.

use std::path::Path;

use anyhow::Result;
use clforge_targets::{Family, Target};
use serde_json::{Value, json};

use super::{Edit, Source, in_style_of};
use crate::support::console::Usage;

const TEMPLATE: &str = include_str!("workflow.yml");
const FILL_IN: &str = "it stops until CLFORGE_GIT at its top has clforge's Git URL: fill that in, \
    or run `clforge init --source URL`";

/// What the workflow releases.
#[derive(Default)]
pub struct Released {
    /// Those with a program or a check, and those with neither, each with its targets.
    pub runnable: Vec<(String, Vec<&'static Target>)>,
    pub libraries: Vec<(String, Vec<&'static Target>)>,
}

/// A new workflow. `folder` leads from the repository to the workspace.
pub fn new(folder: &Path, released: &Released, is_cargo: bool, source: Option<&Source>) -> Edit {
    let parts = folder.iter().map(|part| format!("/{}", part.display()));
    let jobs = [Family::Android, Family::Linux, Family::Macos, Family::Windows]
        .map(|it| job(it, released));
    let jobs: Vec<_> = jobs.iter().flatten().map(|job| format!("          - {job}\n")).collect();
    let cache = TEMPLATE
        .find("      # A release starts")
        .zip(TEMPLATE.find("      - name: Install clforge"));
    let for_cargo = cache.filter(|_| !is_cargo).map_or("\0", |(start, end)| &TEMPLATE[start..end]);
    let text = TEMPLATE
        .replace(for_cargo, "")
        .replace("          - JOBS\n", &jobs.concat())
        .replace("WORKSPACE_FOLDER", &quoted(&format!(".{}", parts.collect::<String>())));
    match source {
        Some(source) => Edit::Write(
            text.replacen(&lines(&Source::default()), &lines(source), 1),
            "checks, and releases on tags",
        ),
        None => Edit::Write(text, FILL_IN),
    }
}

/// A workflow that exists gains only a source that it lacks. `given` is that of `--source`.
pub fn existing(text: &str, given: Option<&Source>, own: Option<&Source>) -> Result<Edit> {
    let blank = in_style_of(text, &lines(&Source::default()));
    let filled = given.or(own).map(|source| in_style_of(text, &lines(source)));
    Ok(match filled {
        Some(new) if text.contains(&blank) => {
            Edit::Write(text.replacen(&blank, &new, 1), "filled in where clforge comes from")
        }
        Some(new) if given.is_some() && !text.contains(&new) => anyhow::bail!(Usage(
            "--source cannot change a workflow that exists: edit its CLFORGE_GIT and CLFORGE_REV, \
             or delete it"
                .to_owned()
        )),
        _ if text.contains(&blank) => Edit::Keep(FILL_IN),
        _ => Edit::Keep("it exists already"),
    })
}

fn lines(Source { url, revision }: &Source) -> String {
    format!("  CLFORGE_GIT: {}\n  CLFORGE_REV: {}\n", quoted(url), quoted(revision))
}

/// One family is one job, since its targets share an AAR or universal files.
fn job(family: Family, Released { runnable, libraries }: &Released) -> Option<Value> {
    let mut targets: Vec<_> = Target::all().iter().filter(|it| it.family == family).collect();
    let all = || runnable.iter().chain(libraries);
    targets.retain(|target| !target.is_host() && all().any(|(_, own)| own.contains(target)));
    let is_here = |own: &[&Target]| targets.iter().any(|target| own.contains(target));
    let excepted = libraries.iter().filter(|(_, own)| is_here(own));
    let names: Vec<_> = targets.iter().map(|target| &*target.name).collect();
    (!targets.is_empty()).then(|| {
        json!({
            "family": family,
            // Apple silicon runs the programs of both Macs.
            "runner": if family == Family::Macos { "macos-15" } else { "ubuntu-24.04" },
            "targets": names.join(","),
            "except": excepted.map(|(name, _)| &**name).collect::<Vec<_>>().join(","),
        })
    })
}

/// A JSON string is a YAML string too.
fn quoted(text: &str) -> String {
    Value::from(text.replace("${{", "${{ '${{' }}")).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_stays_text() {
        let edit = new(Path::new("a: \"b\"/${{ c }}"), &Released::default(), true, None);
        let line = r#"working-directory: "./a: \"b\"/${{ '${{' }} c }}""#;
        assert!(matches!(&edit, Edit::Write(text, _) if text.contains(line)), "{edit:?}");
    }
}
