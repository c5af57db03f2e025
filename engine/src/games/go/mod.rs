//! Go, as KataGo's networks understand it.

mod area;
mod board;
mod chains;
mod cleanup;
mod evaluation;
mod features;
mod game;
mod history;
mod ladder;
mod moves;
mod points;
mod profile;
mod random;
mod rules;
mod score;
mod symmetry;
mod view;

use std::fmt;

pub use evaluation::GoEvaluation;
pub use features::encode;
pub use game::{End, Game, HouseRules, MOVES_SEEN, is_komi};
pub use moves::{Line, Move};
pub use points::{MAX_SIDE, Point, Points};
pub use profile::Profile;
pub use random::random_move;
pub use rules::Rules;
pub use score::Count;
pub use symmetry::Symmetry;
pub use view::View;

use self::chains::Content;
use super::Colour;

/// The board as text, with the last stone in brackets.
impl fmt::Display for Game {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.size();
        f.write_str("  ")?;
        for &letter in &points::COLUMNS[..size.width] {
            write!(f, " {}", char::from(letter))?;
        }
        for y in 0..size.height {
            write!(f, "\n{:2}", size.height - y)?;
            let mut gap = ' ';
            for point in (0..size.width).map(|x| Point::at(x, y)) {
                let mark = match self.board().chains.content(point) {
                    Content::Stone(Colour::Black) => 'X',
                    Content::Stone(Colour::White) => 'O',
                    _ => '.',
                };
                let is_last = self.last_stone() == Some(point);
                write!(f, "{}{mark}", if is_last { '(' } else { gap })?;
                gap = if is_last { ')' } else { ' ' };
            }
            if gap != ' ' {
                write!(f, "{gap}")?;
            }
        }
        Ok(())
    }
}
