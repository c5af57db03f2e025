//! `dist`, `init`, the command line as a whole, and the workflows' scripts.
#![cfg(target_os = "linux")]

mod command_line;
mod contents;
mod dist;
mod fixture;
mod init;
mod manual;
mod merge;
mod rehearsal;
mod unused;
mod workflows;
mod workspace;

use std::process::Command;

/// As it runs when installed: without the library folders that cargo gives to its children.
fn clforge() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clforge"));
    command.env_remove("LD_LIBRARY_PATH");
    command
}
