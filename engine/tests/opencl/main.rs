//! The OpenCL backend and its tuner on a healthy driver.

mod oclgrind;
mod overflow;
mod recorded;
#[path = "../common/reference.rs"]
mod reference;
mod tuning;
mod verbs;

use std::path::Path;
use std::process::Command;

fn engine(cache: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clforge-engine"));
    command.env("CLFORGE_ENGINE_CACHE", cache).args(args);
    command
}

/// One position on the embedded network.
fn eval(cache: &Path, options: &[&str]) -> Command {
    let mut command =
        engine(cache, &["eval", "--json", "--model", "network.bin", "--sgf", "game.sgf"]);
    command
        .args(options)
        .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src/formats/embedded"));
    command
}

fn without_a_driver(mut command: Command) -> Command {
    command.env("CLFORGE_OPENCL_LIBRARY", "no-such-driver");
    command
}
