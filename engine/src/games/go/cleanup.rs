//! The two phases in which KataGo's territory rules settle life and death, once both have passed.
//!
//! In both, a stone that takes a ko may not be retaken until the opponent has spent a turn on
//! lifting that block. In the second, a stone inside one's own territory costs no point.

use super::board::Board;
use super::points::{Point, Points};
use crate::games::Colour;
use crate::support::mix;

#[derive(Clone, Default)]
pub struct Cleanup {
    /// The stones with which the second phase began, if it has.
    pub second: Option<[Points; 2]>,
    pub blocked: Points,
    /// A player may take a ko only once from one board.
    taken: Vec<(u64, Colour, Point)>,
}

impl Cleanup {
    pub fn second(board: &Board) -> Self {
        Self { second: Some(Colour::BOTH.map(|it| board.stones(it))), ..Self::default() }
    }

    /// The block that a move lifts in place of being played: on the stone, or on its capture.
    pub fn lifted_by(&self, board: &Board, colour: Colour, point: Point) -> Option<Point> {
        let chains = &board.chains;
        let is_lone = |stone| chains.in_atari(stone, !colour) && chains.len(stone) == 1;
        let mut near = point.neighbours().into_iter().chain([point]);
        let stone = near.find(|&stone| self.blocked.contains(stone) && is_lone(stone))?;
        let takes_ko =
            || chains.is_empty(point) && board.after(colour, Some(point)).ko == Some(stone);
        (stone == point || takes_ko()).then_some(stone)
    }

    pub fn forbids(&self, board: &Board, colour: Colour, point: Point) -> bool {
        self.taken.contains(&(board.hash, colour, point))
    }

    /// Takes over from the simple ko rule, after a stone on `point` has made `after` of `before`.
    pub fn note(&mut self, before: &Board, after: &mut Board, colour: Colour, point: Point) {
        if after.ko.take().is_some() {
            self.blocked.insert(point);
            self.taken.push((before.hash, colour, point));
        }
        self.blocked = self.blocked & after.occupied();
    }

    /// 0 with no block.
    pub fn blocks_hash(&self) -> u64 {
        self.blocked.iter().fold(0, |hash, point| mix(hash, point.slot() as u64))
    }
}
