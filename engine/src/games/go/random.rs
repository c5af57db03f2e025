//! Seeded games that need no file, for timing and for checks.

use fastrand::Rng;

use super::chains::Content;
use super::game::Game;
use super::points::{Point, Points};

/// A legal move for the player to move, or `None` if only eyes are left to fill.
///
/// Half of the moves answer the last one, which brings fights, ladders and kos. The numbers drawn
/// are 32 bits wide, so that a seed gives the same game on every target.
pub fn random_move(game: &Game, random: &mut Rng) -> Option<Point> {
    let (board, colour) = (game.board(), game.to_move);
    let is_eye = |point: Point| {
        point.neighbours().into_iter().all(|next| match board.chains.content(next) {
            Content::Stone(owner) => owner == colour && board.chains.liberties(next) > 1,
            content => content == Content::Wall,
        })
    };
    let nearby = Points::from_iter(game.last_stone()).grown().grown() & board.empty();
    let first_choice = if random.bool() { nearby } else { Points::default() };
    for mut choices in [first_choice, board.empty()] {
        while !choices.is_empty() {
            let point = choices.iter().nth(random.u32(..choices.len() as u32) as usize)?;
            if !is_eye(point) && game.foul(colour, point).is_none() {
                return Some(point);
            }
            choices = choices - Points::from_iter([point]);
        }
    }
    None
}
