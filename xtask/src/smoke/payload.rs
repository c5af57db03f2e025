//! What travels to a machine, and under which names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clforge_targets::Target;

use super::files::{self, for_target, last_part};
use super::libraries;
use crate::machine::{Machine, Workspace};
use crate::project::Package;

pub const PROGRAMS: &str = "bin";
pub const LIBRARIES: &str = "lib";

#[derive(Clone, Debug)]
pub struct Payload {
    pub target: &'static Target,
    /// By their names in the run's folder.
    files: BTreeMap<String, PathBuf>,
    /// From the first word of a command to the name of its file.
    programs: BTreeMap<String, String>,
    /// The files whose libraries must come too.
    code: Vec<PathBuf>,
    pub library_dirs: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
}

impl Payload {
    pub fn new(target: &'static Target) -> Self {
        let (files, programs, env) = Default::default();
        Self { target, files, programs, code: Vec::new(), library_dirs: Vec::new(), env }
    }

    pub fn add_file(&mut self, path: &Path, name: &str) -> Result<()> {
        match self.files.insert(name.to_owned(), path.to_owned()) {
            Some(other) if other.canonicalize().ok() != path.canonicalize().ok() => {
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
        self.add_file(path, &name)?;
        self.programs.insert(word.to_owned(), name);
        self.add_libraries_of(path);
        Ok(())
    }

    pub fn add_library(&mut self, path: &Path) -> Result<()> {
        self.add_libraries_of(path);
        self.add_file(path, &format!("{LIBRARIES}/{}", last_part(path)))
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
        let checks = settings.smoke.checks.iter().map(|check| &check.run);
        for words in checks.chain(settings.smoke.tune.as_ref().map(|tune| &tune.run)) {
            let word = for_target(&words.program, self.target);
            let (path, name) = (folder.join(&word), files::name_of(Path::new(&word)));
            match name {
                _ if self.programs.contains_key(&word) || Path::new(&word).is_absolute() => {}
                Some(name) if path.is_file() => self.add_program_as(&path, &word, name)?,
                None if path.is_file() => self.add_program(&path, &word)?,
                _ if word.contains('/') => bail!("there is no program {}", path.display()),
                _ => {}
            }
        }
        Ok(())
    }

    /// The name in the run's folder of the program that commands call `word`.
    pub fn program(&self, word: &str) -> Option<&str> {
        self.programs.get(word).map(String::as_str)
    }

    pub fn program_words(&self) -> impl Iterator<Item = &str> {
        self.programs.keys().map(String::as_str)
    }

    /// The programs and libraries, of which some may be scripts.
    pub fn code(&self) -> &[PathBuf] {
        &self.code
    }

    pub fn deliver(&self, machine: &Machine, workspace: &Workspace) -> Result<()> {
        let mut folders = self.library_dirs.clone();
        folders.extend(self.code.iter().filter_map(|file| Some(file.parent()?.to_owned())));
        let needed = libraries::needed(&self.code, &folders, self.target, machine).into_iter();
        let mut files: BTreeMap<_, _> =
            needed.map(|(name, path)| (format!("{LIBRARIES}/{name}"), path)).collect();
        files.extend(self.files.clone());
        files.iter().try_for_each(|(name, path)| workspace.push(path, name).map(drop))
    }
}
