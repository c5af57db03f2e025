//! The machine that searches run on, as a value, so that tests can search as a Mac or as Windows.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use clforge_targets::{Family, Target};

#[derive(Clone, Debug)]
pub struct Host {
    pub os: Family,
    pub variables: BTreeMap<OsString, OsString>,
}

impl Host {
    pub fn current() -> Self {
        // Under Termux, tools are found as on any Linux.
        let os = Some(Target::host().family)
            .filter(|os| *os != Family::Android)
            .unwrap_or(Family::Linux);
        // Windows ignores the case of a name, and spells one `Path`.
        let fold = |name: OsString| if cfg!(windows) { name.to_ascii_uppercase() } else { name };
        Self { os, variables: env::vars_os().map(|(name, value)| (fold(name), value)).collect() }
    }

    /// A variable that holds a path, made absolute. An empty one counts as unset.
    pub fn path(&self, variable: &str) -> Option<PathBuf> {
        let value = self.variables.get(&OsString::from(variable))?;
        std::path::absolute(value).ok()
    }

    /// A program on `PATH`.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        let path = self.variables.get(&OsString::from("PATH"));
        std::path::absolute(which::which_in(name, path, ".").ok()?).ok()
    }

    /// The file name of the program `name`.
    pub fn executable(&self, name: &str) -> String {
        format!("{name}{}", if self.os == Family::Windows { ".exe" } else { "" })
    }

    #[cfg(test)]
    pub fn with(os: Family, variables: &[(&str, &std::path::Path)]) -> Self {
        let variables = variables.iter().map(|(name, path)| (name.into(), path.into())).collect();
        Self { os, variables }
    }
}
