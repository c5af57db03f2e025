//! What can be learnt about a machine from its files, without running a driver.

pub mod android;
mod elf;
pub mod icd;
pub mod linker;
pub mod linux;
pub mod loaders;
pub mod program;
mod script;
pub mod system;
#[cfg(windows)]
pub mod windows;

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The folder that stands for `/`.
#[derive(Clone, Debug)]
pub struct Root(PathBuf);

impl Root {
    pub fn new(folder: Option<&Path>) -> Self {
        Self(folder.unwrap_or(Path::new("/")).to_owned())
    }

    /// Whether it is this machine, so that the kernel and its programs can be asked too.
    pub fn is_real(&self) -> bool {
        self.0 == Path::new("/")
    }

    pub fn path(&self, absolute: &str) -> PathBuf {
        self.0.join(absolute.trim_start_matches('/'))
    }

    fn has(&self, absolute: &str) -> bool {
        self.path(absolute).exists()
    }

    fn read(&self, absolute: &str) -> Option<String> {
        read(&self.path(absolute))
    }

    fn list(&self, absolute: &str) -> Vec<PathBuf> {
        list(&self.path(absolute))
    }

    /// What one of the system's own programs prints.
    fn ask(&self, program: &str, arguments: &[&str]) -> Option<String> {
        let mut command = Command::new(program);
        command.args(arguments).stdin(Stdio::null()).stderr(Stdio::null());
        let output = self.is_real().then(|| command.output().ok())??;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}

/// At most `limit` bytes of a regular file. Opening a pipe would wait for ever.
fn read_bytes(path: &Path, limit: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let file = path.is_file().then(|| File::open(path).ok())??;
    file.take(limit).read_to_end(&mut bytes).ok().map(|_| bytes)
}

fn read(path: &Path) -> Option<String> {
    read_bytes(path, 16 << 20).map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned())
}

/// A folder's entries, in order of name.
fn list(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// `path` past all links.
pub fn real(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.to_owned())
}

pub fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The value of `key` among lines of `key`, `separator` and a value.
fn field<'a>(lines: &'a str, key: &str, separator: char) -> Option<&'a str> {
    let value = lines.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(separator))?;
    Some(value.trim().trim_matches(['"', '\'']))
}

/// The zero-terminated strings of a binary file that contain `word`.
fn strings_with(bytes: &[u8], word: &str) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes);
    let around = |(start, _)| {
        let is_edge = |c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER;
        let (before, after) = text.split_at(start);
        let (before, after) = (before.rsplit(is_edge).next(), after.split(is_edge).next());
        [before, after].into_iter().flatten().collect()
    };
    text.match_indices(word).take(64).map(around).collect()
}
