//! Refusing the flags and settings that could have no effect on a subject.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::subject::Source;
use crate::machine::check_variable;
use crate::project::Project;
use crate::support::console::Usage;
use crate::toolchain::Options;

pub fn check_for_archive(source: &Source) -> Result<()> {
    if let Some(name) = source.build.options.given().next() {
        bail!(Usage(format!("{name} cannot change an archive, which is built: give it to `dist`")));
    }
    Ok(())
}

pub fn check_for_project(Source { build, .. }: &Source, project: &Project) -> Result<()> {
    // The audit reads the minimums too.
    let flags = build.options.given();
    let flags = flags.filter(|it| !Options::MINIMUMS.contains(it));
    let flag = flags.chain(build.build_dir.as_ref().map(|_| "--build-dir")).next();
    let word = flag.or(build.arguments.first().map(String::as_str));
    if let Some(word) = word.filter(|_| !project.is_built()) {
        bail!(Usage(format!(
            "`{word}` shapes a build, and this project has no Cargo.toml, CMakeLists.txt, \
             meson.build or `build.command`"
        )));
    }
    Ok(())
}

pub fn check_settings(project: &Project) -> Result<()> {
    let mut variables = BTreeMap::new();
    for package in &project.packages {
        let (name, smoke) = (&package.name, &package.settings.smoke);
        smoke.check_placeholders().with_context(|| format!("in the settings of `{name}`"))?;
        for program in &smoke.programs {
            let is_name = crate::support::paths::last_part(program.as_ref()) == *program
                && !program.is_empty();
            ensure!(
                is_name,
                "`{program}` in `smoke.programs` is no file's name: leave its folder out"
            );
        }
        for (variable, value) in &smoke.env {
            check_variable(variable).context("in `smoke.env`")?;
            let (first, its) = *variables.entry(variable).or_insert((name, value));
            ensure!(
                its == value,
                "packages `{first}` and `{name}` set {variable} differently in `smoke.env`: give \
                 it one value, or take one package at a time"
            );
        }
    }
    Ok(())
}
