//! A position of either game, as callers make it and play on it.

use std::fmt;
use std::sync::Arc;

use super::go::{self, Rules, Symmetry, View};
use super::{Colour, GameKind, Outcome, Record, RecordOptions, chess};
use crate::Error;
use crate::graph::Size;

/// A position of Go or chess, with the history that networks and rules need. Cheap to clone.
///
/// It displays as a drawing of the board.
///
/// ```
/// use clforge_engine::{Colour, Position};
///
/// let mut position = Position::go(9, 9, "japanese".parse()?, 6.5)?;
/// position.play("E5")?;
/// assert_eq!(position.to_move(), Colour::White);
/// assert!(position.play("E5").is_err());
///
/// let mut position = Position::from_fen("startpos")?;
/// position.play("e2e4")?;
/// assert_eq!(position.legal_moves().len(), 20);
/// # Ok::<(), clforge_engine::Error>(())
/// ```
#[derive(Clone)]
pub struct Position(pub(crate) State, pub(crate) Arc<[String]>);

#[derive(Clone)]
pub(crate) enum State {
    Go(Box<go::Line>, View),
    Chess(chess::Game),
}

impl Position {
    /// An empty Go board with Black to move. Each side is 2 to 19; komi is in half points.
    pub fn go(width: usize, height: usize, rules: Rules, komi: f32) -> Result<Self, Error> {
        go::Game::new(Size { width, height }, rules, komi).map(Self::from)
    }

    /// The end of the first game in an SGF file. [`Self::warnings`] has what was assumed.
    /// [`Record`] gives the other positions, and takes rules and a komi in place of the file's.
    pub fn from_sgf(sgf: &[u8]) -> Result<Self, Error> {
        let record = Record::parse(sgf, &RecordOptions::default())?;
        record.position(record.moves())
    }

    /// A chess position from its FEN, or from `startpos`.
    pub fn from_fen(fen: &str) -> Result<Self, Error> {
        Ok(Self(State::Chess(chess::Game::from_fen(fen)?), Arc::default()))
    }

    /// Plays a move, or leaves the position as it was and says why not.
    ///
    /// Go moves are as in GTP: `Q16` or `pass`, and `B Q16` to play out of turn, as for handicap
    /// stones. Chess moves are in UCI (`e2e4`, `e1g1`, `e7e8q`) or algebraic (`Nf3`, `O-O`).
    pub fn play(&mut self, chosen: &str) -> Result<(), Error> {
        match &mut self.0 {
            State::Go(line, _) => {
                line.now().move_named(chosen).map(|(colour, it)| line.play(colour, it))
            }
            State::Chess(game) => game.play_named(chosen),
        }
    }

    /// Takes the last move back. Tells whether there was one, since the set-up or the FEN.
    pub fn undo(&mut self) -> bool {
        match &mut self.0 {
            State::Go(line, _) => line.undo(),
            State::Chess(game) => game.taken_back().map(|(_, before)| *game = before).is_some(),
        }
    }

    /// The rows from the top, with a letter for each point. Go has `X` for Black and `O` for White,
    /// chess has the letters of a FEN, and an empty point is `.`.
    pub fn board(&self) -> Vec<String> {
        match &self.0 {
            State::Go(line, _) => line.now().rows(),
            State::Chess(game) => game.rows(),
        }
    }

    /// The result, if the game is over. Play may go on after passes, and after a draw that must be
    /// claimed.
    ///
    /// Go is counted as the board stands, without only those stones that are provably dead.
    /// [`crate::Player::count`] also takes off those that players would agree on.
    pub fn outcome(&self) -> Option<Outcome> {
        match &self.0 {
            State::Go(line, _) => Outcome::of_go(line.now()),
            State::Chess(game) => Outcome::of_chess(game),
        }
    }

    /// The moves in a text, for [`Self::play`] to play from here. Spaces or commas part them.
    ///
    /// In chess the text may be a game in PGN, of which the main line is taken. It is refused if it
    /// is cut short, or if its move numbers or tags do not fit this position.
    pub fn moves_in(&self, text: &str) -> Result<Vec<String>, Error> {
        match &self.0 {
            State::Go(..) => {
                let words = text.split(|letter: char| letter.is_whitespace() || letter == ',');
                Ok(words.filter(|word| !word.is_empty()).map(str::to_owned).collect())
            }
            State::Chess(game) => chess::main_line(text, game)
                .map_err(|cause| Error::Position(format!("bad PGN: {cause}"))),
        }
    }

    /// Shows the network the Go board turned or mirrored, by KataGo's numbers from 0 to 7.
    /// Results are turned back, so they differ only by the network's own lack of symmetry.
    pub fn set_symmetry(&mut self, number: u8) -> Result<(), Error> {
        match (&mut self.0, Symmetry::new(number)) {
            (State::Go(_, view), Some(chosen)) => view.symmetry = chosen,
            (State::Chess(_), _) if number == 0 => {}
            (State::Go(..), None) => {
                return Err(Error::Position(format!("a symmetry is 0 to 7, not {number}")));
            }
            (State::Chess(_), _) => return Err(Error::Position("chess has no symmetries".into())),
        }
        Ok(())
    }

    /// Names the players whom a human-SL network imitates, as KataGo does: `rank_5k`, `preaz_1d` or
    /// `proyear_1950`. Other networks pass over it.
    pub fn set_human_profile(&mut self, name: &str) -> Result<(), Error> {
        match &mut self.0 {
            State::Go(_, view) => name.parse().map(|profile| view.profile = Some(profile)),
            State::Chess(_) => Err(Error::Position("human profiles are for Go".into())),
        }
    }

    /// The moves that [`Self::play`] takes from the player to move.
    pub fn legal_moves(&self) -> Vec<String> {
        match &self.0 {
            State::Go(line, _) => {
                let game = line.now();
                let points = game.legal_and_banned().0.iter().map(|point| point.name(game.size()));
                points.chain(["pass".to_owned()]).collect()
            }
            State::Chess(game) => game.legal_moves().into_iter().map(|m| game.name(m)).collect(),
        }
    }

    /// Which game it is a position of.
    pub fn game(&self) -> GameKind {
        match self.0 {
            State::Go(..) => GameKind::Go,
            State::Chess(_) => GameKind::Chess,
        }
    }

    /// Whose turn it is.
    pub fn to_move(&self) -> Colour {
        match &self.0 {
            State::Go(line, _) => line.now().to_move,
            State::Chess(game) if game.white_to_move() => Colour::White,
            State::Chess(_) => Colour::Black,
        }
    }

    /// The moves of both sides since the empty board, the set-up or the FEN.
    pub fn moves_played(&self) -> usize {
        match &self.0 {
            State::Go(line, _) => line.now().moves_played,
            State::Chess(game) => game.moves_played(),
        }
    }

    /// What was assumed or tolerated in the record that it came from, such as a missing komi.
    pub fn warnings(&self) -> &[String] {
        &self.1
    }

    /// The rules and komi of a Go position.
    pub fn rules_and_komi(&self) -> Option<(Rules, f32)> {
        match &self.0 {
            State::Go(line, _) => Some((line.now().rules, line.now().komi)),
            State::Chess(_) => None,
        }
    }
}

#[doc(hidden)]
impl From<go::Game> for Position {
    fn from(game: go::Game) -> Self {
        Self(State::Go(Box::new(go::Line::new(game)), View::default()), Arc::default())
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            State::Go(line, _) => line.now().fmt(f),
            State::Chess(game) => game.fmt(f),
        }
    }
}

impl fmt::Debug for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to move after {} moves\n{self}", self.to_move(), self.moves_played())
    }
}
