//! The verbs `build` and `targets`, on small crates, with the real compilers and linkers.

#![cfg(target_os = "linux")]

mod android;
mod desktop;
mod native;
mod ndk;
mod projects;
mod provisioning;
mod scripts;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use clforge_testkit::{Ran, run, write};
use serde_json::Value;
use tempfile::TempDir;

/// A crate in a folder with a space in its name, on a machine with no NDK and no macOS SDK.
struct Project {
    scratch: TempDir,
}

impl Project {
    fn empty() -> Self {
        let project = Self { scratch: tempfile::tempdir().unwrap() };
        fs::create_dir(project.path("")).unwrap();
        project
    }

    fn fixture(name: &str) -> Self {
        let project = Self::empty();
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/build/fixtures");
        run(Command::new("cp").arg("-R").arg(folder.join(name).join(".")).arg(project.path("")))
            .success();
        project
    }

    /// A program called `app`.
    fn program(source: &str) -> Self {
        let project = Self::empty();
        project.write("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n[workspace]\n");
        project.write("src/main.rs", source);
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join("my project").join(name)
    }

    /// A place outside the project.
    fn beside(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    fn write(&self, name: &str, contents: &str) -> PathBuf {
        write(self.path(name), contents)
    }

    /// `line` is split at spaces.
    fn clforge(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clforge"));
        command.args(line.split(' ')).current_dir(self.path(""));
        // Android Studio's SDK lies in the home folder, so that moves and the rest stays.
        let kept =
            [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup"), ("XDG_CACHE_HOME", ".cache")];
        for (name, usual) in kept {
            command.env(name, user_folder(name, usual));
        }
        if env::home_dir().unwrap().join("Android").exists() {
            command.env("HOME", self.scratch.path());
        }
        // As for an installed clforge, which cargo did not start.
        command.env_remove("LD_LIBRARY_PATH");
        let unwanted =
            ["ANDROID_", "NDK_", "SDKROOT", "CARGO_NDK_", "CARGO_TARGET_DIR", "RUSTFLAGS"];
        for (name, _) in env::vars() {
            if unwanted.iter().any(|start| name.starts_with(start)) {
                command.env_remove(name);
            }
        }
        command
    }

    fn run(&self, line: &str) -> Ran {
        run(&mut self.clforge(line))
    }
}

/// The folder that `variable` names, or else `usual` in the home folder.
fn user_folder(variable: &str, usual: &str) -> PathBuf {
    env::var_os(variable).map_or_else(|| env::home_dir().unwrap().join(usual), PathBuf::from)
}

/// Where tests whose crates have dependencies build, so that those are compiled once.
fn shared_target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("cross")
}

/// The report of a build that had to succeed.
struct Built(Value);

impl Built {
    #[track_caller]
    fn by(command: &mut Command) -> Self {
        Self(run(command).success().json())
    }

    fn artifacts(&self) -> &[Value] {
        self.0["artifacts"].as_array().unwrap()
    }

    /// The artifact of `target` that has this file name.
    #[track_caller]
    fn file(&self, target: &str, name: &str) -> PathBuf {
        let own = self.artifacts().iter().filter(|artifact| artifact["target"] == target);
        let mut paths = own.map(|artifact| PathBuf::from(artifact["path"].as_str().unwrap()));
        paths.find(|path| path.ends_with(name)).unwrap_or_else(|| panic!("no {name}: {}", self.0))
    }
}

/// What a tool of binutils or LLVM says of a file.
fn inspect(line: &str, file: &Path) -> Ran {
    let mut words = line.split(' ');
    run(Command::new(words.next().unwrap()).args(words).arg(file)).success()
}

fn emulate(qemu: &str, root: &Path, program: &Path) -> Ran {
    run(Command::new(qemu).arg("-L").arg(root).arg(program)).success()
}

fn on_arm_linux(program: &Path) -> Ran {
    emulate("qemu-aarch64", Path::new("/usr/aarch64-linux-gnu"), program)
}
