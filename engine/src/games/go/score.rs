//! Counting a game.

use super::area;
use super::game::Game;
use super::points::Points;
use super::rules::Tax;
use crate::games::Colour;

/// The board as it stands, with only the provably dead stones taken off.
pub struct Count {
    /// Black's, and White's.
    pub area: [Points; 2],
    /// White's lead, with komi.
    pub lead: f32,
}

impl Game {
    pub fn count(&self) -> Count {
        let Count { area, lead } = self.count_with(self.rules.suicide);
        let button = if self.button_untaken { 0.5 * self.to_move.sign() } else { 0.0 };
        Count { area, lead: lead + button }
    }

    /// The count once the players have agreed that `dead` stones are.
    pub fn count_without(&self, dead: Points) -> Count {
        let stones = Colour::BOTH.map(|colour| self.board().stones(colour) - dead);
        let mut cleared = self.clone();
        // Taking stones off leaves the others their liberties.
        if let Ok(board) = super::board::Board::set_up(self.size(), stones) {
            cleared.boards[0] = board.into();
        }
        cleared.count()
    }

    /// Territory is counted as area, since each stone has been paid for as it was played. `suicide`
    /// is what proofs of life assume.
    pub(super) fn count_with(&self, suicide: bool) -> Count {
        let (board, tax) = (self.board(), self.rules.tax);
        let owned = area::owned(board, suicide);
        let area = match (self.rules.counts_area(), tax) {
            (true, Tax::None) => owned,
            (true, _) => area::without_seki(board, owned),
            (false, _) => {
                let mut area = area::independent(board, owned);
                for colour in Colour::BOTH.into_iter().filter(|_| tax == Tax::None) {
                    area[colour as usize] |= owned[colour as usize] - board.stones(colour);
                }
                let paid =
                    self.cleanup.as_ref().and_then(|it| it.second).unwrap_or([board.points; 2]);
                let rest = |it: Colour| (board.stones(it) & paid[it as usize]) - area[!it as usize];
                Colour::BOTH.map(|colour| area[colour as usize] | rest(colour))
            }
        };
        let mut lead = area[1].len() as f32 - area[0].len() as f32 + self.points_for_white();
        if tax == Tax::All {
            let [black, white] = area::independent(board, owned).map(|it| it.regions().count());
            lead -= 2.0 * (white as f32 - black as f32);
        }
        Count { area, lead }
    }

    /// What black and white hold however many moves in a row the other plays.
    pub fn pass_alive_area(&self) -> [Points; 2] {
        area::pass_alive_area(self.board(), self.rules.suicide)
    }
}
