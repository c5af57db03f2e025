//! The Rust toolchain, and what the user's cargo configuration says of it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow, ensure};

use super::Fact;
use crate::support::process;

/// Long enough for rustup to install the toolchain that a project pins.
const DEADLINE: Duration = Duration::from_secs(1800);

#[derive(Clone, Debug)]
pub struct Rust {
    pub rustc: PathBuf,
    pub cargo: PathBuf,
    pub sysroot: PathBuf,
    /// The first line of `rustc -V`.
    pub version: String,
    /// Such as `1.93.1` or `1.97.0-nightly`.
    pub release: String,
    pub commit: String,
    pub host: String,
}

/// The configuration that cargo reads in the current folder.
pub fn cargo_config() -> Result<cargo_config2::Config> {
    cargo_config2::Config::load().context("cannot read cargo's configuration")
}

impl Rust {
    /// The toolchain that `cargo build` would use here. It is asked only once.
    pub fn current() -> Result<&'static Self> {
        static CURRENT: LazyLock<Result<Rust>> = LazyLock::new(|| {
            let rustc = cargo_config()?.build.rustc.unwrap_or_else(|| "rustc".into());
            let shown = rustc.display();
            ensure!(which::which(&rustc).is_ok(), "cannot find `{shown}`: rustup installs Rust");
            Rust::ask(rustc, env::var_os("CARGO").map_or_else(|| "cargo".into(), PathBuf::from))
                .context("cannot run Rust's compiler")
        });
        CURRENT.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    pub fn ask(rustc: PathBuf, cargo: PathBuf) -> Result<Self> {
        let ask = |question| process::read(Command::new(&rustc).arg(question), DEADLINE);
        // Every build waits for these, and each costs a start of LLVM.
        let (sysroot, answer) = thread::scope(|scope| {
            let sysroot = scope.spawn(|| ask("--print=sysroot"));
            let answer = ask("-vV");
            (sysroot.join().expect("asking does not panic"), answer)
        });
        let (sysroot, answer) = (sysroot?.into(), answer?);
        let field = |name: &str| {
            let value = answer.lines().find_map(|line| line.strip_prefix(name));
            value.map(str::to_owned).with_context(|| format!("`rustc -vV` printed no `{name}`"))
        };
        Ok(Self {
            version: answer.lines().next().unwrap_or_default().to_owned(),
            release: field("release: ")?,
            commit: field("commit-hash: ")?,
            host: field("host: ")?,
            sysroot,
            rustc,
            cargo,
        })
    }

    pub fn fact(&self) -> Fact<String> {
        Fact::new("Rust").found(self.version.clone(), self.sysroot.display())
    }

    /// Where `sysroot` keeps the standard library for `triple`.
    pub fn library_folder(sysroot: &Path, triple: &str) -> PathBuf {
        sysroot.join("lib").join("rustlib").join(triple).join("lib")
    }

    pub fn is_from_rustup(&self) -> bool {
        self.sysroot.join("lib/rustlib/multirust-config.toml").is_file()
    }

    pub fn has_std(&self, triple: &str) -> bool {
        Self::library_folder(&self.sysroot, triple).is_dir()
            && self.is_whole(&format!("rust-std-{triple}"))
    }

    /// The folder that holds the standard library's source, if it is installed.
    pub fn source(&self) -> Option<PathBuf> {
        let folder = self.source_folder();
        (folder.join("library/Cargo.toml").is_file() && self.is_whole("rust-src")).then_some(folder)
    }

    pub fn source_folder(&self) -> PathBuf {
        self.sysroot.join("lib").join("rustlib").join("src").join("rust")
    }

    /// The folder of the tools that come with the compiler, such as `rust-objcopy`.
    pub fn tools_folder(&self) -> PathBuf {
        Self::library_folder(&self.sysroot, &self.host).with_file_name("bin")
    }

    /// Lets `command`, and what it starts, run `rust-objcopy` from the folder `tools`. That program
    /// finds its LLVM only by the search path that rustup sets.
    pub fn let_tools_load(command: &mut Command, tools: &Path) {
        let name = match env::consts::OS {
            "macos" => "DYLD_FALLBACK_LIBRARY_PATH",
            _ => "LD_LIBRARY_PATH",
        };
        let given = env::var_os(name).filter(|path| !path.is_empty());
        let own = tools.ancestors().nth(3).filter(|_| tools.join("rust-objcopy").is_file());
        let folders = given.iter().flat_map(env::split_paths).chain(own.map(Path::to_owned));
        if let (Some(_), Ok(path)) = (own, env::join_paths(folders)) {
            command.env(name, path);
        }
    }

    /// rustup lists a component only after its last file is in place.
    fn is_whole(&self, component: &str) -> bool {
        let listed = fs::read_to_string(self.sysroot.join("lib/rustlib/components"));
        !self.is_from_rustup() || listed.is_ok_and(|it| it.lines().any(|line| line == component))
    }
}
