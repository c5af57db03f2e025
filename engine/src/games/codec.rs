//! Between positions and tensors: the one place that pairs a game with a kind of network.

use super::chess::{self, ChessEvaluation};
use super::go::{self, GoEvaluation, Points, Symmetry};
use super::position::{Position, State};
use crate::Error;
use crate::formats::{ChessSpec, GoSpec, Spec};
use crate::graph::{Logits, Sample};

/// What a network makes of a position.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Evaluation {
    /// From a KataGo network.
    Go(GoEvaluation),
    /// From an lc0 network.
    Chess(ChessEvaluation),
}

impl Evaluation {
    /// Every legal move with its probability, the likeliest first, named as
    /// [`Position::play`] takes them.
    pub fn best_moves(&self) -> Vec<(String, f32)> {
        let mut moves = match self {
            Self::Go(evaluation) => evaluation.moves(),
            Self::Chess(evaluation) => evaluation.policy.clone(),
        };
        moves.sort_by(|one, other| other.1.total_cmp(&one.1));
        moves
    }
}

/// What it takes to read the network's answer for a position.
pub struct Decoder<'a>(Pairing<'a>);

enum Pairing<'a> {
    Go { game: &'a go::Game, symmetry: Symmetry, legal: Points, spec: &'a GoSpec },
    Chess { game: &'a chess::Game, spec: &'a ChessSpec },
}

/// A network's input for `position`.
pub fn encode<'a>(position: &'a Position, spec: &'a Spec) -> Result<(Sample, Decoder<'a>), Error> {
    match (&position.0, spec) {
        (&State::Go(ref game, symmetry), Spec::Go(spec)) => {
            let (sample, legal) = go::encode(game, symmetry, spec);
            Ok((sample, Decoder(Pairing::Go { game, symmetry, legal, spec })))
        }
        (State::Chess(game), Spec::Chess(spec)) => {
            Ok((chess::encode(game, spec), Decoder(Pairing::Chess { game, spec })))
        }
        (State::Go(..), Spec::Chess(_)) => {
            Err(Error::Position("this is a chess network, and the position is one of Go".into()))
        }
        (State::Chess(_), Spec::Go(_)) => {
            Err(Error::Position("this is a Go network, and the position is one of chess".into()))
        }
    }
}

impl Decoder<'_> {
    pub fn decode(&self, logits: &Logits) -> Result<Evaluation, Error> {
        let all_finite = |output: &Vec<f32>| output.iter().fold(true, |all, x| all & x.is_finite());
        if !logits.iter().all(all_finite) {
            return Err(Error::Device(
                "the network's answer is not finite: its numbers overflowed, or the device failed"
                    .to_owned(),
            ));
        }
        Ok(match self.0 {
            Pairing::Go { game, symmetry, legal, spec } => {
                Evaluation::Go(GoEvaluation::decode(game, symmetry, legal, spec, logits))
            }
            Pairing::Chess { game, spec } => {
                Evaluation::Chess(ChessEvaluation::decode(game, spec, logits))
            }
        })
    }
}
