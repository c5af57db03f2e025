//! A folder that stands for a machine, and what `doctor` says about it.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use clforge_testkit::{compile_c, run, write};
use serde_json::Value;
use tempfile::TempDir;

pub const POCL: &str = "libpocl.so.2";
/// These make a library that offers whatever the one that it depends on does.
pub const WRAPS_POCL: [&str; 2] = ["-Wl,--no-as-needed", "-l:libpocl.so.2"];
pub const WRAPS_LOADER: [&str; 2] = ["-Wl,--no-as-needed", "-l:libOpenCL.so.1"];

/// The toolkit, with none of the caller's settings for OpenCL.
pub fn clforge() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clforge"));
    let steers = |name: &str| {
        ["OCL_", "OPENCL_", "POCL_", "RUSTICL_", "HSA_", "LD_", "CONDA_PREFIX"]
            .iter()
            .any(|start| name.starts_with(start))
    };
    for (name, _) in env::vars_os().filter(|(name, _)| steers(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command.env("POCL_CACHE_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("doctor-pocl"));
    command
}

pub fn libraries() -> String {
    format!("/usr/lib/{}-linux-gnu", env::consts::ARCH)
}

pub struct World {
    folder: TempDir,
    variables: Vec<(String, OsString)>,
}

impl World {
    pub fn empty() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), variables: Vec::new() }
    }

    /// Debian, with this machine's libraries and no entry for a driver.
    pub fn linux() -> Self {
        let world = Self::empty();
        world.write("etc/os-release", "ID=debian\nPRETTY_NAME=\"Debian\"\n");
        world.link(&libraries(), libraries());
        fs::create_dir_all(world.path("etc/OpenCL/vendors")).unwrap();
        world
    }

    pub fn with_pocl() -> Self {
        let world = Self::linux();
        world.icd("pocl", POCL);
        world
    }

    pub fn with_twin(profile: &str, faults: &str) -> Self {
        let world = Self::linux().twin(profile, faults);
        world.icd("twin", clforge_twin_library::path());
        world
    }

    /// Sets the twin up, and does not register it.
    pub fn twin(mut self, profile: &str, faults: &str) -> Self {
        let all = clforge_twin_library::environment(profile, faults).into_iter();
        let own = all.filter(|(name, _)| !name.starts_with("OCL_ICD_"));
        self.variables.extend(own.map(|(name, value)| (name.to_owned(), value)));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.to_owned(), value.as_ref().to_owned()));
        self
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative.trim_start_matches('/'))
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        write(self.path(relative), contents)
    }

    pub fn link(&self, relative: &str, to: impl AsRef<Path>) {
        let link = self.path(relative);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink(to, link).unwrap();
    }

    pub fn icd(&self, name: &str, library: impl AsRef<Path>) -> PathBuf {
        let line = format!("{}\n", library.as_ref().display());
        self.write(&format!("etc/OpenCL/vendors/{name}.icd"), line)
    }

    /// A shared library that needs only what `flags` name.
    pub fn library(&self, relative: &str, source: &str, flags: &[&str]) -> PathBuf {
        compile_c(
            self.path(relative),
            source,
            &[&["-shared", "-fPIC", "-nostdlib"], flags].concat(),
        )
    }

    /// A library that runs `statement` as it is loaded.
    pub fn library_that(&self, relative: &str, statement: &str, flags: &[&str]) -> PathBuf {
        let source = format!(
            "#include <signal.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\n\
             __attribute__((constructor)) static void start(void) {{ {statement}; }}"
        );
        self.library(relative, &source, &[flags, &["-lc"]].concat())
    }

    pub fn command(&self) -> Command {
        let mut command = clforge();
        command.envs(self.variables.iter().cloned()).arg("doctor").arg("--root").arg(self.path(""));
        command
    }

    pub fn doctor(&self) -> Said {
        self.doctor_with(&[] as &[&str])
    }

    /// With deadlines that a busy machine cannot miss.
    pub fn doctor_with(&self, arguments: &[impl AsRef<OsStr>]) -> Said {
        let usual = ["--json", "--target", "host", "--timeout", "300"];
        Said::of(self.command().args(usual).args(arguments))
    }
}

pub struct Said {
    pub json: Value,
}

impl Said {
    /// Also checks what holds for every diagnosis.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let ran = run(command);
        let json = ran.json();
        let findings = json["findings"].as_array().unwrap_or_else(|| panic!("{}", ran.stderr));
        let rank = |finding: &Value| {
            ["error", "warning", "info"].iter().position(|it| finding["severity"] == *it).unwrap()
        };
        assert!(findings.is_sorted_by_key(rank), "{findings:#?}");
        assert!(findings.iter().all(|finding| finding["fix"] != ""), "{findings:#?}");
        let has_error = findings.iter().any(|finding| finding["severity"] == "error");
        ran.exits(i32::from(has_error));
        Self { json }
    }

    fn findings(&self) -> impl Iterator<Item = &Value> {
        self.json["findings"].as_array().unwrap().iter()
    }

    /// Asserts that a finding, such as `error[no-driver]`, has all of `words`.
    #[track_caller]
    pub fn finds(&self, label: &str, words: &[&str]) -> &Self {
        let is_it = |finding: &Value| {
            let evidence = finding["evidence"].as_array().unwrap();
            let parts = evidence.iter().chain([&finding["summary"], &finding["fix"]]);
            let text: String = parts.map(|part| part.as_str().unwrap()).collect();
            label_of(finding) == label && words.iter().all(|word| text.contains(word))
        };
        assert!(
            self.findings().any(is_it),
            "no {label} with {words:?}: {:#}",
            self.json["findings"]
        );
        self
    }

    /// Asserts that these are all the warnings and errors.
    #[track_caller]
    pub fn only(&self, ids: &[&str]) -> &Self {
        let grave = self.findings().filter(|finding| finding["severity"] != "info");
        let found: Vec<_> = grave.map(|finding| finding["id"].as_str().unwrap()).collect();
        assert_eq!(found, ids, "{:#}", self.json["findings"]);
        self
    }

    /// The fix of the first finding `id`.
    #[track_caller]
    pub fn fix(&self, id: &str) -> &str {
        self.findings().find(|finding| finding["id"] == id).unwrap()["fix"].as_str().unwrap()
    }

    /// Runs the commands of that fix which need root, as a user who needs none.
    #[track_caller]
    pub fn apply(&self, id: &str) {
        let commands: Vec<_> = self.fix(id).lines().filter(|it| it.contains("sudo ")).collect();
        assert!(!commands.is_empty(), "{}", self.fix(id));
        run(Command::new("sh").arg("-ec").arg(commands.join("\n").replace("sudo ", ""))).success();
    }

    pub fn devices(&self, key: &str) -> Vec<Value> {
        self.json["devices"].as_array().unwrap().iter().map(|device| device[key].clone()).collect()
    }
}

fn label_of(finding: &Value) -> String {
    format!("{}[{}]", finding["severity"].as_str().unwrap(), finding["id"].as_str().unwrap())
}
