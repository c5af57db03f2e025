//! From what a C or C++ build left in its folders to artifacts in `bin` and `lib`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use super::install::install;
use super::tree::Tree;
use super::{Built, Kind, finish, run_path, vendored};
use crate::binary::{self, Binary, is_code};
use crate::project::settings::About;
use crate::support::files;
use crate::support::paths::{Real, last_part, name_of, program_name};

/// A program or a library that a build system says it makes.
pub struct Output {
    pub path: PathBuf,
    pub kind: Kind,
    pub is_installed: bool,
    /// Whether it belongs to a project that this one only uses.
    pub is_borrowed: bool,
}

impl From<&Binary> for Kind {
    fn from(binary: &Binary) -> Self {
        match binary.kind {
            binary::Kind::Executable => Self::Bin,
            binary::Kind::Library => Self::Cdylib,
            binary::Kind::Objects => Self::Staticlib,
        }
    }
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
        built.folders.push(self.folder.clone());
        let programs = outputs.iter().filter(|it| it.kind == Kind::Bin);
        built.programs.extend(programs.map(|it| program_name(&it.path)));
        for test in built.tests.iter_mut().filter(|it| it.package_folder == Path::new("")) {
            test.roots = vec![self.build.clone(), self.source.clone()];
            let program = Path::new(test.command.first().map_or("", String::as_str));
            test.is_portable =
                test.roots.iter().any(|it| program.starts_with(it)) && is_code(program);
            test.package_folder.clone_from(&self.package.folder);
        }

        let stage = self.folder.join(if self.job.is_release() { "release" } else { "out" });
        let _ = fs::remove_dir_all(&stage);
        fs::create_dir_all(&stage)?;
        let has_rules = outputs.iter().any(|it| it.is_installed && !it.is_borrowed);
        match rules.filter(|_| self.job.is_release() && has_rules) {
            Some((command, prefix)) => install(command, prefix, &outputs, &stage)?,
            None => {
                for output in
                    outputs.iter().filter(|it| self.is_wanted(it, &outputs, has_rules, built))
                {
                    place(output, &stage)?;
                    self.add_kernels(output, &stage)?;
                }
            }
        }
        let files = WalkDir::new(&stage).sort_by_file_name().into_iter();
        let is_shown =
            |it: &walkdir::DirEntry| !it.file_name().as_encoded_bytes().starts_with(b".");
        for entry in files.filter_entry(is_shown).collect::<Result<Vec<_>, _>>()? {
            let (path, file) = (entry.path().to_owned(), last_part(entry.path()));
            let place = name_of(path.strip_prefix(&stage)?).unwrap_or_default();
            // A rule may give a file another name.
            let renamed = || {
                let is_import_library = file.ends_with(".dll.a");
                let all = Binary::read(Some(&path).filter(|it| is_code(it) && !is_import_library)?)
                    .ok()?;
                all.iter().find(|it| it.arch == built.plan.target.arch).map(Kind::from)
            };
            let named = outputs
                .iter()
                .find(|it| real_name(&it.path) == file && is_code(&it.path) == is_code(&path));
            match named.map(|it| it.kind).or_else(renamed) {
                _ if entry.file_type().is_dir() => {}
                Some(kind) if !entry.path_is_symlink() => {
                    let library = file.strip_prefix("lib").unwrap_or(&file).split('.').next();
                    let short = library
                        .filter(|_| kind != Kind::Bin)
                        .unwrap_or(file.trim_end_matches(".exe"));
                    if kind != Kind::Staticlib {
                        run_path::settle(&path, &place)?;
                    }
                    let package = (&*name, self.package.folder.clone());
                    let artifact = built.artifact(kind, path, short, package);
                    built.artifacts.push(super::Artifact { place, ..artifact });
                }
                _ => {
                    let is_inside = path.real().is_ok_and(|real| real.starts_with(&stage));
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
        }
        // An editor must be led to the sources, and not to their copy.
        if let Some(file) =
            built.compile_commands.as_mut().filter(|_| self.source.starts_with(&self.folder))
        {
            let spelt =
                |path: &Path| serde_json::to_string(path).map(|it| it.trim_matches('"').to_owned());
            let (text, real) = (fs::read_to_string(&*file)?, spelt(&self.job.project.root)?);
            *file = self.folder.join("compile_commands.json");
            let text = text.replace(&spelt(&self.source)?, &real).replace("../source", &real);
            files::update(file, text.as_bytes(), None)?;
        }
        Ok(())
    }

    /// Whether `output` is a result of the build, and no test or part of another result.
    fn is_wanted(&self, output: &Output, all: &[&Output], has_rules: bool, built: &Built) -> bool {
        let mut tested = built.tests.iter().filter_map(|test| test.command.first());
        let below = output.path.strip_prefix(&self.folder).unwrap_or(&output.path);
        let is_test = tested.any(|it| Path::new(it) == output.path)
            && (has_rules || below.to_string_lossy().to_lowercase().contains("test"));
        match output.kind {
            _ if self.package.settings.smoke.mentions(&program_name(&output.path)) => true,
            Kind::Cdylib => true,
            _ if output.is_borrowed => false,
            _ if output.is_installed => true,
            Kind::Staticlib => all.iter().all(|it| it.is_borrowed || it.kind == Kind::Staticlib),
            Kind::Bin | Kind::Test => !is_test,
        }
    }

    /// Many builds copy their kernels beside the program, or into a folder there, for it to open.
    fn add_kernels(&self, output: &Output, stage: &Path) -> Result<()> {
        let Some(folder) = output
            .path
            .parent()
            .filter(|it| output.kind == Kind::Bin && !it.starts_with(&self.source))
        else {
            return Ok(());
        };
        for file in WalkDir::new(folder).max_depth(2).into_iter().flatten() {
            let to = stage.join("bin").join(file.path().strip_prefix(folder)?);
            if is_kernel(file.path()) && !to.exists() {
                files::copy(file.path(), &to)?;
            }
        }
        Ok(())
    }
}

pub fn is_kernel(file: &Path) -> bool {
    file.extension().is_some_and(|it| it == "cl" || it == "spv")
}

/// A versioned library has several names, of which one is the file's.
pub fn real_name(file: &Path) -> String {
    last_part(&file.real().unwrap_or_else(|_| file.to_owned()))
}

/// Puts `output` into `bin` or `lib`, with the links to it that lie beside it.
pub fn place(output: &Output, stage: &Path) -> Result<()> {
    let real = output.path.real()?;
    let (folder, name) = (stage.join(output.kind.folder(&real)), last_part(&real));
    let to = folder.join(&name);
    if to.exists() {
        ensure!(fs::read(&to)? == fs::read(&real)?, "the project builds two files called {name}");
        return Ok(());
    }
    fs::create_dir_all(&folder)?;
    fs::hard_link(&real, &to).or_else(|_| fs::copy(&real, &to).map(drop))?;
    if let Some((place, file)) = finish::import_library(&real) {
        files::copy(&file, &stage.join(place))?;
    }
    for beside in fs::read_dir(output.path.parent().context("it lies in a folder")?)? {
        let beside = beside?.path();
        if beside.is_symlink() && beside.real().is_ok_and(|it| it == real) {
            files::link(name.as_ref(), &folder.join(last_part(&beside)))?;
        }
    }
    Ok(())
}
