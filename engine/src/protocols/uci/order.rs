//! The arguments of `go`.

use std::time::{Duration, Instant};

use cozy_chess::Move;

use super::info::visits_for;
use crate::games::chess::Game;
use crate::players::chess::{Clock, Outlook};
use crate::search::Limits;

/// For a `go` whose only limit could not be read. The GUI waits for a move all the same.
const MAKESHIFT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Order {
    pub moves: Vec<Move>,
    /// Until `ponderhit`, no limit holds.
    pub ponders: bool,
    /// The move waits for `stop`.
    pub is_infinite: bool,
    /// The most moves of a mate that is looked for.
    pub mate: Option<u64>,
    pub clock: Option<Clock>,
    visits: Option<u64>,
    time: Option<Duration>,
}

impl Order {
    /// What cannot be read is passed over, and named in the second result.
    pub fn parse(text: &str, game: &Game) -> (Self, Vec<String>) {
        let (mut order, mut faults) = (Self::default(), Vec::new());
        let (mut words, mut clock) = (text.split_whitespace().peekable(), Clock::default());
        let (side, mut has_clock) = (if game.white_to_move() { 'w' } else { 'b' }, false);
        let mut wants_limit = false;
        while let Some(word) = words.next() {
            match word {
                "ponder" => order.ponders = true,
                "infinite" => order.is_infinite = true,
                "searchmoves" => {
                    let is_move =
                        |word: &&str| word.contains(|letter: char| letter.is_ascii_digit());
                    while let Some(name) = words.next_if(is_move) {
                        match game.parse_move(name) {
                            Ok(chosen) => order.moves.push(chosen),
                            Err(_) => {
                                faults.push(format!("searchmoves: {name} is not a legal move"))
                            }
                        }
                    }
                }
                "wtime" | "btime" | "winc" | "binc" | "movestogo" | "movetime" | "nodes"
                | "depth" | "mate" => {
                    wants_limit = true;
                    // A clock that has run over is negative.
                    let number = words.peek().and_then(|it| it.parse::<f64>().ok());
                    let Some(number) = number.filter(|it| it.is_finite()).map(|it| it as u64)
                    else {
                        faults.push(format!("{word} needs a number"));
                        continue;
                    };
                    words.next();
                    let time = Duration::from_millis(number);
                    let fewest = |visits: u64| Some(visits.min(order.visits.unwrap_or(visits)));
                    match word.strip_prefix(side).unwrap_or(word) {
                        "time" => (clock.left, has_clock) = (time, true),
                        "inc" => clock.increment = time,
                        "movestogo" => clock.moves_to_go = number.try_into().ok(),
                        "movetime" => order.time = Some(time),
                        "nodes" => order.visits = fewest(number),
                        "depth" => order.visits = fewest(visits_for(number)),
                        "mate" => order.mate = Some(number),
                        _ => {}
                    }
                }
                _ => {
                    faults.push(format!("go does not take {word}"));
                    wants_limit = true;
                }
            }
        }
        order.clock = has_clock.then_some(clock);
        if order.moves.is_empty() {
            order.moves = game.legal_moves();
        }
        if !(has_clock || order.mate.is_some() || order.visits.is_some() || order.time.is_some()) {
            order.is_infinite |= !wants_limit;
            order.time = Some(MAKESHIFT);
        }
        (order, faults)
    }

    /// Whether the move must wait for a word from the GUI.
    pub fn waits(&self) -> bool {
        self.ponders || self.is_infinite
    }

    /// Whether `go mate` has its answer.
    pub fn is_answered(&self, outlook: &Outlook) -> bool {
        let found = u64::try_from(outlook.mate().unwrap_or(0)).unwrap_or(0);
        !self.waits() && outlook.proof.is_some() && self.mate.is_some_and(|most| found <= most)
    }

    /// For a search whose clock has run since `started`.
    pub fn limits(&self, started: Instant, overhead: Duration) -> Limits {
        if self.waits() {
            return Limits::default();
        }
        let time = self.time.into_iter().chain(self.clock.map(|it| it.allowance(overhead))).min();
        let deadline = time.and_then(|time| started.checked_add(time));
        Limits { visits: self.visits, playouts: None, deadline }
    }
}
