//! What a build takes from conda-forge's packages, which must then travel with it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Built, Component, Kind, finish};
use crate::binary::{Binary, file_name};
use crate::project::settings::About;
use crate::toolchain::provision::conda::Package;
use crate::toolchain::provision::libraries::Libraries;

/// Puts beside each program and shared library those of `all` that it needs.
pub fn add(built: &mut Built, all: &[Libraries]) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    let mut shipped = BTreeSet::new();
    for artifact in built.artifacts.iter_mut().filter(|it| it.kind != Kind::Staticlib) {
        for (name, file) in needed(&artifact.path, all)? {
            let beside = artifact.path.with_file_name(name);
            finish::copy(&file, &beside)?;
            artifact.libraries.push(beside);
            shipped.insert(file);
        }
    }
    for test in built.tests.iter().filter(|it| it.is_portable) {
        let program = Path::new(&test.command[0]);
        for (name, file) in needed(program, all)? {
            finish::copy(&file, &program.with_file_name(name))?;
        }
    }
    let mut used = Vec::new();
    for libraries in all {
        for package in &libraries.packages {
            // What the compiler took from headers and static libraries leaves no trace.
            let is_used = |file: &PathBuf| {
                shipped.contains(&libraries.prefix.join(file))
                    || file.starts_with("include")
                    || file.extension().is_some_and(|it| it == "a")
            };
            if libraries.files(package)?.iter().any(is_used) {
                used.push(component(libraries, package));
            }
        }
    }
    for own in built.components.iter_mut().filter(|it| it.is_own) {
        own.uses.extend(used.iter().map(|it| it.id.clone()));
    }
    built.components.extend(used);
    Ok(())
}

/// What `user` needs, and what that needs, by the names under which it is asked for.
fn needed(user: &Path, all: &[Libraries]) -> Result<BTreeMap<String, PathBuf>> {
    let (mut found, mut queue) = (BTreeMap::new(), vec![user.to_owned()]);
    while let Some(user) = queue.pop() {
        for asked in Binary::read(&user)?.into_iter().flat_map(|it| it.needed) {
            let name = file_name(&asked.name);
            // A copy of OpenCL's loader would not see the machine's drivers.
            let is_machines = asked.name.starts_with('/') || name.starts_with("libOpenCL.");
            let mut files = all.iter().map(|it| it.prefix.join("lib").join(name));
            if let Some(file) = files.find(|it| it.is_file()).filter(|_| !is_machines)
                && found.insert(name.to_owned(), file.clone()).is_none()
            {
                queue.push(file);
            }
        }
    }
    Ok(found)
}

fn component(libraries: &Libraries, package: &Package) -> Component {
    let Package { name, version, licence, file, sha256, .. } = package.clone();
    let platform = file.split('/').next().unwrap_or_default();
    let purl = Component::purl("conda", &name, Some(&version));
    Component {
        id: format!("{purl}?channel=conda-forge&subdir={platform}"),
        about: About {
            name: Some(name),
            version: Some(version),
            license: licence,
            ..About::default()
        },
        licences: libraries.licence_files(package),
        sha256: Some(sha256),
        ..Component::default()
    }
}
