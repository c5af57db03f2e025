//! A move of Go, and a game as the list of its moves.

use std::sync::Arc;

use super::game::{Game, HouseRules};
use super::points::{Point, Points};
use super::rules::Rules;
use crate::Error;
use crate::games::Colour;
use crate::graph::Size;

/// A stone or a pass, in two bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Move(Point);

impl Move {
    /// Its point is wall on every board.
    pub const PASS: Self = Self(Point::NOWHERE);

    pub fn point(self) -> Option<Point> {
        (self != Self::PASS).then_some(self.0)
    }

    /// As GTP writes it.
    pub fn name(self, size: Size) -> String {
        self.point().map_or("pass".to_owned(), |point| point.name(size))
    }

    pub fn from_name(name: &str, size: Size) -> Option<Self> {
        let pass = name.eq_ignore_ascii_case("pass").then_some(Self::PASS);
        pass.or_else(|| Point::from_name(name, size).map(Self))
    }

    /// Row by row from the top left, with the pass last.
    pub fn index(self, size: Size) -> usize {
        self.point().map_or(size.points(), |point| point.y() * size.width + point.x())
    }
}

impl From<Point> for Move {
    fn from(point: Point) -> Self {
        Self(point)
    }
}

impl From<Option<Point>> for Move {
    fn from(point: Option<Point>) -> Self {
        point.map_or(Self::PASS, Self)
    }
}

/// A game with the moves since its last set-up, which can be taken back or played under other rules.
#[derive(Clone)]
pub struct Line {
    start: Arc<Game>,
    moves: Vec<(Colour, Move)>,
    now: Game,
}

impl Line {
    pub fn new(start: Game) -> Self {
        Self { start: Arc::new(start.clone()), moves: Vec::new(), now: start }
    }

    pub fn start(&self) -> &Game {
        &self.start
    }

    pub fn moves(&self) -> &[(Colour, Move)] {
        &self.moves
    }

    pub fn now(&self) -> &Game {
        &self.now
    }

    /// Whatever the rules say, as [`Game::play`].
    pub fn play(&mut self, colour: Colour, chosen: Move) {
        self.now.play(colour, chosen.point());
        self.moves.push((colour, chosen));
    }

    /// Tells whether there was a move to take back.
    pub fn undo(&mut self) -> bool {
        let had_one = self.moves.pop().is_some();
        *self = self.replayed_from((*self.start).clone());
        had_one
    }

    /// The same stones and moves.
    pub fn under(&self, rules: Rules, komi: f32, house_rules: HouseRules) -> Result<Self, Error> {
        let mut start = Game::new(self.start.size(), rules, komi)?;
        start.house_rules = house_rules;
        start.set_up(Colour::BOTH.map(|it| self.start.board().stones(it)), self.start.to_move)?;
        Ok(self.replayed_from(start))
    }

    fn replayed_from(&self, start: Game) -> Self {
        let mut line = Self::new(start);
        for &(colour, chosen) in &self.moves {
            // What lifted a block under other rules is a pass here.
            let is_free = |point: &Point| line.now.can_place(colour, *point);
            line.play(colour, chosen.point().filter(is_free).into());
        }
        line
    }

    /// As a record in SGF.
    pub fn sgf(&self) -> String {
        let (start, Size { width, height }) = (&self.start, self.start.size());
        let size = if width == height { width.to_string() } else { format!("{width}:{height}") };
        let mut text = format!("(;FF[4]GM[1]SZ[{size}]RU[{}]KM[{}]", start.rules, start.komi);
        let letter = |index: usize| char::from(b'a' + index as u8);
        let place = |point: Point| format!("[{}{}]", letter(point.x()), letter(point.y()));
        for colour in Colour::BOTH.into_iter().filter(|&it| !start.board().stones(it).is_empty()) {
            let stones: Points = start.board().stones(colour);
            text +=
                &format!("A{}{}", colour.letter(), stones.iter().map(place).collect::<String>());
        }
        if self.moves.is_empty() {
            text += &format!("PL[{}]", start.to_move.letter());
        }
        for (colour, chosen) in &self.moves {
            text += &format!(";{}{}", colour.letter(), chosen.point().map_or("[]".into(), place));
        }
        text + ")"
    }
}
