//! Between positions and tensors: the one place that pairs a game with a kind of network.

use super::chess::{self, ChessEvaluation};
use super::go::{self, GoEvaluation, Points, View};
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
    Go { game: &'a go::Game, view: &'a View, legal: Points, spec: &'a GoSpec },
    Chess { game: &'a chess::Game, spec: &'a ChessSpec },
}

/// A network's input for `position`.
pub fn encode<'a>(position: &'a Position, spec: &'a Spec) -> Result<(Sample, Decoder<'a>), Error> {
    match (&position.0, spec) {
        (State::Go(_, View { profile: None, .. }), Spec::Go(GoSpec { is_human: true, .. })) => {
            Err(Error::Position("a human-SL network needs a profile, such as rank_5k".into()))
        }
        (State::Go(line, view), Spec::Go(spec)) => {
            let (sample, legal) = go::encode(line.now(), view, spec);
            Ok((sample, Decoder(Pairing::Go { game: line.now(), view, legal, spec })))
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
        refuse_overflow(logits)?;
        Ok(match self.0 {
            Pairing::Go { game, view, legal, spec } => {
                Evaluation::Go(GoEvaluation::decode(game, view, legal, spec, logits))
            }
            Pairing::Chess { game, spec } => {
                Evaluation::Chess(ChessEvaluation::decode(game, spec, logits))
            }
        })
    }
}

pub fn refuse_overflow(logits: &Logits) -> Result<(), Error> {
    let all_finite = |output: &Vec<f32>| output.iter().fold(true, |all, x| all & x.is_finite());
    let why = "the network's answer is not finite: its numbers overflowed, or the device failed";
    logits.iter().all(all_finite).then_some(()).ok_or_else(|| Error::Device(why.to_owned()))
}
