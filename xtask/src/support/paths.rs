//! Paths and file names, in the spellings that other programs are told.

use std::path::{Component, Path, PathBuf};

pub trait Real {
    /// As `canonicalize`, without the `\\?\` of Windows, which compilers and CMake do not take.
    fn real(&self) -> std::io::Result<PathBuf>;
}

impl Real for Path {
    fn real(&self) -> std::io::Result<PathBuf> {
        dunce::canonicalize(self)
    }
}

/// The absolute `path` with each `..` resolved as the system does it, and its other links kept.
///
/// zig would drop the name before a `..`: that is another folder after a link, and never the
/// spelling that it was told to replace.
pub fn without_parents(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir {
            plain.push(part);
            continue;
        }
        if plain.is_symlink() {
            plain = plain.real().unwrap_or(plain);
        }
        plain.pop();
    }
    plain
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_parent_is_that_of_the_real_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("far/deep")).unwrap();
        symlink("far/deep", root.join("link")).unwrap();
        for (given, plain) in [
            ("far/deep/../../new", "new"),
            ("link/../new", "far/new"),
            ("far/../link/new", "link/new"),
            ("absent/../new", "new"),
        ] {
            assert_eq!(without_parents(&root.join(given)), root.join(plain));
        }
        assert_eq!(without_parents(Path::new("/../new")), Path::new("/new"));
    }
}

/// A relative path that only leads down, with `/` between its parts.
pub fn name_of(path: &Path) -> Option<String> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    let parts: Vec<_> = parts.map(|part| part.as_os_str().to_string_lossy()).collect();
    goes_only_down(path).then(|| parts.join("/"))
}

/// This program's file. Termux may start it through Android's linker, which the kernel then takes
/// for the program.
pub fn own_program() -> std::io::Result<PathBuf> {
    let program = std::env::current_exe()?;
    let is_linker = program.ends_with("linker64") || program.ends_with("linker");
    match std::env::args_os().next().filter(|_| is_linker) {
        Some(named) => which::which(named).map_err(std::io::Error::other),
        None => Ok(program),
    }
}

/// The last part of `path`, also where that is written `.` or `..`.
pub fn last_part(path: &Path) -> String {
    let real = || Some(path.canonicalize().ok()?.file_name()?.to_owned());
    let name = path.file_name().map(ToOwned::to_owned).or_else(real);
    name.unwrap_or_default().to_string_lossy().into_owned()
}

/// The name by which commands call the program in `file`.
pub fn program_name(file: &Path) -> String {
    last_part(file).trim_end_matches(".exe").to_owned()
}

pub fn is_dll(file: &Path) -> bool {
    file.extension().is_some_and(|it| it.eq_ignore_ascii_case("dll"))
}

pub fn goes_only_down(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// A name that any file system takes.
pub fn plain_name(text: &str) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}
