//! What a game must remember beyond its stones: repetition, passes and handicap.

use super::board::{Board, with_turn};
use super::points::{Point, Points};
use super::rules::{Compensation, Ko};
use crate::games::Colour;

/// The earlier boards that superko forbids, or that void a game under simple ko.
#[derive(Clone)]
pub struct Repetition {
    rule: Ko,
    seen: Vec<u64>,
    /// A new stone anywhere else makes a new board, which spares most look-ups.
    ever_occupied: Points,
}

impl Repetition {
    pub fn new(rule: Ko, board: &Board, to_move: Colour) -> Self {
        let mut repetition = Self { rule, seen: Vec::new(), ever_occupied: Points::default() };
        repetition.note(board, to_move);
        repetition
    }

    pub fn note(&mut self, board: &Board, to_move: Colour) {
        self.seen.push(self.key(board.hash, to_move));
        self.ever_occupied |= board.occupied();
    }

    pub fn forget(&mut self) {
        self.seen.clear();
    }

    /// Whether superko forbids a move on the empty `point`.
    pub fn forbids(&self, board: &Board, colour: Colour, point: Point) -> bool {
        self.rule != Ko::Simple
            && (self.ever_occupied.contains(point) || board.chains.is_suicide(point, colour))
            && self.seen.contains(&self.key(board.hash_after(colour, point), !colour))
    }

    /// Whether the latest board closes a long cycle for the second time.
    pub fn voids_the_game(&self) -> bool {
        let latest = self.seen.last();
        self.rule == Ko::Simple && self.seen.iter().filter(|&key| Some(key) == latest).count() >= 3
    }

    fn key(&self, hash: u64, to_move: Colour) -> u64 {
        match self.rule {
            Ko::Simple | Ko::Situational => with_turn(hash, to_move),
            Ko::Positional => hash,
        }
    }
}

/// The passes so far, which decide when play ends.
#[derive(Clone, Default)]
pub struct Passes {
    pub in_a_row: usize,
    /// Kept only under simple ko, where passing twice in the same situation ends play.
    situations: Vec<u64>,
}

impl Passes {
    pub fn would_repeat(&self, board: &Board, colour: Colour) -> bool {
        self.situations.contains(&with_turn(board.hash, colour))
    }

    pub fn would_end_play(&self, board: &Board, colour: Colour) -> bool {
        self.in_a_row > 0 || self.would_repeat(board, colour)
    }

    pub fn note(&mut self, repetition: &mut Repetition, board: &Board, colour: Colour) {
        self.in_a_row += 1;
        if repetition.rule == Ko::Simple {
            self.situations.push(with_turn(board.hash, colour));
            repetition.forget();
        }
    }
}

/// Counts handicap stones. Servers with free placement record them as Black's opening moves,
/// some with a pass by White after each.
#[derive(Clone, Copy)]
pub struct Handicap {
    set_up: usize,
    played: usize,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    Placing,
    WhitePassed,
    WhitePlayed,
    Settled,
}

impl Handicap {
    pub fn new(board: &Board) -> Self {
        if board.stones(Colour::White).is_empty() {
            Self { set_up: board.stones(Colour::Black).len(), played: 0, stage: Stage::Placing }
        } else {
            Self { set_up: 0, played: 0, stage: Stage::Settled }
        }
    }

    pub fn note(&mut self, colour: Colour, point: Option<Point>) {
        self.stage = match (self.stage, colour) {
            (Stage::Placing | Stage::WhitePassed, Colour::Black) => {
                self.played += usize::from(point.is_some());
                Stage::Placing
            }
            (Stage::Placing, Colour::White) if point.is_none() => Stage::WhitePassed,
            (Stage::Placing, Colour::White) => Stage::WhitePlayed,
            // White moves in a row too: somebody is laying out a problem.
            (Stage::WhitePassed | Stage::WhitePlayed, Colour::White) => {
                self.played = 0;
                Stage::Settled
            }
            (Stage::WhitePlayed | Stage::Settled, _) => Stage::Settled,
        }
    }

    pub fn points_for_white(self, compensation: Compensation) -> usize {
        match (self.set_up + self.played, compensation) {
            (0 | 1, _) | (_, Compensation::None) => 0,
            (stones, Compensation::EachStone) => stones,
            (stones, Compensation::AllButOne) => stones - 1,
        }
    }
}
