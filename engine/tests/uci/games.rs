//! Whole games, with python-chess as the referee.

use std::process::Command;

use clforge_testkit::{provisioned, run, tool, workspace};
use serde_json::Value;

use crate::{ENGINE, network};

/// It fails on an illegal move, a crash or a loss on time.
fn referee(players: [&str; 2], rules: &str) -> Value {
    let mut python = Command::new(tool("python3"));
    python.env("PYTHONPATH", provisioned("python-chess"));
    python.arg("-B").arg(workspace().join("tasks/matches/uci.py"));
    run(python.args(players).args(rules.split(' '))).success().json()
}

#[test]
#[ignore = "needs python-chess"]
fn it_plays_games_to_their_end_by_nodes_and_by_the_clock() {
    let folder = tempfile::tempdir().unwrap();
    let model = network(folder.path());
    let player = format!(
        "'{ENGINE}' uci --backend cpu --threads 1 --model '{}' -- MoveOverheadMs=20000",
        model.display()
    );
    // All but 0.2 s of this clock is set aside as overhead, so that a busy machine loses no game.
    for rules in ["--nodes 8 --chess960", "--clock 68.2 --increment 0.01 --ponder"] {
        assert_eq!(referee([&player; 2], rules)["games"], 2);
    }
}
