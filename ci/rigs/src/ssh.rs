//! A real sshd on the loopback of a [`Sandbox`], with keys that are made for it and thrown away.

use std::path::PathBuf;
use std::process::Command;

use clforge_testkit::tool;

use crate::sandbox::{Sandbox, prepend_path, quote};

/// This machine again, with its files and drivers, as a user whose home is empty.
pub struct Ssh {
    sandbox: Sandbox,
}

impl Ssh {
    pub fn start() -> Self {
        let sandbox = Sandbox::start();
        sandbox.call(&["start_sshd"]);
        sandbox.assert_isolated();
        let config = quote(&sandbox.path("ssh_config"));
        sandbox.client("ssh", &format!("{} -F {config}", quote(&tool("ssh"))));
        Self { sandbox }
    }

    /// Makes this rig's ssh the one that `command` finds.
    pub fn attach<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        prepend_path(command, self.sandbox.path("bin"))
    }

    /// The value of `--on`.
    pub fn on(&self) -> String {
        "ssh:rig".to_owned()
    }

    /// A value of `--on` that leads to a port of the sandbox on which nothing listens.
    pub fn on_closed_port(&self) -> String {
        "ssh:closed".to_owned()
    }

    /// The user's home, whose name has a space in it.
    pub fn home(&self) -> PathBuf {
        self.sandbox.path("a home")
    }
}
