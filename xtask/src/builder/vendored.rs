//! Other people's code in a C or C++ project: the folders that have a licence of their own, and
//! from which the compiler read a file.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::Component;
use super::tree::Tree;
use crate::project::settings::About;
use crate::project::{licences, repository};
use crate::support::cache::Cache;
use crate::support::paths::{last_part, plain_name, without_parents};
use crate::support::process;

/// Only Ninja records what was read.
pub fn components(tree: &Tree, has_record: bool) -> Result<Vec<Component>> {
    if !has_record {
        return Ok(Vec::new());
    }
    let mut ninja = tree.tool("ninja", "0", &[])?;
    let record = process::capture(
        ninja.current_dir(&tree.build).args(["-t", "deps"]),
        &[],
        Duration::from_secs(600),
    )?;
    let lines: BTreeSet<_> =
        record.stdout.lines().filter_map(|it| it.strip_prefix("    ")).collect();
    let files: Vec<_> = lines.iter().map(|it| without_parents(&tree.build.join(it))).collect();
    // A neighbour in the repository counts too, but none of the folders around the project.
    let (root, cache) = (&tree.job.project.root, Cache::open()?.path(""));
    let around =
        repository(root).or(root.parent().filter(|it| it.parent().is_some())).unwrap_or(root);
    let is_inside = |it: &&Path| {
        let is_near =
            it.starts_with(&tree.folder) || it.starts_with(around) && !it.starts_with(&cache);
        is_near && ![&tree.build, &tree.source].iter().any(|top| top.starts_with(it))
    };
    let folders: BTreeSet<_> =
        files.iter().flat_map(|it| it.ancestors().skip(1).take_while(is_inside)).collect();
    let mut found = Vec::new();
    for folder in folders {
        let licences = licences::within(folder, false).unwrap_or_default();
        if !licences.is_empty() {
            let name = last_part(folder).trim_end_matches("-src").to_owned();
            let id = Component::purl("generic", &plain_name(&name), None);
            let about = About { name: Some(name), ..About::default() };
            found.push(Component { id, about, licences, ..Component::default() });
        }
    }
    Ok(found)
}
