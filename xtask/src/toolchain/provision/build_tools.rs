//! CMake, Meson, Ninja and pkg-config: the machine's own, or else conda-forge's.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Supply;
use crate::support::process;

const FETCHED: [(&str, &str); 4] =
    [("cmake", "4.4.4"), ("meson", "1.12.0"), ("ninja", "1.13.2"), ("pkg-config", "0.29.2")];

/// The program `name`, of version `oldest` or later.
pub fn find(name: &str, oldest: &str, offline: bool) -> Result<PathBuf> {
    let is_recent = |program: &PathBuf| {
        let said =
            || process::read(Command::new(program).arg("--version"), Duration::from_secs(60));
        oldest == "0" || said().is_ok_and(|said| numbers(&said) >= numbers(oldest))
    };
    if let Some(own) = which::which(name).ok().filter(is_recent) {
        return Ok(own);
    }
    let (_, version) =
        FETCHED.into_iter().find(|it| it.0 == name).context("it is no build tool")?;
    if numbers(version) < numbers(oldest) {
        bail!("the project needs {name} {oldest}, and clforge fetches {version}: install that");
    }
    let mut supply = if offline { Supply::survey() } else { Supply::provide(false) }?;
    let (what, entry) = (format!("{name} {version}"), format!("{name}-{version}"));
    let root = supply.conda(&what, &entry, &[&format!("{name}={version}")])?;
    if let Some(command) =
        supply.needs.first().and_then(|it| it.command.as_ref()).filter(|_| offline)
    {
        bail!(
            "{name} is missing or too old, and --offline forbids a download. Install it, or run\n  {command}"
        );
    }
    // On Windows, a program in Python lies beside `Library`.
    let folders = [root.join("bin"), root.with_file_name("Scripts")];
    let found = which::which_in(name, Some(std::env::join_paths(folders)?), &root);
    found.with_context(|| format!("{} holds no {name}", root.display()))
}

/// The first two numbers in `text`, such as `cmake version 3.25.1`.
pub fn numbers(text: &str) -> Vec<u32> {
    text.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok()).take(2).collect()
}
