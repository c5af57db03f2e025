//! Timing searches, for `bench --search` and `benchmark`.

use std::time::Instant;

use anyhow::{Result, ensure};
use clforge_engine::{Cancel, Evaluator, GameKind, Limits, Player, Position};
use serde::Serialize;

/// The plies of a game of chess that the network plays, at most.
const CHESS_PLIES: usize = 80;

/// A game, as its positions before each move.
pub struct Game {
    pub moves: Vec<String>,
    pub positions: Vec<Position>,
}

impl Game {
    /// The given `moves`, or else the network's own likeliest, until the endgame begins. Go is on
    /// a board of `side`, under Tromp-Taylor rules.
    pub fn played(network: &Evaluator, side: usize, moves: &[String]) -> Result<Self> {
        let (mut position, length) = match network.model().game() {
            GameKind::Chess => (Position::from_fen("startpos")?, CHESS_PLIES),
            _ => (Position::go(side, side, "tromp-taylor".parse()?, 7.5)?, 2 * side * side / 3),
        };
        if network.model().is_human() {
            position.set_human_profile("rank_9d")?;
        }
        let mut game = Self { moves: Vec::new(), positions: Vec::new() };
        let length = if moves.is_empty() { length } else { moves.len() };
        while game.moves.len() < length && position.outcome().is_none() {
            let chosen = match moves.get(game.moves.len()) {
                Some(given) => given.clone(),
                None => network.evaluate(&[position.clone()])?[0].best_moves().swap_remove(0).0,
            };
            game.positions.push(position.clone());
            position.play(&chosen)?;
            game.moves.push(chosen);
        }
        Ok(game)
    }
}

/// So many of `positions`, from the middles of equal stretches.
pub fn spread(positions: &[Position], count: usize) -> Vec<Position> {
    let count = count.min(positions.len());
    (0..count).map(|at| positions[(2 * at + 1) * positions.len() / (2 * count)].clone()).collect()
}

#[derive(Clone, Copy, Serialize)]
pub struct Rates {
    pub visits_per_second: f64,
    /// Fewer than the visits by those that the cache and transpositions answer.
    pub evals_per_second: f64,
    pub mean_batch: f64,
    pub seconds: f64,
    pub seconds_per_move: f64,
}

/// Searches each position with a new `player`, so with no tree and an empty cache.
pub fn time(
    network: &Evaluator,
    player: &dyn Fn() -> Result<Player>,
    positions: &[Position],
    visits: u64,
) -> Result<Rates> {
    let (before, kernels) = (network.counts(), network.status().kernels);
    let (mut seconds, mut visited) = (0.0, 0.0);
    for position in positions {
        let (mut player, started) = (player()?, Instant::now());
        let analysis = player.search(position, Limits::visits(visits), &Cancel::new(), |_| true)?;
        seconds += started.elapsed().as_secs_f64();
        visited += analysis.visits as f64;
    }
    ensure!(
        network.status().kernels == kernels,
        "the device failed during the measurement, and other code took over"
    );
    let [evaluations, batches] = [0, 1].map(|at| (network.counts()[at] - before[at]) as f64);
    Ok(Rates {
        visits_per_second: visited / seconds,
        evals_per_second: evaluations / seconds,
        mean_batch: evaluations / batches,
        seconds,
        seconds_per_move: seconds / positions.len() as f64,
    })
}

/// A GPU compiles kernels and makes plans for each length of batch that it first meets.
pub fn warm_up(
    network: &Evaluator,
    player: &dyn Fn() -> Result<Player>,
    positions: &[Position],
    visits: u64,
) -> Result<()> {
    match network.status().kernels {
        Some(_) => time(network, player, &spread(positions, 3), visits),
        None => time(network, player, &positions[..1], visits.min(16)),
    }
    .map(drop)
}
