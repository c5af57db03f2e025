//! From an lc0 network's raw outputs to probabilities.

use cozy_chess::Move;

use super::features;
use super::game::{Ending, Game};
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
        let (view, legal) = (features::view(game, spec), game.legal_moves());
        let logit = |&Move { from, to, promotion }: &Move| {
            let promotion = promotion.map(|piece| char::from(piece) as u8);
            let squares = [from, to].map(|square| view.policy_square(square));
            spec.logit(&logits[ChessSpec::POLICY], squares, promotion).unwrap_or(f32::NAN)
        };
        let mut probabilities: Vec<f32> = legal.iter().map(logit).collect();
        softmax(&mut probabilities);

        let mut value = logits[ChessSpec::VALUE].clone();
        let (q, d) = match game.ending() {
            Some(Ending::Checkmate) => (-1.0, 0.0),
            Some(Ending::Stalemate) => (0.0, 1.0),
            _ if spec.wdl => {
                softmax(&mut value);
                (value[0] - value[2], value[1])
            }
            _ => (value[0], 0.0),
        };
        let plies_left = |plies: &Vec<f32>| if legal.is_empty() { 0.0 } else { plies[0] };
        Self {
            q,
            d,
            plies_left: logits.get(ChessSpec::MOVES_LEFT).map(plies_left),
            policy: legal.into_iter().map(|chosen| game.name(chosen)).zip(probabilities).collect(),
        }
    }
}
