//! Reading networks, and running them on the CPU.

mod bench;
mod embedded;
mod generate;
mod heads;
#[path = "../common/katago.rs"]
mod katago;
mod packaging;
mod properties;
mod published;
#[path = "../common/reference.rs"]
mod reference;
mod refusals;
mod versions;

use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use clforge_testkit::{Ran, run, write};
use flate2::Compression;
use flate2::write::GzEncoder;

/// With `CLFORGE_BLESS` set, writes a recorded file of the engine's again.
fn bless(file: &str, contents: &[u8]) {
    if env::var_os("CLFORGE_BLESS").is_some() {
        fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join(file), contents).unwrap();
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Runs a verb with `--json` on `model`, with 10 seconds of processor time and 4 GiB of addresses.
fn engine(verb: &str, model: &Path, options: &[&str]) -> Ran {
    // macOS cannot limit addresses.
    let limits =
        if cfg!(target_os = "linux") { "ulimit -t 10; ulimit -v 4194304" } else { "ulimit -t 10" };
    let mut command = Command::new("sh");
    command.args([
        "-ec",
        &format!(r#"{limits}; exec "$@""#),
        "sh",
        env!("CARGO_BIN_EXE_clforge-engine"),
    ]);
    run(command.args([verb, "--json", "--model"]).arg(model).args(options))
}

/// The same for a network that is first saved as `name`.
fn engine_on(verb: &str, name: &str, network: &[u8], options: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    engine(verb, &write(folder.path().join(name), network), options)
}
