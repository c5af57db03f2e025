//! Positions, records and `eval`, against recorded answers and a live KataGo.

mod api;
mod chess;
mod command_line;
mod go;
#[path = "../common/katago.rs"]
mod katago;
mod komi;
mod live;
mod pgn;
mod random_game;
mod recorded;
mod records;
#[path = "../common/reference.rs"]
mod reference;
mod stray_text;

use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_engine::internals::backend::Sample;
use clforge_engine::internals::formats::embedded;
use clforge_engine::internals::games::encode;
use clforge_engine::{BackendKind, Evaluator, Model, Options, Position};
use clforge_testkit::{Ran, run, write};

/// The file of the embedded Go network.
fn small_network() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src/formats/embedded/network.bin")
}

fn small_model() -> &'static Model {
    static MODEL: std::sync::OnceLock<Model> = std::sync::OnceLock::new();
    MODEL.get_or_init(|| Model::from_bytes(embedded::NETWORK).unwrap())
}

fn on_the_cpu(model: &Model) -> Evaluator {
    let mut options = Options::default();
    options.backend = Some(BackendKind::Cpu);
    Evaluator::new(model, &options).unwrap()
}

/// Everything that a Go network is told about a position.
fn inputs(position: &Position) -> Sample {
    encode(position, &small_model().network().spec).unwrap().0
}

/// `eval` on the CPU, which needs no cache.
fn eval_command(model: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_clforge-engine"));
    command.args(["eval", "--backend", "cpu", "--model"]).arg(model);
    command
}

/// Runs `eval` with the embedded network on a record named `game.sgf`.
fn eval(sgf: impl AsRef<[u8]>, options: &[&str]) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    let file = write(folder.path().join("game.sgf"), sgf);
    run(eval_command(&small_network()).arg("--sgf").arg(file).args(options))
}
