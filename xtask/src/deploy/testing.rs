//! Taking a project's own tests to a machine that may not see the project.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Payload, Stage};
use crate::builder::Test;
use crate::machine::{Job, Machine};
use crate::project::files::walk;
use crate::support::paths::name_of;

impl Payload {
    /// Adds the program of `test`, and each file or folder of the project that it names. With
    /// `stays`, it runs where it lies.
    pub fn add_test(&mut self, test: &Test, stays: bool) -> Result<()> {
        let program = Path::new(&test.command[0]);
        if stays {
            self.add_libraries_of(program);
            return Ok(());
        }
        self.add_program(program, &test.command[0])?;
        let words = test.command[1..]
            .iter()
            .chain(&test.needs)
            .chain(test.variables.iter().map(|it| &it.1));
        for (_, path, name) in words.filter_map(|word| named(test, word)) {
            let mut found = Vec::new();
            walk(&path, &name, &mut found)?;
            found.retain(|(_, inner)| !inner[name.len()..].contains("/."));
            found.iter().try_for_each(|(path, name)| self.add_file(path, name))?;
        }
        Ok(())
    }
}

impl Stage<'_> {
    pub fn test(&self, test: &Test, stays: bool) -> Job {
        let here = test.folder.to_string_lossy();
        let folder = if stays { &here } else { self.workspace.folder() };
        let moved = |word: &String| match named(test, word).filter(|_| !stays) {
            _ if *word == here => folder.to_owned(),
            Some((before, _, name)) => format!("{before}{}", self.workspace.path(&name)),
            None => word.clone(),
        };
        let job = self.job(&test.command[0]).args(test.command[1..].iter().map(moved));
        job.envs(test.variables.iter().map(|(name, value)| (name.clone(), moved(value))))
            .in_folder(folder)
    }
}

/// Why `test` is left out on `machine`.
pub fn obstacle(test: &Test, machine: &Machine, is_here: bool) -> Option<String> {
    let name = &test.name;
    if test.is_disabled {
        return Some(format!("`{name}` is disabled"));
    }
    let program = test.command.first().filter(|_| !test.is_portable && !is_here)?;
    Some(format!("`{name}` starts {program}, which was not built for {machine}"))
}

/// The text before a path in `word`, that path, and its name on another machine. It is a file or a
/// folder of the project.
fn named<'a>(test: &Test, word: &'a str) -> Option<(&'a str, PathBuf, String)> {
    let (before, written) = word.split_at(word.find('=').map_or(0, |at| at + 1));
    let path = crate::support::paths::without_parents(&test.folder.join(written));
    let (index, root) = test.roots.iter().enumerate().find(|(_, root)| path.starts_with(root))?;
    let name = match path.strip_prefix(&test.folder) {
        Ok(below) if Path::new(written).is_relative() => name_of(below)?,
        _ => format!("{}/{}", ["build", "source"][index], name_of(path.strip_prefix(root).ok()?)?),
    };
    let is_whole = test.roots.contains(&path) && index == 0 || path == test.folder;
    (path.exists() && !is_whole).then_some((before, path, name))
}
