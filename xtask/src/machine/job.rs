//! One program to run, as data and as a shell script.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use clforge_targets::Family;

use crate::support::process::quote;

/// Paths in a job are those of the machine that it runs on.
#[derive(Clone, Debug, Default)]
pub struct Job {
    pub program: String,
    pub arguments: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub(super) libraries: Option<String>,
    pub(super) programs: Option<String>,
    pub(super) folder: Option<String>,
}

impl Job {
    /// `program` is a path that `Workspace::push` gave, or a name on the machine's `PATH`.
    pub fn new(program: impl Into<String>) -> Self {
        Self { program: program.into(), ..Self::default() }
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    pub fn envs(mut self, variables: impl IntoIterator<Item = (String, String)>) -> Self {
        self.variables.extend(variables);
        self
    }

    /// Has the dynamic loader look in `folder` first.
    pub fn libraries(mut self, folder: impl Into<String>) -> Self {
        self.libraries = Some(folder.into());
        self
    }

    /// Puts `folder` first on its `PATH`.
    pub fn programs(mut self, folder: impl Into<String>) -> Self {
        self.programs = Some(folder.into());
        self
    }

    /// Runs it in `folder`, and not in the workspace.
    pub fn in_folder(mut self, folder: impl Into<String>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// A script that becomes the program, run through the words of `prefix`.
    pub(super) fn script(&self, workspace: &str, os: Family, prefix: &[String]) -> Result<String> {
        let folder = self.folder.as_deref().unwrap_or(workspace);
        let mut script = format!("cd {} || exit 126\n", quote(folder));
        if os == Family::Android {
            // Android has no /tmp, and its shell no home that can be written.
            script += &format!("export TMPDIR={}\n", quote(workspace));
        }
        for (name, value) in &self.variables {
            check_variable(name)?;
            script += &format!("export {name}={}\n", quote(value));
        }
        let loader = if os == Family::Macos { "DYLD_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };
        for (path, folder) in [(loader, &self.libraries), ("PATH", &self.programs)] {
            let Some(folder) = folder else { continue };
            script += &format!("export {path}={}\"${{{path}:+:${path}}}\"\n", quote(folder));
        }
        let words = prefix.iter().chain([&self.program]).chain(&self.arguments);
        Ok(words.fold(script + "exec", |script, word| script + " " + &quote(word)))
    }

    /// The job for a host that has no POSIX shell, where libraries are found on `PATH`.
    pub(super) fn command(&self, workspace: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).envs(self.variables.iter().cloned());
        let inherited = env::var_os("PATH").unwrap_or_default();
        let own = self.programs.iter().chain(&self.libraries).map(PathBuf::from);
        let path = env::join_paths(own.chain(env::split_paths(&inherited)));
        command.env("PATH", path.unwrap_or(inherited));
        command.current_dir(self.folder.as_deref().unwrap_or(workspace));
        command
    }
}

/// Refuses a name that a shell cannot export.
pub fn check_variable(name: &str) -> Result<()> {
    let is_name = name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    ensure!(is_name, "`{name}` cannot be the name of a variable");
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::machine::link::Link;

    #[test]
    fn any_text_reaches_the_program_unchanged() {
        let alphabet: Vec<char> = "ab '\"\\$`\n\t*?~#!;&|<>(){}[]=%-é".chars().collect();
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..40 {
            let mut word = || -> String {
                (0..random.usize(0..9)).map(|_| random.choice(&alphabet).unwrap()).collect()
            };
            let (argument, value) = (word(), word());
            let show = r#"printf '%s|%s' "$1" "$VALUE""#;
            let job = Job::new("sh")
                .args(["-c", show, "sh", &argument])
                .envs([("VALUE".into(), value.clone())]);
            let printed = Link::Local.read(&job.script("/", Family::Linux, &[]).unwrap()).unwrap();
            assert_eq!(printed, format!("{argument}|{value}"));
        }
    }

    #[test]
    fn a_variable_name_cannot_carry_a_command() {
        for name in ["", "1A", "A;id", "A B", "A=B"] {
            assert!(
                Job::new("true")
                    .envs([(name.into(), String::new())])
                    .script("/", Family::Linux, &[])
                    .is_err(),
                "{name}"
            );
        }
    }
}
