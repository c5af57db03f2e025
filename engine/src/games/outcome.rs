//! How a game has ended.

use std::fmt;

use super::chess::{self, Ending};
use super::{Colour, go};

/// The result of a game. It displays as records write it: `B+3.5`, `Draw` or `Void` in Go, and
/// `1-0`, `0-1` or `1/2-1/2` in chess.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Outcome {
    /// `None` in a draw or a void game.
    pub winner: Option<Colour>,
    /// In Go `count`, or `cycle` for a void game. In chess `checkmate`, `stalemate`, `repetition`,
    /// `fifty-moves` or `material`.
    pub reason: &'static str,
    /// White's points less Black's, with komi, in a game that was counted.
    pub white_lead: Option<f32>,
}

impl Outcome {
    /// A game of Go with no lead is void.
    pub(crate) fn of_lead(white_lead: Option<f32>) -> Self {
        let decided = white_lead.filter(|&lead| lead != 0.0);
        let winner = decided.map(|lead| if lead > 0.0 { Colour::White } else { Colour::Black });
        Self { winner, reason: if white_lead.is_some() { "count" } else { "cycle" }, white_lead }
    }

    pub(super) fn of_go(game: &go::Game) -> Option<Self> {
        Some(Self::of_lead((game.end? == go::End::Passes).then(|| game.count().lead)))
    }

    pub(super) fn of_chess(game: &chess::Game) -> Option<Self> {
        let last = if game.white_to_move() { Colour::Black } else { Colour::White };
        let (winner, reason) = match game.ending()? {
            Ending::Checkmate => (Some(last), "checkmate"),
            Ending::Stalemate => (None, "stalemate"),
            Ending::Repetition => (None, "repetition"),
            Ending::FiftyMoves => (None, "fifty-moves"),
            Ending::Material => (None, "material"),
        };
        Some(Self { winner, reason, white_lead: None })
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.winner, self.white_lead) {
            (Some(winner), Some(lead)) => write!(f, "{}+{}", winner.letter(), lead.abs()),
            (Some(Colour::White), None) => f.write_str("1-0"),
            (Some(Colour::Black), None) => f.write_str("0-1"),
            (None, Some(_)) => f.write_str("Draw"),
            (None, None) => f.write_str(if self.reason == "cycle" { "Void" } else { "1/2-1/2" }),
        }
    }
}
