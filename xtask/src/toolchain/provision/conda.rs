//! Packages from conda-forge, through the micromamba, mamba or conda on `PATH`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::support::cache::Cache;
use crate::support::{cache, process};
use crate::toolchain::discover::Host;

const CLIENTS: [&str; 3] = ["micromamba", "mamba", "conda"];
const DEADLINE: Duration = Duration::from_secs(3600);

/// An entry of the cache that holds some packages and what they depend on.
pub struct Environment {
    cache: Cache,
    entry: String,
    specs: Vec<String>,
}

impl Environment {
    pub fn new(name: &str, specs: &[&str]) -> Result<Self> {
        let specs = specs.iter().map(|spec| spec.to_string()).collect();
        Ok(Self { cache: Cache::open()?, entry: format!("conda/{name}"), specs })
    }

    /// Where it is or will be.
    pub fn prefix(&self) -> PathBuf {
        self.cache.path(&self.entry)
    }

    /// The folder that holds its `bin`, `include` and `lib`.
    pub fn root(&self) -> PathBuf {
        if cfg!(windows) { self.prefix().join("Library") } else { self.prefix() }
    }

    pub fn is_installed(&self) -> bool {
        self.cache.get(&self.entry).is_some()
    }

    /// Gives the prefix.
    pub fn install(&self) -> Result<PathBuf> {
        self.cache.get_or_fill(&self.entry, |prefix| {
            let client = client().with_context(|| {
                format!("install one, then build again or run\n  {}", self.command())
            })?;
            run(&self.cache, &mut create(&client, prefix, &self.specs))
        })
    }

    /// What installs it by hand.
    pub fn command(&self) -> String {
        let mark = self.prefix().join(cache::COMPLETE).display().to_string();
        let client = client().unwrap_or_else(|_| CLIENTS[0].into());
        let create = process::show(&create(&client, &self.prefix(), &self.specs));
        format!("{create} && echo done > {}", process::quote(&mark))
    }
}

pub fn client() -> Result<PathBuf> {
    let host = Host::current();
    let found = CLIENTS.iter().find_map(|name| host.program(name));
    found.context("there is no micromamba, mamba or conda on PATH")
}

/// Unpacks one package of plain data into the new folder `prefix`, and gives the folder that holds
/// its `lib`.
pub fn unpack(cache: &Cache, spec: &str, prefix: &Path) -> Result<PathBuf> {
    let mut command = create(&client()?, prefix, &[spec.to_owned(), "--no-deps".to_owned()]);
    if let Err(error) = run(cache, &mut command) {
        // Some versions are published only for Windows, with the same files.
        let _ = std::fs::remove_dir_all(prefix);
        command.env("CONDA_SUBDIR", "win-64").env("CONDA_OVERRIDE_WIN", "10");
        run(cache, &mut command).map_err(|_| error)?;
    }
    Ok(Some(prefix.join("Library")).filter(|it| it.is_dir()).unwrap_or_else(|| prefix.to_owned()))
}

fn create(client: &Path, prefix: &Path, specs: &[String]) -> Command {
    let mut command = Command::new(client);
    command.args(["create", "--yes", "--override-channels", "--channel", "conda-forge"]);
    command.arg("--prefix").arg(prefix).args(specs);
    command
}

fn run(cache: &Cache, command: &mut Command) -> Result<()> {
    if env::var_os("CONDA_PKGS_DIRS").is_none() {
        command.env("CONDA_PKGS_DIRS", cache.workspace("conda-downloads")?);
    }
    // These are not environments that the user would activate.
    command.env("CONDA_REGISTER_ENVS", "false").env("MAMBA_REGISTER_ENVS", "false");
    let _one_at_a_time = cache.lock("conda-downloads")?;
    // A client refuses a folder that is not yet an environment.
    let prefix = command.get_args().skip_while(|word| *word != "--prefix").nth(1);
    let _ = prefix.map(std::fs::remove_dir);
    process::read(command, DEADLINE).map(drop)
}
