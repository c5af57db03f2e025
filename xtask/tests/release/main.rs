//! `dist`, `init`, `bench`, the command line as a whole, and the workflows' scripts.
#![cfg(target_os = "linux")]

mod bench;
mod command_line;
mod dist;
mod fixture;
mod init;
mod merge;
mod rehearsal;
mod workflows;

use std::process::Command;

fn clforge() -> Command {
    Command::new(env!("CARGO_BIN_EXE_clforge"))
}
