//! A game of Go in progress.

use std::sync::Arc;

use super::board::Board;
use super::cleanup::Cleanup;
use super::history::{Handicap, Passes, Repetition};
use super::moves::Move;
use super::points::{MAX_SIDE, Point, Points};
use super::rules::{Ko, Rules, Scoring};
use crate::Error;
use crate::games::Colour;
use crate::graph::Size;
use crate::support::mix;

/// How many moves back a network sees.
pub const MOVES_SEEN: usize = 5;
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

/// Why play is over. It may be taken up again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Passes,
    /// A long cycle under simple ko.
    Void,
}

/// What a server or a user decides beyond the rules. Both are off by default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HouseRules {
    /// Whether passes under territory scoring lead on to the clean-up phases.
    pub cleanup: bool,
    /// Whether Black's opening moves in a row are no handicap stones.
    pub no_free_placement: bool,
}

/// Cloning it copies no history and no board.
#[derive(Clone)]
pub struct Game {
    pub rules: Rules,
    pub house_rules: HouseRules,
    pub komi: f32,
    pub to_move: Colour,
    pub moves_played: usize,
    /// Now, one move ago and two moves ago.
    pub(super) boards: [Arc<Board>; 3],
    /// The latest first, as far back as the players took turns and play had not ended.
    recent: ([Move; MOVES_SEEN], usize),
    pub end: Option<End>,
    pub(super) cleanup: Option<Cleanup>,
    /// Stands for the latest run of captures and passes, which may be part of a cycle.
    trail: u64,
    pub(super) passes: Passes,
    pub button_untaken: bool,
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
            house_rules: HouseRules::default(),
            recent: Default::default(),
            end: None,
            cleanup: None,
            trail: 0,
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
            house_rules: self.house_rules,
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

    pub fn recent(&self) -> &[Move] {
        &self.recent.0[..self.recent.1]
    }

    pub fn last_stone(&self) -> Option<Point> {
        self.recent().first()?.point()
    }

    pub fn handicap_stones(&self) -> usize {
        self.handicap.stones()
    }

    /// The same stones with `colour` to move. A change of turn ends a ko, and what networks see of
    /// the past.
    pub fn with_turn(&self, colour: Colour) -> Self {
        let mut game = self.clone();
        if colour != self.to_move {
            game.boards[0] = Arc::new(self.board().after(colour, None));
            (game.to_move, game.recent.1, game.passes.in_a_row) = (colour, 0, 0);
        }
        game
    }

    /// Whether the board is counted as it stands when this phase ends.
    pub fn is_last_phase(&self) -> bool {
        self.rules.counts_area() || self.cleanup.as_ref().is_some_and(|it| it.second.is_some())
    }

    pub fn is_in_cleanup(&self) -> bool {
        self.cleanup.is_some()
    }

    pub fn passes_in_a_row(&self) -> usize {
        self.passes.in_a_row
    }

    pub fn pass_ends_phase(&self) -> bool {
        self.passes.would_end_play(self.hash(), self.to_move)
    }

    /// Whether the player to move may answer a pass with one, and then agree on the dead stones.
    pub fn may_pass_friendly(&self) -> bool {
        self.rules.friendly_pass
            && self.rules.counts_area()
            && self.passes.in_a_row == 1
            && !self.passes.would_repeat(self.hash(), self.to_move)
    }

    fn hash(&self) -> u64 {
        self.board().hash ^ self.cleanup.as_ref().map_or(0, Cleanup::blocks_hash)
    }

    /// Stands for all that a network is told, but for the size, the rules and the last moves.
    pub fn situation(&self) -> u64 {
        let board = self.board();
        let suspects = match self.repetition.rule {
            _ if self.cleanup.is_some() => board.empty(),
            Ko::Simple => board.ko.into_iter().collect(),
            _ if self.rules.suicide => board.empty(),
            _ => board.empty() & self.repetition.ever_occupied,
        };
        let is_banned = |&point: &Point| {
            matches!(self.foul(self.to_move, point), Some(Foul::Ko | Foul::Superko))
        };
        let flags = [
            self.to_move == Colour::White,
            self.button_untaken,
            self.pass_ends_phase(),
            self.may_pass_friendly(),
            self.cleanup.is_some(),
        ];
        let flags = flags.into_iter().fold(0, |bits, flag| bits << 1 | u64::from(flag));
        let second = self.cleanup.iter().flat_map(|it| it.second).flatten().map(Points::hash);
        let bans = suspects.iter().filter(is_banned).map(|point| point.slot() as u64);
        let hash = mix(self.hash(), flags << 32 | u64::from(self.points_for_white().to_bits()));
        second.chain(bans).fold(hash, mix)
    }

    /// Games with the same key have the same future, unless it holds a cycle of quiet moves.
    pub fn key(&self) -> u64 {
        let counts = self.passes.in_a_row << 16
            | self.repetition.times << 1
            | usize::from(self.end.is_some());
        mix(mix(self.situation(), self.trail), counts as u64)
    }

    /// Stands for the last two moves and the stones around the last, if that was a stone.
    pub fn last_pattern(&self) -> Option<u64> {
        let (&[last, earlier, ..], board) = (self.recent(), &self.boards[1]) else { return None };
        let (point, size) = (last.point()?, board.size);
        let columns = point.x().saturating_sub(2)..size.width.min(point.x() + 3);
        let mut hash = [last, earlier, board.ko.into()]
            .iter()
            .fold(self.to_move as u64, |hash, it| hash << 10 | it.index(size) as u64);
        for y in point.y().saturating_sub(2)..size.height.min(point.y() + 3) {
            let row = columns.clone().map(|x| Point::at(x, y)).fold(0, |row, near| {
                let stone = |colour| {
                    u64::from(board.chains.has(near, colour))
                        + u64::from(board.chains.in_atari(near, colour))
                };
                row << 4 | stone(Colour::Black) << 2 | stone(Colour::White)
            });
            hash = mix(hash, row);
        }
        Some(hash)
    }

    /// Whether [`Self::play`] can make sense of a move here, whatever the rules say.
    pub fn can_place(&self, colour: Colour, point: Point) -> bool {
        !matches!(self.foul(colour, point), Some(Foul::Occupied | Foul::NoLiberty))
    }

    /// Everything that is added to White's area at the end.
    pub fn points_for_white(&self) -> f32 {
        self.komi + self.white_bonus + self.handicap_compensation()
    }

    pub fn handicap_compensation(&self) -> f32 {
        self.handicap.points_for_white(self.rules.compensation) as f32
    }

    pub fn foul(&self, colour: Colour, point: Point) -> Option<Foul> {
        let board = self.board();
        if let Some(cleanup) = &self.cleanup {
            if cleanup.lifted_by(board, colour, point).is_some() {
                return None;
            } else if cleanup.forbids(board, colour, point) {
                return Some(Foul::Superko);
            }
        }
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

    /// The points where the player to move may play, and those that a ko rule bans.
    pub fn legal_and_banned(&self) -> (Points, Points) {
        let (empty, mut banned) = (self.board().empty(), Points::default());
        // A stone with a liberty, where none has ever been, breaks no rule. Most moves are such.
        let mut legal = match self.cleanup {
            Some(_) => Points::default(),
            None => (empty & empty.beside()) - self.repetition.ever_occupied,
        };
        let blocked = self.cleanup.as_ref().map(|it| it.blocked).unwrap_or_default();
        for point in ((empty | blocked) - legal).iter() {
            match self.foul(self.to_move, point) {
                None => legal.insert(point),
                Some(Foul::Ko | Foul::Superko) => banned.insert(point),
                Some(_) => {}
            }
        }
        (legal, banned)
    }

    /// A legal move as GTP writes it (`D4`, `pass`). `B` or `W` before it plays out of turn.
    pub fn move_named(&self, text: &str) -> Result<(Colour, Move), Error> {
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
        Ok((colour, point.into()))
    }

    /// Plays a stone on an empty point, or passes, whatever the rules say.
    pub fn play(&mut self, colour: Colour, point: Option<Point>) {
        let for_white = if colour == Colour::White { 1.0 } else { -1.0 };
        let (before, mut ends_play) = (self.boards[0].clone(), false);
        let lifted =
            point.and_then(|point| self.cleanup.as_ref()?.lifted_by(&before, colour, point));
        let stone = point.filter(|_| lifted.is_none());
        if point.is_some() {
            self.passes.in_a_row = 0;
            if stone.is_some() && !self.is_last_phase() {
                self.white_bonus -= for_white;
            }
        } else if self.button_untaken {
            self.button_untaken = false;
            self.white_bonus += 0.5 * for_white;
            self.repetition.forget();
        } else {
            let hash = self.hash();
            ends_play = self.passes.would_end_play(hash, colour);
            self.passes.note(&mut self.repetition, hash, colour);
        }

        let mut after = before.after(colour, stone);
        if let Some(cleanup) = &mut self.cleanup {
            cleanup.blocked = cleanup.blocked - lifted.into_iter().collect();
            stone.into_iter().for_each(|stone| cleanup.note(&before, &mut after, colour, stone));
        }
        let is_quiet = after.occupied().len() > before.occupied().len();
        self.trail = if is_quiet { 0 } else { mix(self.trail, before.hash) };
        self.boards[2] = Arc::new(after);
        self.boards.rotate_right(1);
        let hash = self.hash();
        self.repetition.note(&self.boards[0], hash, !colour);
        if !self.house_rules.no_free_placement {
            self.handicap.note(colour, point);
        }

        let is_void = self.repetition.voids_the_game();
        self.end = if is_void { Some(End::Void) } else { ends_play.then_some(End::Passes) };
        let kept = if self.end.is_some() || colour != self.to_move { 0 } else { self.recent.1 };
        self.recent.0.rotate_right(1);
        (self.recent.0[0], self.recent.1) = (point.into(), (kept + 1).min(MOVES_SEEN));
        self.to_move = !colour;
        self.moves_played += 1;

        if ends_play && self.house_rules.cleanup && !self.is_last_phase() {
            let board = &self.boards[0];
            self.cleanup = Some(if self.cleanup.is_some() {
                Cleanup::second(board)
            } else {
                Cleanup::default()
            });
            self.repetition = Repetition::new(Ko::Simple, board, self.to_move);
            (self.passes, self.recent.1, self.end) = (Passes::default(), 0, None);
        }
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
