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

impl Game {
    /// From the top, with `X` for Black and `O` for White.
    pub fn rows(&self) -> Vec<String> {
        let mark = |x, y| match self.board().chains.content(Point::at(x, y)) {
            Content::Stone(Colour::Black) => 'X',
            Content::Stone(Colour::White) => 'O',
            _ => '.',
        };
        let row = |y| (0..self.size().width).map(|x| mark(x, y)).collect();
        (0..self.size().height).map(row).collect()
    }
}

/// The board as text, with the last stone in brackets.
impl fmt::Display for Game {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let size = self.size();
        f.write_str("  ")?;
        for &letter in &points::COLUMNS[..size.width] {
            write!(f, " {}", char::from(letter))?;
        }
        for (y, row) in self.rows().iter().enumerate() {
            write!(f, "\n{:2}", size.height - y)?;
            let mut gap = ' ';
            for (x, mark) in row.chars().enumerate() {
                let is_last = self.last_stone() == Some(Point::at(x, y));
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
