//! The names of moves.

use cozy_chess::util::{display_uci_move, parse_san_move};
use cozy_chess::{File, Move};

use super::Game;
use crate::Error;

impl Game {
    /// Of moves that are played one after another from here.
    pub fn names(&self, moves: &[Move]) -> Vec<String> {
        let mut game = self.clone();
        let name = |&chosen: &Move| {
            let name = game.name(chosen);
            game.play(chosen);
            name
        };
        moves.iter().map(name).collect()
    }

    /// As UCI writes it: castling is `e1g1`, but in Chess960 the king takes its rook.
    pub fn name(&self, chosen: Move) -> String {
        let board = &self.now().board;
        if chosen.from.file() == File::E && matches!(chosen.to.file(), File::A | File::H) {
            display_uci_move(board, chosen).to_string()
        } else {
            chosen.to_string()
        }
    }

    /// A legal move in UCI (`g1f3`, `e7e8q`) or in algebraic notation (`Nf3`, `O-O`, `Ng1-f3!?`).
    pub fn parse_move(&self, text: &str) -> Result<Move, Error> {
        let name = plain(text);
        let (uci, legal) = (name.to_ascii_lowercase(), self.legal_moves());
        let named = |name: &str| {
            legal.iter().copied().find(|&m| self.name(m) == name || m.to_string() == name)
        };
        // A bare square is a pawn's step, never its capture.
        let algebraic = (parse_san_move(&self.now().board, &name).ok())
            .filter(|m| name.len() > 2 || m.from.file() == m.to.file());
        // `B1c3` is a bishop's move, and `b1c3` that of whatever stands on b1.
        if let Some(chosen) = algebraic.or_else(|| named(&uci)) {
            return Ok(chosen);
        }
        let reason = if legal.is_empty() {
            "the game is over".to_owned()
        } else if named(&format!("{uci}q")).is_some() {
            format!("a promotion names its piece, as in {uci}q")
        } else {
            let mut names: Vec<String> = legal.iter().map(|&m| self.name(m)).collect();
            names.sort();
            let side = if self.white_to_move() { "White" } else { "Black" };
            format!("{side} can play {}", names.join(" "))
        };
        Err(Error::IllegalMove { number: self.moves_played() + 1, text: text.to_owned(), reason })
    }

    pub fn play_named(&mut self, text: &str) -> Result<(), Error> {
        self.play(self.parse_move(text)?);
        Ok(())
    }
}

/// A move's name without its annotations and the ways of print.
pub fn plain(text: &str) -> String {
    let name =
        text.trim().trim_end_matches("e.p.").trim_end_matches(|c: char| !c.is_alphanumeric());
    let letter = |symbol| match symbol {
        '♔' | '♚' => Some('K'),
        '♕' | '♛' => Some('Q'),
        '♖' | '♜' => Some('R'),
        '♗' | '♝' => Some('B'),
        '♘' | '♞' => Some('N'),
        '♙' | '♟' | '-' | '–' | '—' | '‑' => None,
        '×' | ':' => Some('x'),
        other => Some(other),
    };
    // A figurine may end a promotion.
    let end = text.trim()[name.len()..].chars().find(|symbol| ('♔'..='♞').contains(symbol));
    let name: String = name.chars().chain(end).filter_map(letter).collect();
    match &*name.replace(['0', 'o'], "O") {
        "OO" => "O-O".to_owned(),
        "OOO" => "O-O-O".to_owned(),
        _ => name,
    }
}
