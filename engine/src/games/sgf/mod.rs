//! Go records in SGF, as servers and editors write them.

mod header;
mod komi;
mod scanner;
mod steps;
mod syntax;

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;

use self::header::Header;
use self::steps::{Setup, Step};
use super::go::{Game, Line, Rules};
use super::position::State;
use super::{Colour, Position};
use crate::Error;

const MAX_MOVES: usize = 10_000;

/// What to take from an SGF file, and what to take in place of what it says.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecordOptions {
    /// Which game of a collection, counted from 0.
    pub game: usize,
    /// Replaces the file's rules.
    pub rules: Option<Rules>,
    /// Replaces the file's komi. A file whose own is ambiguous is refused without it.
    pub komi: Option<f32>,
    /// For a file that names no known rules.
    pub usual_rules: Rules,
}

/// A game of Go from an SGF file: its main line, which is each node's first child.
///
/// A file may have 64 MiB, a game a million nodes, moves and stones, and its line 10,000 moves.
///
/// ```
/// use clforge_engine::{Record, RecordOptions};
///
/// let record = Record::parse(b"(;SZ[9];B[ee];W[cc];B[cc])", &RecordOptions::default())?;
/// assert_eq!(record.moves(), 3);
/// assert_eq!(record.position(2)?.moves_played(), 2);
/// let refusal = record.position(3).unwrap_err().to_string();
/// assert_eq!(refusal, "move 3 (Black C7) is illegal: the point is occupied");
/// # Ok::<(), clforge_engine::Error>(())
/// ```
#[derive(Clone)]
pub struct Record {
    empty_board: Game,
    steps: Vec<Step>,
    warnings: Arc<[String]>,
}

impl Record {
    /// The size of the largest file that is read.
    pub const MAX_BYTES: usize = 64 << 20;

    /// Reads the SGF file at `path`.
    pub fn load(path: impl AsRef<Path>, options: &RecordOptions) -> Result<Self, Error> {
        let (path, mut bytes) = (path.as_ref(), Vec::new());
        let enough_to_refuse = Self::MAX_BYTES as u64 + 1;
        File::open(path)
            .and_then(|file| file.take(enough_to_refuse).read_to_end(&mut bytes))
            .map_err(|error| Error::Position(format!("cannot read it: {error}")))
            .and_then(|_| Self::parse(&bytes, options))
            .map_err(|error| Error::Position(format!("{}: {error}", path.display())))
    }

    /// Reads SGF in any encoding. An illegal move is an error only for the positions after it.
    pub fn parse(sgf: &[u8], options: &RecordOptions) -> Result<Self, Error> {
        if sgf.len() > Self::MAX_BYTES {
            let limit = Self::MAX_BYTES >> 20;
            return Err(Error::Position(format!("a record may have at most {limit} MiB")));
        }
        if sgf.starts_with(b"\x1f\x8b") {
            return Err(Error::Position("it is a gzip file, not an SGF record".to_owned()));
        }
        let decoded = Encoding::for_bom(sgf).map(|(encoding, _)| encoding.decode(sgf).0);
        let text = decoded.as_deref().map_or(sgf, str::as_bytes);
        if let [0, 1..=0x7f, 0, ..] | [1..=0x7f, 0, _, 0, ..] = text {
            let cause = "it is UTF-16 with no byte order mark: save it as UTF-8";
            return Err(Error::Position(cause.to_owned()));
        }
        let line = syntax::main_line(text, options.game).map_err(Error::Position)?;
        let (header, mut warnings) = (Header(&line.properties), Vec::from_iter(line.warning));
        let empty_board = header.game(options, &mut warnings)?;
        let steps = steps::read(&line.properties, empty_board.size())?;
        if steps.len() - 1 > MAX_MOVES {
            return Err(Error::Position(format!("a game may have at most {MAX_MOVES} moves")));
        }
        if line.more_games && options.game == 0 {
            warnings.push("the file holds several games: this is the first".to_owned());
        }

        let mut record = Self { empty_board, steps, warnings: Arc::default() };
        if let Some(handicap) = header.text("HA").filter(|_| record.lacks_black_stones())
            && let Ok(stones @ 2..) = handicap.parse::<usize>()
        {
            let stars = header.fox_handicap(stones, record.empty_board.size());
            record.steps[0].setup = stars.map(Setup::handicap);
            let outcome = if stars.is_some() { "Fox's" } else { "none" };
            let warning = format!("HA[{handicap}] comes with no stones, so {outcome} are placed");
            warnings.push(warning);
        }
        let objection = record.replay().map_while(Result::ok).find_map(|(_, objection)| objection);
        warnings.extend(objection.map(|first| format!("{first}; played as recorded")));
        record.warnings = warnings.into();
        Ok(record)
    }

    /// How many moves it has, passes included.
    pub fn moves(&self) -> usize {
        self.steps.len() - 1
    }

    /// What was assumed or tolerated in reading it, for a person to see. Its positions have them too.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The position after `moves` moves.
    pub fn position(&self, moves: usize) -> Result<Position, Error> {
        let reached = (moves <= self.moves()).then(|| self.positions().take(moves + 1).last());
        reached.flatten().unwrap_or_else(|| {
            Err(Error::Position(format!("the record has {} moves, not {moves}", self.moves())))
        })
    }

    /// The position before the first move and after each. An illegal move ends it with an error.
    pub fn positions(&self) -> impl Iterator<Item = Result<Position, Error>> {
        self.replay().map(|reached| {
            reached.map(|(line, _)| {
                Position(State::Go(line.into(), Default::default()), self.warnings.clone())
            })
        })
    }

    /// Each position, with any objection to the move that led to it.
    fn replay(&self) -> impl Iterator<Item = Result<(Line, Option<Error>), Error>> {
        let mut state = Some((Line::new(self.empty_board.clone()), None::<&steps::Turn>));
        self.steps.iter().map_while(move |step| {
            let (mut line, turn) = state.take()?;
            let played = turn.map_or(Ok(None), |turn| turn.play(&mut line));
            Some(played.and_then(|objection| {
                step.prepare(&mut line)?;
                state = Some((line.clone(), step.turn.as_ref()));
                Ok((line, objection))
            }))
        })
    }

    fn lacks_black_stones(&self) -> bool {
        let Step { setup, turn } = &self.steps[0];
        setup.is_none() && turn.as_ref().is_none_or(|turn| turn.colour == Colour::White)
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record").field("moves", &self.moves()).finish_non_exhaustive()
    }
}
