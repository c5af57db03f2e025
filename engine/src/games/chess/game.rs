//! A game of chess in progress.

use std::fmt;

use cozy_chess::util::{display_uci_move, parse_san_move};
use cozy_chess::{Board, File, Move, Rank, Square, get_pawn_attacks};
use cozy_chess::{Color, Piece};

use super::fen;
use crate::Error;

/// One position of a game, with what lc0 knows about it beyond the pieces.
#[derive(Clone)]
pub struct Ply {
    pub board: Board,
    /// After a move, set only when a pawn stands ready to take. A FEN's word is taken as it is.
    pub en_passant: Option<File>,
    /// The plies since a capture or a pawn move.
    pub quiet_plies: u32,
    pub is_repetition: bool,
}

#[derive(Clone)]
pub struct Game {
    /// From the FEN's position to the present one, so never empty.
    pub(super) plies: Vec<Ply>,
}

impl Game {
    pub fn from_fen(text: &str) -> Result<Self, Error> {
        let (board, quiet_plies) =
            fen::parse(text).map_err(|cause| Error::Position(format!("bad FEN: {cause}")))?;
        let first =
            Ply { en_passant: board.en_passant(), board, quiet_plies, is_repetition: false };
        Ok(Self { plies: vec![first] })
    }

    pub(super) fn now(&self) -> &Ply {
        &self.plies[self.moves_played()]
    }

    pub fn moves_played(&self) -> usize {
        self.plies.len() - 1
    }

    pub fn white_to_move(&self) -> bool {
        self.now().board.side_to_move() == Color::White
    }

    /// Castling is the king taking its own rook.
    pub fn legal_moves(&self) -> Vec<Move> {
        let mut legal = Vec::new();
        self.now().board.generate_moves(|moves| {
            legal.extend(moves);
            false
        });
        legal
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

    /// Plays a move in UCI (`g1f3`, `e7e8q`) or in algebraic notation (`Nf3`, `O-O`, `Ng1-f3!?`).
    pub fn play_named(&mut self, text: &str) -> Result<(), Error> {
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
            self.play(chosen);
            return Ok(());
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
        Err(Error::IllegalMove { number: self.plies.len(), text: text.to_owned(), reason })
    }

    /// Plays one of [`Self::legal_moves`].
    pub fn play(&mut self, chosen: Move) {
        let Ply { mut board, quiet_plies, .. } = self.now().clone();
        let mover = board.side_to_move();
        board.play_unchecked(chosen);
        let quiet_plies = if board.halfmove_clock() == 0 { 0 } else { quiet_plies + 1 };
        let en_passant = board.en_passant().filter(|&file| {
            let passed = Square::new(file, Rank::Third.relative_to(mover));
            !get_pawn_attacks(passed, mover).is_disjoint(board.colored_pieces(!mover, Piece::Pawn))
        });
        let is_repetition = self.plies.iter().rev().take(quiet_plies as usize).any(|earlier| {
            earlier.board.hash_without_ep() == board.hash_without_ep()
                && earlier.en_passant == en_passant
        });
        self.plies.push(Ply { board, en_passant, quiet_plies, is_repetition });
    }
}

/// A move's name without its annotations and the ways of print.
pub(super) fn plain(text: &str) -> String {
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

/// The board as text, White's pieces in capitals.
impl fmt::Display for Game {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let board = &self.now().board;
        f.write_str("   a b c d e f g h")?;
        for rank in Rank::ALL.into_iter().rev() {
            write!(f, "\n {rank}")?;
            for square in File::ALL.map(|file| Square::new(file, rank)) {
                let letter = board.piece_on(square).map_or('.', char::from);
                let is_white = board.color_on(square) == Some(Color::White);
                write!(f, " {}", if is_white { letter.to_ascii_uppercase() } else { letter })?;
            }
        }
        Ok(())
    }
}
