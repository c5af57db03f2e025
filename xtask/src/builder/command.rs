//! Building with a command that the settings name, such as `make`.

use std::path::Path;
use std::{fs, process};

use anyhow::{Context, Result, bail, ensure};
use clforge_targets::{Family, Target};

use super::gather::Output;
use super::tree::{Sharing, Tree};
use super::{Builder, Built, Distribution, Job, Kind, Test, mirror};
use crate::binary::Binary;
use crate::project::Package;
use crate::project::files::for_target;
use crate::project::settings::{About, Words};
use crate::toolchain::{Prepared, export};

pub const HOW_TO_NAME: &str = r#"[build]
command = "make"
outputs = ["my-program", "libmine.so"]"#;

pub struct Command<'a> {
    pub package: &'a Package,
    pub words: &'a Words,
}

impl Builder for Command<'_> {
    fn command(&self, job: &Job, target: &Target) -> Vec<String> {
        // In a crate, what follows `--` is cargo's.
        let given = job.request.arguments.iter().filter(|_| job.project.target_dir().is_none());
        let kept = self.package.settings.build.arguments(target);
        words(self.words, target).into_iter().chain(kept).chain(given.cloned()).collect()
    }

    fn build(&self, job: &Job, prepared: &Prepared, built: &mut Built) -> Result<()> {
        let (settings, target) = (&self.package.settings.build, &prepared.plan.target);
        let mut tree = Tree::open(job, prepared, self.package)?;
        let line = self.command(job, target);
        let mut command = process::Command::new(&line[0]);
        if let [shell, flag, script] = &words(self.words, target)[..]
            && flag == "-c"
            && line.len() > 3
        {
            bail!(
                "`{shell} -c` would drop `{}`: write [{shell:?}, \"-c\", '{script} \"$@\"', {shell:?}]",
                line[3]
            );
        }
        let changed =
            tree.has_changed(command.args(&self.words.arguments).args(tree.arguments(&[])?), &[])?;
        if !settings.in_source {
            tree.source = mirror::update(&tree, changed.is_some())?;
        }
        tree.build = tree.source.clone();
        let mut command = process::Command::new(locate(&line[0], &tree.source));
        command.args(&line[1..]).current_dir(&tree.source).envs(export::variables(prepared));
        // These beat a Makefile's own `CC = gcc`, which the environment does not.
        let tools =
            [("CC", &prepared.tools.cc), ("CXX", &prepared.tools.cxx), ("AR", &prepared.tools.ar)];
        let tools = tools.map(|(name, tool)| {
            format!("{name}={}", tool.display().to_string().replace(' ', "\\ "))
        });
        if !settings.outputs.is_empty() {
            let own = std::env::var("MAKEFLAGS").unwrap_or_default();
            // In the sources lie the objects of whichever target was built last.
            let always = if settings.in_source { "-B" } else { "" };
            command.env("MAKEFLAGS", format!("{own} {always} {}", tools.join(" ")));
        }
        let has_library = settings.outputs.iter().any(|it| it.contains(".so"));
        let shares = match has_library {
            true if settings.outputs.len() > 1 || settings.outputs[0].contains('*') => {
                Sharing::CxxLibrary
            }
            // Android before 7 complains of a RUNPATH at each start.
            false if target.family == Family::Android => Sharing::Nothing,
            _ => Sharing::Folders,
        };
        tree.relocate(&mut command, settings.outputs.is_empty(), shares)?;
        tree.run(&mut command)?;
        changed.iter().try_for_each(|stamp| tree.remember(stamp))?;
        let mut outputs = Vec::new();
        for pattern in settings.outputs.iter().map(|it| for_target(it, target)) {
            let found = matched(&tree.source, &pattern);
            outputs.extend(
                found.with_context(|| format!("cannot use `{pattern}` of `build.outputs`"))?,
            );
        }
        built.tests.extend(settings.tests.iter().map(|test| {
            let mut command = words(test, target);
            let name = command.join(" ");
            command[0] = locate(&command[0], &tree.source).display().to_string();
            Test {
                name,
                command,
                folder: tree.source.clone(),
                skips_with: Some(77),
                ..Test::default()
            }
        }));
        tree.gather(About::default(), &outputs, None, built)
    }

    fn distributions(&self, job: &Job) -> Result<Vec<Distribution>> {
        Distribution::single(job, |_| Ok(About::default()))
    }
}

fn words(written: &Words, target: &Target) -> Vec<String> {
    Vec::from(written.clone()).iter().map(|word| for_target(word, target)).collect()
}

fn locate(program: &str, folder: &Path) -> std::path::PathBuf {
    if program.contains('/') { folder.join(program).components().collect() } else { program.into() }
}

fn matched(folder: &Path, pattern: &str) -> Result<Vec<Output>> {
    let root = glob::Pattern::escape(&folder.to_string_lossy());
    let mut outputs = Vec::new();
    for path in glob::glob(&format!("{root}/{pattern}"))? {
        let path = path?;
        ensure!(
            fs::metadata(&path)?.modified()? != mirror::LONG_AGO,
            "the command did not make {}: it was among the sources",
            path.strip_prefix(folder)?.display()
        );
        let code = Binary::read(&path).context("name other files in `dist.files`")?;
        let kind = Kind::from(&code[0]);
        outputs.push(Output { path, kind, is_installed: true, is_borrowed: false });
    }
    ensure!(!outputs.is_empty(), "the command made nothing that matches it");
    Ok(outputs)
}
