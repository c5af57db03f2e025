//! The machines that `--on` names, and how a program gets to one, runs there and is cleared away.
//!
//! ```text
//! let machine = Machine::connect(&on)?;
//! let workspace = machine.workspace()?;            // removed when dropped
//! let probe = workspace.push(&file, "probe")?;     // sent only if the machine lacks it
//! let ran = workspace.capture(&Job::new(probe).args(["--all"]), deadline)?;
//! ```
//!
//! Nothing here knows what the program is for.

mod adb;
mod housekeeping;
mod interrupt;
mod job;
mod link;
mod place;
mod qemu;
mod system;
mod wine;
mod workspace;

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::{Result, bail};
use clforge_targets::{Arch, Family, Target};

pub use self::job::{Job, check_variable};
use self::link::Link;
pub use self::place::{Place, pair};
pub use self::qemu::unmask_crash;
pub use self::system::System;
use self::wine::Wine;
pub use self::workspace::{Workspace, private_folder};
use crate::support::process::Captured;

/// The value of `--on`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum On {
    #[default]
    Local,
    /// With no serial, the one device that is attached.
    Adb(Option<String>),
    Ssh(String),
    Qemu(PathBuf),
    Wine,
    /// Every device that adb lists.
    All,
}

impl FromStr for On {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':').unwrap_or((text, "")) {
            ("local", "") => Ok(Self::Local),
            ("all", "") => Ok(Self::All),
            ("wine", "") => Ok(Self::Wine),
            ("adb", "") => Ok(Self::Adb(None)),
            ("adb", serial) => Ok(Self::Adb(Some(serial.to_owned()))),
            ("ssh", host) if host.starts_with('-') => {
                Err("a host cannot start with `-`: put ssh's options in ~/.ssh/config".to_owned())
            }
            ("ssh", host) if !host.is_empty() => Ok(Self::Ssh(host.to_owned())),
            ("qemu", root) if !root.is_empty() => Ok(Self::Qemu(root.into())),
            _ => {
                Err("expected local, adb, adb:SERIAL, ssh:HOST, qemu:ROOT, wine or all".to_owned())
            }
        }
    }
}

impl Display for On {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local => f.write_str("local"),
            Self::Adb(None) => f.write_str("adb"),
            Self::Adb(Some(serial)) => write!(f, "adb:{serial}"),
            Self::Ssh(host) => write!(f, "ssh:{host}"),
            Self::Qemu(root) => write!(f, "qemu:{}", root.display()),
            Self::Wine => f.write_str("wine"),
            Self::All => f.write_str("all"),
        }
    }
}

impl On {
    /// The single machines that this stands for, whether or not they will answer.
    pub fn each(&self) -> Result<Vec<Self>> {
        match self {
            Self::All => Ok(adb::serials()?.into_iter().map(Some).map(Self::Adb).collect()),
            one => Ok(vec![one.clone()]),
        }
    }
}

/// Why a machine cannot be used. Errors of [`Machine::connect`] and [`On::each`] downcast to it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{summary}\n{fix}")]
pub struct Unreachable {
    /// That of its finding.
    pub id: &'static str,
    pub summary: String,
    pub fix: String,
}

impl Unreachable {
    fn new(id: &'static str, summary: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { id, summary: summary.into(), fix: fix.into() }
    }
}

/// A machine that has answered. `Display` gives its name as `--on` takes it.
#[derive(Clone, Debug)]
pub struct Machine {
    on: On,
    link: Link,
    system: System,
    wine: Option<Wine>,
}

impl Machine {
    pub fn local() -> Self {
        Self { on: On::Local, link: Link::Local, system: System::local(), wine: None }
    }

    /// Reaches one machine and asks what it is. `all` must stand for exactly one here.
    pub fn connect(on: &On) -> Result<Self> {
        let (on, link) = match on {
            On::Local => return Ok(Self::local()),
            On::Qemu(root) => {
                let (root, system) = qemu::inspect(root)?;
                return Ok(Self { on: On::Qemu(root), link: Link::Local, system, wine: None });
            }
            On::Wine => {
                let system = System::emulated(Family::Windows, vec![Arch::X86_64], false);
                return Ok(Self {
                    on: On::Wine,
                    link: Link::Local,
                    system,
                    wine: Some(Wine::find()?),
                });
            }
            On::Adb(None) | On::All => adb::connect(None)?,
            On::Adb(Some(serial)) => adb::connect(Some(serial))?,
            On::Ssh(host) => (on.clone(), Link::Ssh(host.clone())),
        };
        let answers = link.read(system::QUESTIONS).map_err(|error| {
            let summary = format!("cannot reach {on}: {error:#}");
            Unreachable::new("machine-unreachable", summary, link.advice())
        })?;
        let Some(system) = System::from_answers(&answers, matches!(on, On::Adb(_))) else {
            bail!("{on} is not Android, Linux or macOS on ARM or x86-64. It says:\n{answers}");
        };
        Ok(Self { on, link, system, wine: None })
    }

    pub fn system(&self) -> &System {
        &self.system
    }

    /// Whether this is the machine that clforge runs on, with no emulator.
    pub fn is_local(&self) -> bool {
        self.on == On::Local
    }

    pub fn is_over_adb(&self) -> bool {
        matches!(self.link, Link::Adb { .. })
    }

    /// The folder of system files that qemu runs.
    pub fn root(&self) -> Option<&std::path::Path> {
        if let On::Qemu(root) = &self.on { Some(root) } else { None }
    }

    pub fn is_wine(&self) -> bool {
        self.wine.is_some()
    }

    /// `ran` as a test or a check is judged, where a status may stand for a death.
    pub fn as_judged(&self, mut ran: Captured) -> Captured {
        if self.is_wine() {
            wine::tell_abort(&mut ran);
        }
        ran
    }

    /// The target that it runs best.
    pub fn target(&self) -> &'static Target {
        self.system.target().filter(|_| !self.is_local()).unwrap_or(Target::host())
    }

    /// Why it cannot run the programs of `target`, if it cannot.
    pub fn refusal(&self, target: &Target) -> Option<String> {
        let runs = self.is_local() && target.is_host() || self.system.runs(target);
        (!runs).then(|| format!("{self} is {}, and cannot run {target}", self.system))
    }

    /// Whether the programs of `target` run there on a real processor of their kind.
    pub fn is_native(&self, target: &Target) -> bool {
        self.is_local() && target.is_host() || self.system.is_native(target.arch)
    }

    /// Whether programs there see this machine's files.
    pub fn shares_files(&self) -> bool {
        matches!(self.link, Link::Local)
    }

    /// What must start `program` there, if the kernel cannot.
    pub fn emulator(&self, program: &std::path::Path) -> Result<Option<String>> {
        let On::Qemu(root) = &self.on else { return Ok(None) };
        Ok(qemu::prefix(root, program)?.pop())
    }

    /// A new, empty folder there.
    pub fn workspace(&self) -> Result<Workspace<'_>> {
        Workspace::create(self)
    }
}

impl Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.on.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_back_as_they_were_given() {
        for name in
            ["local", "all", "wine", "adb", "adb:10.0.0.2:5555", "ssh:me@box", "qemu:C:/a root"]
        {
            assert_eq!(name.parse::<On>().unwrap().to_string(), name);
        }
    }

    #[test]
    fn other_names_are_refused() {
        for name in ["", "phone", "ssh", "ssh:", "qemu:", "local:x", "ssh:-oProxyCommand=x"] {
            assert!(name.parse::<On>().is_err(), "{name}");
        }
    }
}
