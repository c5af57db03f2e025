//! How this program starts another copy of itself.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

#[derive(Clone, Debug)]
pub struct Launcher {
    program: PathBuf,
    arguments: Vec<OsString>,
}

impl Launcher {
    /// This program, with `verb` before the probe's own arguments.
    ///
    /// When it was started through a dynamic linker, as under Termux or with a runtime that
    /// brings its own C library, the copies are started in the same way.
    pub fn current(verb: &[&str]) -> Self {
        let program =
            env::current_exe().unwrap_or_else(|_| env::args_os().next().unwrap_or_default().into());
        let name = program.file_name().unwrap_or_default().to_string_lossy();
        let is_linker = name.starts_with("ld-") || name == "linker" || name == "linker64";
        let mut arguments = if is_linker { linker_arguments() } else { Vec::new() };
        arguments.extend(verb.iter().map(OsString::from));
        Self { program, arguments }
    }

    pub(crate) fn through(&self, emulator: &str) -> Self {
        let words = std::iter::once(self.program.clone().into()).chain(self.arguments.clone());
        Self { program: emulator.into(), arguments: words.collect() }
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments);
        command
    }

    /// What the dynamic linker was told to search in place of `LD_LIBRARY_PATH`.
    pub(crate) fn library_path(&self) -> Option<&str> {
        self.arguments.iter().skip_while(|word| *word != "--library-path").nth(1)?.to_str()
    }
}

/// The linker's options and the program's path: the kernel's record has them, and `argv` does not.
fn linker_arguments() -> Vec<OsString> {
    let line = fs::read_to_string("/proc/self/cmdline").unwrap_or_default();
    let words: Vec<&str> = line.split_terminator('\0').skip(1).collect();
    let own = env::args_os().len().saturating_sub(1);
    words[..words.len().saturating_sub(own)].iter().map(OsString::from).collect()
}
