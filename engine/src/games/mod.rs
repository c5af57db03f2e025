//! The games: their rules and records, their networks' inputs, and the meaning of the outputs.

pub mod chess;
mod codec;
pub mod go;
mod outcome;
mod position;
mod samples;
mod sgf;

use std::fmt;
use std::ops::Not;

pub use chess::ChessEvaluation;
pub use codec::{Decoder, Evaluation, encode, refuse_overflow};
pub use go::{GoEvaluation, Rules};
pub use outcome::Outcome;
pub use position::Position;
pub(crate) use position::State;
pub use samples::{positions, random_move, random_rules, samples};
pub use sgf::{Record, RecordOptions};

/// The game that a network or a position belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GameKind {
    /// KataGo's networks play it.
    Go,
    /// lc0's networks play it.
    Chess,
}

/// A side, in either game.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Colour {
    /// Moves first in Go.
    Black,
    /// Moves first in chess.
    White,
}

impl Colour {
    pub(crate) const BOTH: [Self; 2] = [Self::Black, Self::White];

    /// What turns a value of White's into this side's.
    pub(crate) fn sign(self) -> f32 {
        if self == Self::White { 1.0 } else { -1.0 }
    }

    pub(crate) fn letter(self) -> &'static str {
        if self == Self::White { "W" } else { "B" }
    }

    /// As GTP and SGF write it; old SGF files number the players.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        match &*name.to_ascii_lowercase() {
            "b" | "black" | "1" => Some(Self::Black),
            "w" | "white" | "2" => Some(Self::White),
            _ => None,
        }
    }
}

impl Not for Colour {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Black => Self::White,
            Self::White => Self::Black,
        }
    }
}

impl fmt::Display for Colour {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Black => "Black",
            Self::White => "White",
        })
    }
}

/// Turns logits into probabilities.
fn softmax(values: &mut [f32]) {
    let largest = values.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    values.iter_mut().for_each(|value| *value = (*value - largest).exp());
    let total: f32 = values.iter().sum();
    values.iter_mut().for_each(|value| *value /= total);
}
