//! A game of chess in progress.

use std::sync::Arc;
use std::{fmt, iter};

use cozy_chess::{BitBoard, Board, Color, File, Move, Piece, Rank, Square, get_pawn_attacks};

use super::fen;
use crate::Error;
use crate::support::mix;

/// One position of a game, with what the rules and lc0 know about it beyond the pieces.
pub struct Ply {
    pub board: Board,
    /// After a move, set only when a pawn stands ready to take. A FEN's word is taken as it is.
    pub en_passant: Option<File>,
    /// The plies since a capture or a pawn move.
    pub quiet_plies: u32,
    /// How often it has been on the board before.
    pub repetitions: u32,
    /// Equal for positions that the rule of repetition takes for the same.
    hash: u64,
    /// Of the earlier positions that could come back, in any order.
    past: u64,
    /// The plies since the FEN.
    number: u32,
    /// The move that led here, and the position that it was played in.
    origin: Option<(Move, Arc<Ply>)>,
}

/// A position with its past, which clones share.
#[derive(Clone)]
pub struct Game(Arc<Ply>);

/// Why a game is over. Play may go on after any but the first two, as it does until a draw is claimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The side to move has lost.
    Checkmate,
    Stalemate,
    /// The position is on the board for the third time.
    Repetition,
    FiftyMoves,
    /// Neither side has the pieces to mate.
    Material,
}

impl Game {
    pub fn from_fen(text: &str) -> Result<Self, Error> {
        let (board, quiet_plies) =
            fen::parse(text).map_err(|cause| Error::Position(format!("bad FEN: {cause}")))?;
        let (en_passant, hash) = (board.en_passant(), hash(&board));
        let (repetitions, past, number, origin) = (0, 0, 0, None);
        let first = Ply { board, en_passant, quiet_plies, repetitions, hash, past, number, origin };
        Ok(Self(Arc::new(first)))
    }

    /// Castling rights name the rooks' files only where the letters of standard chess would not do.
    pub fn fen(&self) -> String {
        let Ply { board, quiet_plies, .. } = self.now();
        let is_standard = |side| {
            let rights = board.castle_rights(side);
            rights.short.is_none_or(|file| file == File::H)
                && rights.long.is_none_or(|file| file == File::A)
        };
        let whole = match Color::ALL.into_iter().all(is_standard) {
            true => format!("{board}"),
            false => format!("{board:#}"),
        };
        let position = whole.rsplitn(3, ' ').last().unwrap_or_default();
        format!("{position} {quiet_plies} {}", board.fullmove_number())
    }

    /// From Black's side of the board, with White's pieces in capitals.
    pub fn rows(&self) -> Vec<String> {
        let board = &self.now().board;
        let letter = |square| {
            let letter = board.piece_on(square).map_or('.', char::from);
            let is_white = board.color_on(square) == Some(Color::White);
            if is_white { letter.to_ascii_uppercase() } else { letter }
        };
        let row = |&rank| File::ALL.iter().map(|&file| letter(Square::new(file, rank))).collect();
        Rank::ALL.iter().rev().map(row).collect()
    }

    pub(super) fn now(&self) -> &Ply {
        &self.0
    }

    /// From the present position back to the FEN's.
    pub(super) fn plies(&self) -> impl Iterator<Item = &Ply> {
        iter::successors(Some(self.now()), |ply| ply.origin.as_ref().map(|(_, before)| &**before))
    }

    /// The last move, and the game as it was before it.
    pub fn taken_back(&self) -> Option<(Move, Self)> {
        self.0.origin.as_ref().map(|(last, before)| (*last, Self(before.clone())))
    }

    pub fn moves_played(&self) -> usize {
        self.0.number as usize
    }

    /// As a FEN counts them.
    pub fn move_number(&self) -> u32 {
        self.0.board.fullmove_number().into()
    }

    pub fn is_repetition(&self) -> bool {
        self.0.repetitions > 0
    }

    /// Equal for games that the rules treat alike, whatever is played from here.
    pub fn hash_with_past(&self) -> u64 {
        mix(self.hash_as_seen(), self.0.past)
    }

    /// Equal for games that a network sees alike, apart from the earlier boards.
    pub fn hash_as_seen(&self) -> u64 {
        mix(self.0.hash, u64::from(self.0.quiet_plies) << 1 | u64::from(self.is_repetition()))
    }

    pub fn white_to_move(&self) -> bool {
        self.0.board.side_to_move() == Color::White
    }

    /// Castling is the king taking its own rook.
    pub fn legal_moves(&self) -> Vec<Move> {
        let mut legal = Vec::with_capacity(48);
        self.0.board.generate_moves(|moves| {
            legal.extend(moves);
            false
        });
        legal
    }

    /// Plays one of [`Self::legal_moves`].
    pub fn play(&mut self, chosen: Move) {
        let mut board = self.0.board.clone();
        board.play_unchecked(chosen);
        let quiet_plies = if board.halfmove_clock() == 0 { 0 } else { self.0.quiet_plies + 1 };
        let en_passant = board.en_passant().filter(|&file| !takers(&board, file).0.is_empty());
        let hash = hash(&board);
        let earlier = self.plies().take(quiet_plies as usize).find(|ply| ply.hash == hash);
        let repetitions = earlier.map_or(0, |ply| ply.repetitions + 1);
        let past = if quiet_plies == 0 { 0 } else { self.0.past.wrapping_add(mix(self.0.hash, 0)) };
        let (number, origin) = (self.0.number + 1, Some((chosen, self.0.clone())));
        self.0 = Arc::new(Ply {
            board,
            en_passant,
            quiet_plies,
            repetitions,
            hash,
            past,
            number,
            origin,
        });
    }

    /// Whether one of [`Self::legal_moves`] gives checkmate.
    pub fn mates(&self, chosen: Move) -> bool {
        let mut board = self.0.board.clone();
        board.play_unchecked(chosen);
        !board.checkers().is_empty() && !board.generate_moves(|_| true)
    }

    pub fn ending(&self) -> Option<Ending> {
        let Ply { board, quiet_plies, repetitions, .. } = self.now();
        let can_move = board.generate_moves(|_| true);
        Some(match () {
            () if !can_move && board.checkers().is_empty() => Ending::Stalemate,
            () if !can_move => Ending::Checkmate,
            () if cannot_mate(board) => Ending::Material,
            () if *repetitions >= 2 => Ending::Repetition,
            () if *quiet_plies >= 100 => Ending::FiftyMoves,
            () => return None,
        })
    }
}

/// The pawns that attack the square which one on `file` has just passed, and that square.
fn takers(board: &Board, file: File) -> (BitBoard, Square) {
    let us = board.side_to_move();
    let passed = Square::new(file, Rank::Sixth.relative_to(us));
    (get_pawn_attacks(passed, !us) & board.colored_pieces(us, Piece::Pawn), passed)
}

/// An en passant square makes a difference only if the capture is legal.
fn hash(board: &Board) -> u64 {
    let can_take = board.en_passant().is_some_and(|file| {
        let (pawns, to) = takers(board, file);
        pawns.iter().any(|from| board.is_legal(Move { from, to, promotion: None }))
    });
    if can_take { board.hash() } else { board.hash_without_ep() }
}

/// Beside the kings there is one knight at most, or only bishops on squares of one colour.
fn cannot_mate(board: &Board) -> bool {
    let rest = board.occupied() - board.pieces(Piece::King);
    let bishops = board.pieces(Piece::Bishop);
    let is_lone_knight = rest.len() == 1 && rest == board.pieces(Piece::Knight);
    let shades = [BitBoard::DARK_SQUARES, BitBoard::LIGHT_SQUARES];
    is_lone_knight || shades.into_iter().any(|shade| rest == bishops & shade)
}

/// In a loop, since a long game would overflow the stack.
impl Drop for Ply {
    fn drop(&mut self) {
        let mut origin = self.origin.take();
        while let Some(mut before) = origin.and_then(|(_, before)| Arc::into_inner(before)) {
            origin = before.origin.take();
        }
    }
}

impl fmt::Display for Game {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("   a b c d e f g h")?;
        for (row, rank) in self.rows().iter().zip(Rank::ALL.iter().rev()) {
            write!(f, "\n {rank}")?;
            row.chars().try_for_each(|letter| write!(f, " {letter}"))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn game(fen: &str, moves: &str) -> Game {
        let mut game = Game::from_fen(fen).unwrap();
        moves.split_whitespace().for_each(|name| game.play_named(name).unwrap());
        game
    }

    fn perft(game: &Game, depth: u32) -> usize {
        let after = |chosen| {
            let mut next = game.clone();
            next.play(chosen);
            perft(&next, depth - 1)
        };
        let legal = game.legal_moves();
        if depth == 1 { legal.len() } else { legal.into_iter().map(after).sum() }
    }

    /// The counts are those of the Chess Programming Wiki. The last two are of Chess960.
    #[test]
    fn the_standard_positions_have_their_numbers_of_lines() {
        for (fen, depth, lines) in [
            ("startpos", 5, 4_865_609),
            ("r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq -", 4, 4_085_603),
            ("8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - -", 5, 674_624),
            ("r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1", 4, 422_333),
            ("rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8", 4, 2_103_487),
            (
                "r4rk1/1pp1qppp/p1np1n2/2b1p1B1/2B1P1b1/P1NP1N2/1PP1QPPP/R4RK1 w - - 0 10",
                4,
                3_894_594,
            ),
            ("bqnb1rkr/pp3ppp/3ppn2/2p5/5P2/P2P4/NPP1P1PP/BQ1BNRKR w HFhf - 2 9", 4, 326_672),
            ("2nnrbkr/p1qppppp/8/1ppb4/6PP/3PP3/PPP2P2/BQNNRBKR w HEhe - 1 9", 4, 667_366),
        ] {
            assert_eq!(perft(&game(fen, ""), depth), lines, "{fen}");
        }
    }

    #[test]
    fn a_game_ends_as_the_laws_say() {
        use Ending::*;
        let there_and_back = "Nf3 Nf6 Ng1 Ng8 ";
        for (fen, moves, ending) in [
            ("startpos", "f3 e5 g4 Qh4", Some(Checkmate)),
            ("7k/8/6K1/8/8/8/8/5Q2 w", "Qf7", Some(Stalemate)),
            ("startpos", there_and_back, None),
            ("startpos", &there_and_back.repeat(2), Some(Repetition)),
            // The pawn on d4 is pinned, so the first of the three had no capture on e3.
            (
                "3k2n1/8/8/8/3p4/8/4P3/3RK1N1 w",
                "e4 Nf6 Nf3 Ng8 Ng1 Nf6 Nf3 Ng8 Ng1",
                Some(Repetition),
            ),
            ("3k2n1/8/8/8/3p4/8/4P3/R3K1N1 w", "e4 Nf6 Nf3 Ng8 Ng1 Nf6 Nf3 Ng8 Ng1", None),
            ("7k/8/6K1/8/8/8/8/R7 w - - 98 90", "Ra2", None),
            ("7k/8/6K1/8/8/8/8/R7 w - - 99 90", "Ra2", Some(FiftyMoves)),
            ("7k/8/6K1/8/8/8/8/R7 w - - 99 90", "Ra8", Some(Checkmate)),
            ("7k/8/8/8/8/8/8/K7 w", "", Some(Material)),
            ("7k/8/8/8/8/8/8/KN6 w", "", Some(Material)),
            ("6bk/8/8/8/8/8/8/KB6 w", "", Some(Material)),
            ("5b1k/8/8/8/8/8/8/KB6 w", "", None),
            ("6nk/8/8/8/8/8/8/KN6 w", "", None),
            ("7k/8/8/8/8/8/P7/K7 w", "", None),
        ] {
            assert_eq!(game(fen, moves).ending(), ending, "{fen}: {moves}");
        }
    }

    #[test]
    fn transpositions_are_the_same_game_only_once_neither_past_can_come_back() {
        let [one, other] = ["Nf3 Nf6 Nc3", "Nc3 Nf6 Nf3"].map(|moves| game("startpos", moves));
        assert_eq!(one.hash_as_seen(), other.hash_as_seen());
        assert_ne!(one.hash_with_past(), other.hash_with_past());
        let [one, other] =
            ["Nf3 Nf6 Nc3 e5", "Nc3 Nf6 Nf3 e5"].map(|moves| game("startpos", moves));
        assert_eq!(one.hash_with_past(), other.hash_with_past());
    }

    #[test]
    fn a_fen_is_written_as_it_was_read() {
        for fen in [
            "r3k2r/8/8/3pP3/8/8/8/R3K2R w Kq d6 0 9",
            "4k3/8/8/8/8/8/8/R3K3 b - - 120 90",
            "1r2k1r1/8/8/8/8/8/8/RR2K3 w Bg - 3 4",
        ] {
            assert_eq!(game(fen, "").fen(), fen);
        }
    }

    #[test]
    fn a_very_long_game_is_taken_back_and_dropped() {
        let mut long = game("startpos", "");
        let moves = ["g1f3", "g8f6", "f3g1", "f6g8"].map(|name| name.parse().unwrap());
        moves.into_iter().cycle().take(400_000).for_each(|chosen| long.play(chosen));
        let (last, before) = long.taken_back().unwrap();
        assert_eq!((last, before.moves_played()), (moves[3], 399_999));
    }
}
