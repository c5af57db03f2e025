//! A game of Go in progress.
//!
//! Under territory scoring, play goes on as before after two passes: there is no clean-up phase,
//! as in KataGo's default configuration.

use std::sync::Arc;

use super::board::Board;
use super::history::{Handicap, Passes, Repetition};
use super::points::{MAX_SIDE, Point, Points};
use super::rules::{Rules, Scoring};
use crate::Error;
use crate::games::Colour;
use crate::graph::Size;

/// How many moves back a network sees.
const MOVES_SEEN: usize = 5;
const MAX_KOMI: f32 = 400.0;

/// Why a move may not be played.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Foul {
    #[error("the point is occupied")]
    Occupied,
    #[error("the stone would have no liberty")]
    NoLiberty,
    #[error("it retakes a ko at once")]
    Ko,
    #[error("it is suicide, which these rules forbid")]
    Suicide,
    #[error("it repeats an earlier position, which these rules forbid")]
    Superko,
}

impl Foul {
    /// Whether some other set of rules allows the move.
    pub fn depends_on_rules(self) -> bool {
        matches!(self, Self::Suicide | Self::Superko)
    }
}

#[derive(Clone)]
pub struct Game {
    pub rules: Rules,
    pub komi: f32,
    pub to_move: Colour,
    pub moves_played: usize,
    /// Now, one move ago and two moves ago.
    pub(super) boards: [Arc<Board>; 3],
    /// The latest first, as far back as the players took turns and play had not ended.
    pub(super) recent: Vec<Option<Point>>,
    pub(super) passes: Passes,
    pub(super) button_untaken: bool,
    repetition: Repetition,
    handicap: Handicap,
    /// What White gets besides komi: the button, and under territory scoring a point for each
    /// stone that Black has put down beyond White's, which turns the count into one of area.
    white_bonus: f32,
}

impl Game {
    /// An empty board, with Black to move.
    pub fn new(size: Size, rules: Rules, komi: f32) -> Result<Self, Error> {
        let Size { width, height } = size;
        if ![width, height].iter().all(|side| (2..=MAX_SIDE).contains(side)) {
            return Err(Error::Position(format!(
                "a {width}x{height} board is not supported: each side must be 2 to {MAX_SIDE}"
            )));
        }
        if !is_komi(komi) {
            return Err(Error::Position(format!(
                "komi must be a multiple of 0.5 between -{MAX_KOMI} and {MAX_KOMI}, not {komi}"
            )));
        }
        Ok(Self::starting_from(board_with(size, Default::default())?, rules, komi, Colour::Black))
    }

    fn starting_from(board: Arc<Board>, rules: Rules, komi: f32, to_move: Colour) -> Self {
        Self {
            rules,
            komi,
            to_move,
            moves_played: 0,
            recent: Vec::new(),
            passes: Passes::default(),
            button_untaken: rules.button,
            repetition: Repetition::new(rules.ko, &board, to_move),
            handicap: Handicap::new(&board),
            white_bonus: 0.0,
            boards: [board.clone(), board.clone(), board],
        }
    }

    /// Replaces the black and white stones. History starts again; the score carries over.
    pub fn set_up(&mut self, stones: [Points; 2], to_move: Colour) -> Result<(), Error> {
        let surplus = |board: &Board| {
            board.stones(Colour::Black).len() as f32 - board.stones(Colour::White).len() as f32
        };
        let board = board_with(self.size(), stones)?;
        if self.rules.scoring == Scoring::Territory {
            self.white_bonus += surplus(&board) - surplus(self.board());
        }
        let fresh = Self::starting_from(board, self.rules, self.komi, to_move);
        *self = Self {
            moves_played: self.moves_played,
            button_untaken: self.button_untaken,
            white_bonus: self.white_bonus,
            handicap: if self.moves_played == 0 { fresh.handicap } else { self.handicap },
            ..fresh
        };
        Ok(())
    }

    pub fn board(&self) -> &Board {
        &self.boards[0]
    }

    pub fn size(&self) -> Size {
        self.board().size
    }

    pub fn last_stone(&self) -> Option<Point> {
        self.recent.first().copied().flatten()
    }

    /// Everything that is added to White's area at the end.
    pub(super) fn points_for_white(&self) -> f32 {
        let compensation = self.handicap.points_for_white(self.rules.compensation);
        self.komi + self.white_bonus + compensation as f32
    }

    pub fn foul(&self, colour: Colour, point: Point) -> Option<Foul> {
        let board = self.board();
        if !board.chains.is_empty(point) {
            return Some(Foul::Occupied);
        }
        if board.ko == Some(point) && colour == self.to_move {
            return Some(Foul::Ko);
        }
        if board.chains.is_suicide(point, colour) {
            if board.chains.heads_beside(point, colour).next().is_none() {
                return Some(Foul::NoLiberty);
            }
            if !self.rules.suicide {
                return Some(Foul::Suicide);
            }
        }
        self.repetition.forbids(board, colour, point).then_some(Foul::Superko)
    }

    /// The empty points where the player to move may play, and those that a ko rule bans.
    pub fn legal_and_banned(&self) -> (Points, Points) {
        let (mut legal, mut banned) = (Points::default(), Points::default());
        for point in self.board().empty().iter() {
            match self.foul(self.to_move, point) {
                None => legal.insert(point),
                Some(Foul::Ko | Foul::Superko) => banned.insert(point),
                Some(_) => {}
            }
        }
        (legal, banned)
    }

    /// Plays a move as GTP writes it (`D4`, `pass`). `B` or `W` before it plays out of turn.
    pub fn play_named(&mut self, text: &str) -> Result<(), Error> {
        let illegal = |reason: String| Error::IllegalMove {
            number: self.moves_played + 1,
            text: text.to_owned(),
            reason,
        };
        let named = |(colour, vertex)| Some((Colour::from_name(colour)?, vertex));
        let (colour, vertex) =
            text.trim().split_once(' ').and_then(named).unwrap_or((self.to_move, text));
        let point = match Point::from_name(vertex.trim(), self.size()) {
            None if !vertex.trim().eq_ignore_ascii_case("pass") => {
                let corner = Point::at(self.size().width - 1, 0).name(self.size());
                return Err(illegal(format!("it is neither a point from A1 to {corner} nor pass")));
            }
            point => point,
        };
        if let Some(foul) = point.and_then(|point| self.foul(colour, point)) {
            return Err(illegal(foul.to_string()));
        }
        self.play(colour, point);
        Ok(())
    }

    /// Plays a stone on an empty point, or passes, whatever the rules say.
    pub fn play(&mut self, colour: Colour, point: Option<Point>) {
        let for_white = if colour == Colour::White { 1.0 } else { -1.0 };
        let mut ends_play = false;
        if point.is_some() {
            self.passes.in_a_row = 0;
            if self.rules.scoring == Scoring::Territory {
                self.white_bonus -= for_white;
            }
        } else if self.button_untaken {
            self.button_untaken = false;
            self.white_bonus += 0.5 * for_white;
            self.repetition.forget();
        } else {
            ends_play = self.passes.would_end_play(self.board(), colour);
            self.passes.note(&mut self.repetition, &self.boards[0], colour);
        }

        self.boards[2] = Arc::new(self.board().after(colour, point));
        self.boards.rotate_right(1);
        self.repetition.note(&self.boards[0], !colour);
        self.handicap.note(colour, point);

        if ends_play || colour != self.to_move || self.repetition.voids_the_game() {
            self.recent.clear();
        }
        self.recent.truncate(MOVES_SEEN - 1);
        self.recent.insert(0, point);
        self.to_move = !colour;
        self.moves_played += 1;
    }
}

/// Networks are trained on whole and half points only.
pub fn is_komi(komi: f32) -> bool {
    komi.abs() <= MAX_KOMI && (komi * 2.0).fract() == 0.0
}

fn board_with(size: Size, stones: [Points; 2]) -> Result<Arc<Board>, Error> {
    Board::set_up(size, stones).map(Arc::new).map_err(|stone| {
        Error::Position(format!("the set-up stone on {} has no liberty", stone.name(size)))
    })
}
