//! The Universal Chess Interface, with lc0's options and its rows of statistics.

mod info;
mod network;
mod options;
mod order;
mod score;
mod thinking;

use std::collections::VecDeque;
use std::fmt::Display;

use self::network::Loaded;
use self::options::Choices;
use super::{Input, Keep, Request, Setup};
use crate::Error;
use crate::games::chess::Game;
use crate::players::chess::Player;

/// Nibbler asks for lc0's statistics only if the name holds `Lc0`.
const NAME: &str = concat!("Lc0-compatible clforge ", env!("CARGO_PKG_VERSION"));

pub struct Uci {
    input: Input,
    /// Lines that came during a search, and go before the input's.
    backlog: VecDeque<Request>,
    game: Game,
    choices: Choices,
    loaded: Loaded,
}

impl Uci {
    pub fn new(setup: Setup, input: Input) -> Result<Self, Error> {
        let (loaded, game) = (Loaded::new(setup)?, Game::from_fen("startpos")?);
        let choices = Choices::new(loaded.first.clone());
        Ok(Self { input, backlog: VecDeque::new(), game, choices, loaded })
    }

    pub fn serve(mut self) {
        while let Some(request) = self.backlog.pop_front().or_else(|| self.input.next()) {
            match split(&request.text).0 {
                "quit" => break,
                "go" => self.go(request),
                _ => match self.answer(&request.text) {
                    Ok((text, keep)) => request.finish(text, keep),
                    Err(why) => request.finish(complaint(why), Vec::new()),
                },
            }
            let notes = self.loaded.player().map(|player| player.network().take_notes());
            notes.into_iter().flatten().for_each(|note| self.input.output().log(note));
        }
    }

    /// The reply, and what a new process would have to be told. A failure changes nothing.
    fn answer(&mut self, line: &str) -> Result<(String, Vec<Keep>), String> {
        let (command, rest) = split(line);
        let subject = match command {
            "uci" => {
                let options = self.choices.describe();
                return Ok((
                    format!("id name {NAME}\nid author the clforge project\n{options}uciok\n"),
                    Vec::new(),
                ));
            }
            "isready" => {
                let (failure, keep) = self.load();
                self.loaded.warm_up();
                return Ok((failure + "readyok\n", keep));
            }
            "ucinewgame" => {
                self.loaded.player().into_iter().for_each(Player::forget_all);
                None
            }
            "position" => {
                self.game = position(rest)?;
                Some("position".to_owned())
            }
            "setoption" => {
                let ("name", rest) = split(rest) else {
                    return Err("the form is: setoption name NAME value VALUE".to_owned());
                };
                let is_word = |&(at, _): &(usize, _)| rest[..at].ends_with(char::is_whitespace);
                let at = rest.match_indices("value").find(is_word).map_or(rest.len(), |it| it.0);
                let (name, value) = (&rest[..at], split(&rest[at..]).1);
                self.choices.set(name.trim(), value)?;
                Some(format!("option {}", name.trim().to_lowercase()))
            }
            "" | "stop" | "ponderhit" | "debug" | "register" => None,
            _ => return Err(format!("there is no command {command:?}")),
        };
        Ok((String::new(), Vec::from_iter(subject.map(|it| Keep::latest(&it, line)))))
    }

    /// Brings the network up to date with the options. If it cannot, this gives the line that says
    /// why, and the options as they have been set back.
    fn load(&mut self) -> (String, Vec<Keep>) {
        let Err(why) = self.loaded.follow(&mut self.choices.source, self.input.output()) else {
            return Default::default();
        };
        let keep = |(name, value): (&str, String)| {
            Keep::latest(&format!("option {name}"), format!("setoption name {name} value {value}"))
        };
        (complaint(why), self.choices.source.options().map(keep).into())
    }
}

fn position(text: &str) -> Result<Game, String> {
    let (start, moves) = text.split_once("moves").unwrap_or((text, ""));
    let game = match split(start) {
        ("startpos", "") => Game::from_fen("startpos"),
        ("fen", fen) => Game::from_fen(fen),
        _ => return Err("the form is: position (startpos | fen FEN) [moves MOVE...]".to_owned()),
    };
    let played = game.and_then(|mut game| {
        moves.split_whitespace().try_for_each(|name| game.play_named(name))?;
        Ok(game)
    });
    played.map_err(|error| error.to_string())
}

/// The first word, and the rest.
fn split(line: &str) -> (&str, &str) {
    let (first, rest) = line.trim().split_once(char::is_whitespace).unwrap_or((line.trim(), ""));
    (first, rest.trim_start())
}

/// UCI has no reply for a failure. Stockfish writes one like this, so GUIs show it.
fn complaint(why: impl Display) -> String {
    let why: String = why.to_string().replace(char::is_control, " ").chars().take(1000).collect();
    format!("info string ERROR: {why}\n")
}
