//! From an lc0 network's raw outputs to probabilities.

use cozy_chess::Move;

use super::features;
use super::game::{Ending, Game};
use super::view::View;
use crate::formats::ChessSpec;
use crate::games::softmax;
use crate::graph::Logits;

/// What an lc0 network makes of a position, for the side to move.
///
/// After mate or stalemate the values are the exact ones, since no network has learnt those.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ChessEvaluation {
    /// The probability of a win minus that of a loss.
    pub q: f32,
    /// The probability of a draw; 0 from a network that does not predict draws.
    pub d: f32,
    /// The plies until the game ends, from a network that predicts them.
    pub plies_left: Option<f32>,
    /// Each legal move in UCI with its probability. Empty after mate or stalemate.
    pub policy: Vec<(String, f32)>,
}

impl ChessEvaluation {
    pub(in crate::games) fn decode(game: &Game, spec: &ChessSpec, logits: &Logits) -> Self {
        let (q, d, plies_left) = value(game, spec, logits);
        let policy = policy(game, spec, logits, 1.0).into_iter();
        let policy = policy.map(|(chosen, probability)| (game.name(chosen), probability)).collect();
        Self { q, d, plies_left, policy }
    }
}

/// The first three fields of a [`ChessEvaluation`].
pub fn value(game: &Game, spec: &ChessSpec, logits: &Logits) -> (f32, f32, Option<f32>) {
    let plies_left = logits.get(ChessSpec::MOVES_LEFT).map(|plies| plies[0]);
    let mut value = logits[ChessSpec::VALUE].clone();
    match game.ending() {
        Some(Ending::Checkmate) => (-1.0, 0.0, plies_left.and(Some(0.0))),
        Some(Ending::Stalemate) => (0.0, 1.0, plies_left.and(Some(0.0))),
        _ if spec.wdl => {
            softmax(&mut value);
            (value[0] - value[2], value[1], plies_left)
        }
        _ => (value[0], 0.0, plies_left),
    }
}

/// Each legal move with its probability, from logits that are divided by `temperature`.
pub fn policy(
    game: &Game,
    spec: &ChessSpec,
    logits: &Logits,
    temperature: f32,
) -> Vec<(Move, f32)> {
    let (view, legal) = (features::view(game, spec), game.legal_moves());
    let logit = |&chosen: &Move| {
        let (squares, promotion) = view.policy_move(chosen);
        spec.logit(&logits[ChessSpec::POLICY], squares, promotion).unwrap_or(f32::NAN) / temperature
    };
    let mut probabilities: Vec<f32> = legal.iter().map(logit).collect();
    softmax(&mut probabilities);
    legal.into_iter().zip(probabilities).collect()
}

/// lc0's number for a legal move.
pub fn move_index(game: &Game, chosen: Move) -> usize {
    let (squares, promotion) = View::of(&game.now().board, false).policy_move(chosen);
    ChessSpec::move_index(squares, promotion).unwrap_or_default()
}
