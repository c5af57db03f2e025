//! One small C and C++ project, taken through every verb by CMake, by Meson and by make.

#![cfg(target_os = "linux")]

mod building;
mod habits;
mod leftovers;
mod libraries;
mod releases;
mod settings;
mod testing;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::{Ran, run, write};
use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

const CMAKE: &str = "CMakeLists.txt";
const MESON: &str = "meson.build";
const MAKE: &str = "Makefile";
const SYSTEMS: [&str; 3] = [CMAKE, MESON, MAKE];

const FOR_MAKE: &str = r#"
[project]
version = "1.2.3"
[build]
command = "make"
outputs = ["doubler", "lib*.so"]
tests = ["./reads data/factor.txt"]
"#;

struct Project {
    scratch: TempDir,
    system: &'static str,
    folder: PathBuf,
}

impl Project {
    /// The fixture with only the build files of `system`.
    fn new(system: &'static str) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let this = Self { folder: scratch.path().join("a client/doubler"), scratch, system };
        for (name, bytes) in
            files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/builders/project"))
        {
            if SYSTEMS.iter().all(|other| *other == system || !name.ends_with(other)) {
                write(this.folder.join(name), bytes);
            }
        }
        if system == MAKE {
            this.settings("");
        }
        this
    }

    fn settings(&self, text: &str) {
        let own = if self.system == MAKE { FOR_MAKE } else { "" };
        write(self.folder.join("clforge.toml"), format!("{text}\n{own}"));
    }

    /// The argument that makes the library multiply by `factor`.
    fn factor(&self, factor: u32) -> String {
        format!("{}FACTOR={factor}", if self.system == MAKE { "" } else { "-D" })
    }

    /// Its builds go with the project, and what is fetched stays in the usual cache.
    fn clforge(&self, line: &str) -> Command {
        let (verb, rest) = line.split_once(' ').unwrap_or((line, ""));
        let mut command = Command::new(env!("CARGO_BIN_EXE_clforge"));
        command.current_dir(&self.folder).arg(verb);
        if verb != "init" && !rest.contains("--archive") {
            command.arg("--build-dir").arg(self.scratch.path().join("builds"));
        }
        command.args(rest.split_whitespace());
        command
    }

    fn run(&self, line: &str) -> Ran {
        run(&mut self.clforge(line))
    }

    /// What the program prints, as `build` with `arguments` leaves it.
    fn says(&self, arguments: &str) -> String {
        let built = self.run(&format!("build --json {arguments}")).success().json();
        let program = built["artifacts"][0]["path"].as_str().unwrap();
        run(Command::new(program).current_dir("/")).success().stdout
    }
}

/// Each file below `folder`, by its relative path.
fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let paths = WalkDir::new(folder).into_iter().map(|it| it.unwrap().into_path());
    let name = |path: &Path| path.strip_prefix(folder).unwrap().display().to_string();
    paths.filter(|it| it.is_file()).map(|it| (name(&it), fs::read(&it).unwrap())).collect()
}

/// Two keys of each item of `list`, as `a:b a:b`.
fn pairs(list: &Value, first: &str, second: &str) -> String {
    let pair =
        |it: &Value| format!("{}:{}", it[first].as_str().unwrap(), it[second].as_str().unwrap());
    list.as_array().unwrap().iter().map(pair).collect::<Vec<_>>().join(" ")
}
