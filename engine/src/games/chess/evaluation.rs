//! From an lc0 network's raw outputs to probabilities.

use cozy_chess::Move;

use super::features;
use super::game::Game;
use crate::formats::ChessSpec;
use crate::games::softmax;
use crate::graph::Logits;

/// What an lc0 network makes of a position, for the side to move.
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
            let index =
                spec.policy_index(view.policy_square(from), view.policy_square(to), promotion);
            index.map_or(f32::NAN, |index| logits[ChessSpec::POLICY][index])
        };
        let mut probabilities: Vec<f32> = legal.iter().map(logit).collect();
        softmax(&mut probabilities);

        let mut value = logits[ChessSpec::VALUE].clone();
        let (q, d) = if spec.wdl {
            softmax(&mut value);
            (value[0] - value[2], value[1])
        } else {
            (value[0], 0.0)
        };
        Self {
            q,
            d,
            plies_left: logits.get(ChessSpec::MOVES_LEFT).map(|plies| plies[0]),
            policy: legal.into_iter().map(|chosen| game.name(chosen)).zip(probabilities).collect(),
        }
    }
}
