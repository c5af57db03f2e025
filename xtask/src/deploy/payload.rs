//! What travels to a machine, and under which names.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clforge_targets::Target;

use super::libraries;
use crate::binary::is_code;
use crate::machine::{Machine, Workspace};
use crate::project::files::for_target;
use crate::project::settings::{Check, Words};
use crate::project::{Package, files};
use crate::support::paths::{Real, is_dll, last_part};

pub const PROGRAMS: &str = "bin";
pub const LIBRARIES: &str = "lib";

/// Windows looks beside the program before it looks among its own libraries.
fn library_place(name: &str) -> String {
    format!("{}/{name}", if is_dll(name.as_ref()) { PROGRAMS } else { LIBRARIES })
}

#[derive(Clone, Debug)]
pub struct Payload {
    pub target: &'static Target,
    /// By their names in the run's folder.
    files: BTreeMap<String, PathBuf>,
    /// From the first word of a command to the name of its file.
    programs: BTreeMap<String, String>,
    /// The names of the project's own programs, whether or not this build has them.
    pub own: BTreeSet<String>,
    /// Whether those are artifacts, whose place only the builder knows.
    pub has_artifacts: bool,
    /// Whether it is an archive's, to which nothing is added: neither a library nor a search path.
    pub is_whole: bool,
    /// For the programs of the packages that list no checks.
    pub starts: Vec<Check>,
    /// The files whose libraries must come too.
    code: Vec<PathBuf>,
    pub library_dirs: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
}

impl Payload {
    pub fn new(target: &'static Target) -> Self {
        let (files, programs, own, has_artifacts, is_whole) = Default::default();
        let (starts, code, library_dirs, env) = Default::default();
        Self {
            target,
            files,
            programs,
            own,
            has_artifacts,
            is_whole,
            starts,
            code,
            library_dirs,
            env,
        }
    }

    pub fn add_file(&mut self, path: &Path, name: &str) -> Result<()> {
        match self.files.insert(name.to_owned(), path.to_owned()) {
            Some(other) if other.real().ok() != path.real().ok() => {
                bail!("{} and {} would both arrive as {name}", other.display(), path.display())
            }
            _ => Ok(()),
        }
    }

    /// Adds a file or a whole folder under the last part of its path, and gives that name.
    pub fn add_pushed(&mut self, path: &Path) -> Result<String> {
        let (name, mut found) = (last_part(path), Vec::new());
        files::walk(path, &name, &mut found)?;
        ensure!(!found.is_empty(), "{} holds no file, and only files are sent", path.display());
        found.iter().try_for_each(|(path, name)| self.add_file(path, name))?;
        Ok(name)
    }

    /// Adds a program that commands call `word`.
    pub fn add_program(&mut self, path: &Path, word: &str) -> Result<()> {
        self.add_program_as(path, word, format!("{PROGRAMS}/{}", last_part(path)))
    }

    fn add_program_as(&mut self, path: &Path, word: &str, name: String) -> Result<()> {
        // A shell takes an empty file for a script that succeeds.
        ensure!(!path.metadata().is_ok_and(|it| it.len() == 0), "{} is empty", path.display());
        self.add_file(path, &name)?;
        self.programs.insert(word.to_owned(), name);
        self.add_libraries_of(path);
        Ok(())
    }

    pub fn add_library(&mut self, path: &Path) -> Result<()> {
        self.add_libraries_of(path);
        self.add_file(path, &library_place(&last_part(path)))
    }

    pub fn add_libraries_of(&mut self, path: &Path) {
        if !self.code.iter().any(|known| known == path) {
            self.code.push(path.to_owned());
        }
    }

    /// Adds the files, library folders and variables that a package lists.
    pub fn add_settings(&mut self, Package { folder, settings, .. }: &Package) -> Result<()> {
        for (path, name) in settings.smoke.find_files(folder, self.target)? {
            self.add_file(&path, &name)?;
        }
        let folders = settings.smoke.library_dirs.iter();
        self.library_dirs.extend(folders.map(|name| folder.join(for_target(name, self.target))));
        self.env.extend(settings.smoke.env.clone());
        Ok(())
    }

    /// Adds the programs that a package's commands name by their paths.
    pub fn add_commands(&mut self, Package { folder, settings, .. }: &Package) -> Result<()> {
        self.own.extend(settings.smoke.programs.iter().cloned());
        for words in settings.smoke.commands() {
            let word = for_target(&words.program, self.target);
            let (path, name) =
                (folder.join(&word), crate::support::paths::name_of(Path::new(&word)));
            match name {
                // An artifact. A path may mean another file in each package.
                _ if !word.contains('/') && self.program(&word).is_some_and(|it| it != word) => {}
                _ if self.is_other_copy(&path) => {
                    let name = last_part(&path);
                    bail!("{} is not this build of `{name}`: start it as `{name}`", path.display())
                }
                _ if Path::new(&word).is_absolute() => {}
                Some(name) if path.is_file() => self.add_program_as(&path, &word, name)?,
                None if path.is_file() => self.add_program(&path, &word)?,
                _ if word.contains('/') => bail!("there is no program {}", path.display()),
                _ => {}
            }
        }
        Ok(())
    }

    fn is_other_copy(&self, path: &Path) -> bool {
        let name = last_part(path);
        let built = self.program(&name).map(|name| &self.files[name]);
        let is_built = built.is_some_and(|it| same_file::is_same_file(it, path).unwrap_or(false));
        self.has_artifacts && self.own.contains(&name) && is_code(path) && !is_built
    }

    /// Refuses a command for which one of the machine's programs would stand in for the project's.
    pub fn check_command(&self, words: &Words) -> Result<()> {
        let word = for_target(&words.program, self.target);
        if self.programs.contains_key(&word)
            || self.files.contains_key(&format!("{PROGRAMS}/{word}"))
        {
            return Ok(());
        }
        let is_namesake = |(name, path): &(&String, &PathBuf)| {
            last_part(name.as_ref()) == word && (is_code(path) || self.code.contains(path))
        };
        if let Some((name, _)) = self.files.iter().find(is_namesake) {
            bail!("`{word}` would be looked up on PATH: write `./{name}` for the project's own");
        }
        ensure!(
            !self.own.contains(&word),
            "`{word}` is a program of the project, and this build lacks it: give cargo its \
             `required-features`, its package or --examples, or give it an install rule"
        );
        Ok(())
    }

    /// The files on this machine that it takes along.
    pub fn sources(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.values().chain(&self.code)
    }

    /// The name in the run's folder of the program that commands call `word`.
    pub fn program(&self, word: &str) -> Option<&str> {
        self.programs.get(word).map(String::as_str)
    }

    /// Whether a command starts one of the project's scripts.
    pub fn is_script(&self, words: &Words) -> bool {
        let file = self.program(&for_target(&words.program, self.target)).map(|it| &self.files[it]);
        file.is_some_and(|it| !is_code(it) && it.extension().is_none_or(|end| end != "exe"))
    }

    pub fn program_words(&self) -> impl Iterator<Item = &str> {
        self.programs.keys().map(String::as_str)
    }

    /// The programs and libraries, of which some may be scripts.
    pub fn code(&self) -> &[PathBuf] {
        &self.code
    }

    /// The names in the run's folder of the libraries that the project ships.
    pub fn libraries(&self) -> impl Iterator<Item = &str> {
        let is_library = |(name, path): &(&String, &PathBuf)| {
            Path::new(name).parent() == Some(Path::new(LIBRARIES)) && is_code(path)
        };
        self.files.iter().filter(is_library).map(|(name, _)| &**name)
    }

    /// Its files and the libraries that they need on `machine`, by their names in the run's folder.
    pub fn files_for(&self, machine: &Machine) -> BTreeMap<String, PathBuf> {
        let mut folders = self.library_dirs.clone();
        folders.extend(self.code.iter().filter_map(|file| Some(file.parent()?.to_owned())));
        let lacking = if self.is_whole { &[][..] } else { &self.code };
        let needed = libraries::needed(lacking, &folders, self.target, machine).into_iter();
        let mut files: BTreeMap<_, _> =
            needed.map(|(name, path)| (library_place(&name), path)).collect();
        files.extend(self.files.clone());
        files
    }

    pub fn deliver(&self, machine: &Machine, workspace: &Workspace) -> Result<()> {
        let files = self.files_for(machine);
        files.iter().try_for_each(|(name, path)| workspace.push(path, name).map(drop))?;
        // A script would otherwise find an installed copy further along its PATH.
        let lacking = self.own.iter().map(|name| format!("{PROGRAMS}/{name}"));
        workspace.forbid(&lacking.filter(|name| !files.contains_key(name)).collect::<Vec<_>>())
    }
}
