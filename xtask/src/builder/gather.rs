//! From what a C or C++ build left in its folders to artifacts in `bin` and `lib`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::tree::Tree;
use super::{Built, Kind, vendored};
use crate::binary::{Binary, file_name};
use crate::project::settings::About;
use crate::support::cache::Cache;
use crate::support::paths::{last_part, name_of};
use crate::support::{files, progress};

/// A program or a library that a build system says it makes.
pub struct Output {
    pub path: PathBuf,
    pub kind: Kind,
    pub is_installed: bool,
    /// Whether it belongs to a project that this one only uses.
    pub is_borrowed: bool,
}

impl Tree<'_> {
    /// `rules` are the command that installs below `DESTDIR`, and its prefix.
    pub fn gather(
        &self,
        about: About,
        outputs: &[Output],
        rules: Option<(Command, &str)>,
        built: &mut Built,
    ) -> Result<()> {
        let about = self.package.settings.project.clone().or(about);
        let name = about.name.clone().unwrap_or_else(|| self.package.name.clone());
        let outputs: Vec<_> = outputs.iter().filter(|it| it.path.is_file()).collect();
        let programs = outputs.iter().filter(|it| it.kind == Kind::Bin);
        built.programs.extend(programs.map(|it| last_part(&it.path)));
        for test in built.tests.iter_mut().filter(|it| it.package_folder == Path::new("")) {
            let program = Path::new(test.command.first().map_or("", String::as_str));
            test.is_portable = program.starts_with(&self.build) && crate::binary::is_code(program);
            test.package_folder.clone_from(&self.package.folder);
            test.roots = vec![self.build.clone(), self.source.clone()];
        }

        let stage = self.folder.join(if self.job.is_release() { "release" } else { "out" });
        let _ = fs::remove_dir_all(&stage);
        fs::create_dir_all(&stage)?;
        match rules.filter(|_| self.job.is_release() && outputs.iter().any(|it| it.is_installed)) {
            Some((command, prefix)) => self.install(command, prefix, &outputs, &stage)?,
            None => {
                let wanted = outputs.iter().filter(|it| self.is_wanted(it, &outputs, &name, built));
                wanted.into_iter().try_for_each(|output| place(output, &stage))?;
            }
        }
        let files = WalkDir::new(&stage).sort_by_file_name().into_iter();
        let is_shown =
            |it: &walkdir::DirEntry| !it.file_name().as_encoded_bytes().starts_with(b".");
        for entry in files.filter_entry(is_shown).collect::<Result<Vec<_>, _>>()? {
            let (path, file) = (entry.path().to_owned(), last_part(entry.path()));
            let place = name_of(path.strip_prefix(&stage)?).unwrap_or_default();
            match outputs.iter().find(|it| real_name(&it.path) == file) {
                _ if entry.file_type().is_dir() => {}
                Some(output) if !entry.path_is_symlink() => {
                    let short = match output.kind {
                        Kind::Bin => file.trim_end_matches(".exe"),
                        _ => file
                            .strip_prefix("lib")
                            .unwrap_or(&file)
                            .split('.')
                            .next()
                            .unwrap_or_default(),
                    };
                    let artifact = built.artifact(
                        output.kind,
                        path,
                        short,
                        (&name, self.package.folder.clone()),
                    );
                    built.artifacts.push(super::Artifact { place, ..artifact });
                }
                _ => {
                    let is_inside = path.canonicalize().is_ok_and(|real| real.starts_with(&stage));
                    ensure!(
                        is_inside && !path.read_link().is_ok_and(|to| to.is_absolute()),
                        "the install rules make {place} a link to something outside the release"
                    );
                    built.files.insert(place, path);
                }
            }
        }
        if self.job.is_release() {
            built.components.extend(vendored::components(self, built.compile_commands.is_some())?);
        } else {
            let code = built.artifacts.iter().filter(|it| it.kind != Kind::Staticlib);
            let entries = code.flat_map(|it| Binary::read(&it.path).unwrap_or_default());
            let entries = entries.flat_map(|binary| binary.run_paths);
            built.padding = entries.filter(|it| it.bytes().all(|letter| letter == b'X')).collect();
        }
        Ok(())
    }

    /// Whether `output` is a result of the build, and no test or part of another result.
    fn is_wanted(&self, output: &Output, all: &[&Output], project: &str, built: &Built) -> bool {
        let name = last_part(&output.path);
        let own = |kind| all.iter().filter(|it| it.kind == kind && !it.is_borrowed).count();
        let is_test = || {
            let mut programs = built.tests.iter().filter_map(|test| test.command.first());
            programs.any(|it| Path::new(it) == output.path)
                && !name.eq_ignore_ascii_case(project)
                && (own(Kind::Bin) + own(Kind::Cdylib) > 1 || all.iter().any(|it| it.is_installed))
        };
        match output.kind {
            _ if output.is_installed || self.package.settings.smoke.mentions(&name) => true,
            Kind::Cdylib => true,
            Kind::Staticlib => !output.is_borrowed && own(Kind::Bin) + own(Kind::Cdylib) == 0,
            Kind::Bin | Kind::Test => !output.is_borrowed && !is_test(),
        }
    }

    fn install(
        &self,
        mut rules: Command,
        prefix: &str,
        outputs: &[&Output],
        stage: &Path,
    ) -> Result<()> {
        let whole = self.folder.join("installed");
        let _ = fs::remove_dir_all(&whole);
        progress::status("Installing", format_args!("into {}", stage.display()));
        crate::support::process::read(
            rules.env("DESTDIR", &whole),
            std::time::Duration::from_secs(3600),
        )?;
        let prefix: PathBuf = Path::new(prefix)
            .components()
            .filter(|it| matches!(it, std::path::Component::Normal(_)))
            .collect();
        for entry in WalkDir::new(&whole).into_iter().collect::<Result<Vec<_>, _>>()? {
            let below = entry.path().strip_prefix(&whole)?;
            let to = stage.join(below.strip_prefix(&prefix).unwrap_or(below));
            if !entry.file_type().is_dir() {
                fs::create_dir_all(to.parent().unwrap_or(stage))?;
                fs::rename(entry.path(), &to)?;
                self.forget_cache(&to)?;
            }
        }
        // A rule is often missing for a shared library that an installed program needs.
        let mut queue: Vec<_> = outputs.iter().filter(|it| it.is_installed).collect();
        let mut left: Vec<_> =
            outputs.iter().filter(|it| !it.is_installed && it.kind == Kind::Cdylib).collect();
        while let Some(user) = queue.pop().map(|it| Binary::read(&it.path).unwrap_or_default()) {
            let is_needed = |library: &mut &&Output| {
                let mut needed = user.iter().flat_map(|it| &it.needed);
                needed.any(|it| {
                    real_name(&library.path.with_file_name(file_name(&it.name)))
                        == real_name(&library.path)
                })
            };
            for library in left.extract_if(.., is_needed) {
                place(library, stage)?;
                queue.push(library);
            }
        }
        Ok(())
    }

    /// An installed CMake package or pkg-config file names the OpenCL library that it was linked
    /// with, which lies in this machine's cache.
    fn forget_cache(&self, file: &Path) -> Result<()> {
        let (library, prefix) = match file.extension().and_then(|it| it.to_str()) {
            _ if file.is_symlink() => return Ok(()),
            Some("cmake") => ("OpenCL", "$${_IMPORT_PREFIX}"),
            Some("pc") => ("-lOpenCL", "$${prefix}"),
            _ => return Ok(()),
        };
        let cache = regex_lite::escape(&Cache::open()?.path("").to_string_lossy());
        let libraries =
            regex_lite::Regex::new(&format!(r#"{cache}[^\s;">]*/(lib)?OpenCL[^\s;">]*"#))?;
        let folders = regex_lite::Regex::new(&format!(r#"{cache}[^\s;">]*"#))?;
        let Ok(text) = fs::read_to_string(file) else { return Ok(()) };
        let text = folders.replace_all(&libraries.replace_all(&text, library), prefix).into_owned();
        files::update(file, text.as_bytes(), None).map(drop)
    }
}

/// A versioned library has several names, of which one is the file's.
fn real_name(file: &Path) -> String {
    last_part(&file.canonicalize().unwrap_or_else(|_| file.to_owned()))
}

/// Puts `output` into `bin` or `lib`, with the links to it that lie beside it.
fn place(output: &Output, stage: &Path) -> Result<()> {
    let real = output.path.canonicalize()?;
    let (folder, name) =
        (stage.join(if output.kind == Kind::Bin { "bin" } else { "lib" }), last_part(&real));
    let to = folder.join(&name);
    if to.exists() {
        ensure!(fs::read(&to)? == fs::read(&real)?, "the project builds two files called {name}");
        return Ok(());
    }
    fs::create_dir_all(&folder)?;
    fs::hard_link(&real, &to).or_else(|_| fs::copy(&real, &to).map(drop))?;
    for beside in fs::read_dir(output.path.parent().context("it lies in a folder")?)? {
        let beside = beside?.path();
        if beside.is_symlink() && beside.canonicalize().is_ok_and(|it| it == real) {
            files::link(name.as_ref(), &folder.join(last_part(&beside)))?;
        }
    }
    Ok(())
}
