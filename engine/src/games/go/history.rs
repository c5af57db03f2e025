//! What a game must remember beyond its stones: repetition, passes and handicap.

use std::sync::Arc;

use super::board::{Board, with_turn};
use super::points::{Point, Points};
use super::rules::{Compensation, Ko};
use crate::games::Colour;

/// Hashes, each any number of times. A clone shares all but the latest few.
#[derive(Clone, Default)]
struct Seen {
    sorted: Option<Arc<[u64]>>,
    latest: [u64; 16],
    len: usize,
}

impl Seen {
    fn push(&mut self, hash: u64) {
        if self.len == self.latest.len() {
            let mut all = [self.sorted.as_deref().unwrap_or_default(), &self.latest].concat();
            all.sort();
            (self.sorted, self.len) = (Some(all.into()), 0);
        }
        self.latest[self.len] = hash;
        self.len += 1;
    }

    fn count(&self, hash: u64) -> usize {
        let sorted = self.sorted.as_deref().unwrap_or_default();
        let run = sorted[sorted.partition_point(|&it| it < hash)..].iter();
        run.take_while(|&&it| it == hash).count()
            + self.latest[..self.len].iter().filter(|&&it| it == hash).count()
    }
}

/// The earlier boards that superko forbids, or that void a game under simple ko.
#[derive(Clone)]
pub struct Repetition {
    pub rule: Ko,
    seen: Seen,
    /// How often the latest board has been seen.
    pub times: usize,
    /// A new stone anywhere else makes a new board, which spares most look-ups.
    pub ever_occupied: Points,
}

impl Repetition {
    pub fn new(rule: Ko, board: &Board, to_move: Colour) -> Self {
        let (seen, times, ever_occupied) = Default::default();
        let mut repetition = Self { rule, seen, times, ever_occupied };
        repetition.note(board, board.hash, to_move);
        repetition
    }

    /// `hash` stands for the board, and for any blocks on it.
    pub fn note(&mut self, board: &Board, hash: u64, to_move: Colour) {
        let key = self.key(hash, to_move);
        self.seen.push(key);
        self.times = self.seen.count(key);
        self.ever_occupied |= board.occupied();
    }

    pub fn forget(&mut self) {
        self.seen = Seen::default();
    }

    /// Whether superko forbids a move on the empty `point`.
    pub fn forbids(&self, board: &Board, colour: Colour, point: Point) -> bool {
        self.rule != Ko::Simple
            && (self.ever_occupied.contains(point) || board.chains.is_suicide(point, colour))
            && self.seen.count(self.key(board.hash_after(colour, point), !colour)) > 0
    }

    /// Whether the latest board closes a long cycle for the second time.
    pub fn voids_the_game(&self) -> bool {
        self.rule == Ko::Simple && self.times >= 3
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
    situations: Seen,
}

impl Passes {
    pub fn would_repeat(&self, hash: u64, colour: Colour) -> bool {
        self.situations.count(with_turn(hash, colour)) > 0
    }

    pub fn would_end_play(&self, hash: u64, colour: Colour) -> bool {
        self.in_a_row > 0 || self.would_repeat(hash, colour)
    }

    pub fn note(&mut self, repetition: &mut Repetition, hash: u64, colour: Colour) {
        self.in_a_row += 1;
        if repetition.rule == Ko::Simple {
            self.situations.push(with_turn(hash, colour));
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

    pub fn stones(self) -> usize {
        self.set_up + self.played
    }

    pub fn points_for_white(self, compensation: Compensation) -> usize {
        match (self.stones(), compensation) {
            (0 | 1, _) | (_, Compensation::None) => 0,
            (stones, Compensation::EachStone) => stones,
            (stones, Compensation::AllButOne) => stones - 1,
        }
    }
}
