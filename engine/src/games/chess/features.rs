//! The 112 input planes of lc0's networks, in each of its input formats.

use std::iter;
use std::sync::LazyLock;

use cozy_chess::{BitBoard, Board, Color, Piece, Rank, Square};

use super::game::{Game, Ply};
use super::view::View;
use crate::formats::ChessSpec;
use crate::graph::{Sample, Size};

const BOARDS: usize = 8;

mod plane {
    /// Each board has six planes of our pieces, six of theirs, and one for a repetition.
    pub const PER_BOARD: usize = 13;
    pub const REPETITION: usize = 12;
    pub const CASTLING: usize = 104;
    /// Canonical formats show the en passant file here instead.
    pub const BLACK_TO_MOVE: usize = 108;
    pub const QUIET_PLIES: usize = 109;
    pub const ARMAGEDDON_BLACK: usize = 110;
    pub const ONES: usize = 111;
}

/// What lc0's number for an input format stands for.
#[derive(Clone, Copy)]
struct Format {
    shows_castling_rooks: bool,
    /// Symmetries are folded away, and history stops at a move that cannot be undone.
    canonical: bool,
    quiet_plies_scale: f32,
    repetitions_only: bool,
    armageddon: bool,
}

impl Format {
    fn of(spec: &ChessSpec) -> Self {
        let number = spec.input_format;
        Self {
            shows_castling_rooks: number >= 2,
            canonical: number >= 3,
            quiet_plies_scale: if number >= 4 { 0.01 } else { 1.0 },
            repetitions_only: matches!(number, 5 | 133),
            armageddon: matches!(number, 132 | 133),
        }
    }
}

pub(super) fn view(game: &Game, spec: &ChessSpec) -> View {
    View::of(&game.now().board, Format::of(spec).canonical)
}

pub fn encode(game: &Game, spec: &ChessSpec) -> Sample {
    let (format, view, now) = (Format::of(spec), view(game, spec), game.now());
    let us = now.board.side_to_move();
    let mut spatial = vec![0.0; Square::NUM * ChessSpec::PLANES];
    let mut fill = |plane: usize, squares: BitBoard, value: f32| {
        for square in squares {
            spatial[view.square(square) as usize * ChessSpec::PLANES + plane] = value;
        }
    };
    let all_if = |condition| if condition { BitBoard::FULL } else { BitBoard::EMPTY };

    for (age, (ply, is_made_up)) in history(game, format).into_iter().enumerate() {
        let first = age * plane::PER_BOARD;
        let kinds = [us, !us].into_iter().flat_map(|side| Piece::ALL.map(|piece| (side, piece)));
        for (plane, (side, piece)) in (first..).zip(kinds) {
            let mut squares = ply.board.colored_pieces(side, piece);
            // An en passant square tells what the move before the FEN was.
            if let Some(file) = ply.en_passant
                && is_made_up
                && (side, piece) == (!ply.board.side_to_move(), Piece::Pawn)
            {
                for rank in [Rank::Second, Rank::Fourth] {
                    squares ^= Square::new(file, rank.relative_to(side)).bitboard();
                }
            }
            fill(plane, squares, 1.0);
        }
        fill(first + plane::REPETITION, all_if(ply.repetitions > 0), 1.0);
    }

    for (index, side) in [us, !us].into_iter().enumerate() {
        let rights = now.board.castle_rights(side);
        for (wing, rook) in [rights.long, rights.short].into_iter().enumerate() {
            let Some(rook) = rook else { continue };
            if format.shows_castling_rooks {
                let square = Square::new(rook, Rank::First.relative_to(side));
                fill(plane::CASTLING + wing, square.bitboard(), 1.0);
            } else {
                fill(plane::CASTLING + 2 * index + wing, BitBoard::FULL, 1.0);
            }
        }
    }
    if !format.canonical {
        fill(plane::BLACK_TO_MOVE, all_if(us == Color::Black), 1.0);
    } else if let Some(file) = now.en_passant {
        fill(plane::BLACK_TO_MOVE, Square::new(file, Rank::Eighth.relative_to(us)).bitboard(), 1.0);
    }
    fill(plane::QUIET_PLIES, BitBoard::FULL, now.quiet_plies as f32 * format.quiet_plies_scale);
    fill(plane::ARMAGEDDON_BLACK, all_if(format.armageddon && us == Color::Black), 1.0);
    fill(plane::ONES, BitBoard::FULL, 1.0);
    Sample { size: Size::square(8), spatial: spatial.into(), global: Vec::new() }
}

/// The boards that the network sees, the latest first, and whether each lies before the FEN.
/// There the FEN's own board stands in, unless it is the start of a game.
fn history(game: &Game, format: Format) -> Vec<(&Ply, bool)> {
    static START: LazyLock<Board> = LazyLock::new(Board::startpos);
    let now = game.now();
    // Few histories reach that far back, so it is looked for only then.
    let first = iter::once(()).filter_map(|()| game.plies().last());
    let first = first.filter(|first| !first.board.same_position(&START));
    let made_up = first.flat_map(|first| iter::repeat_n((first, true), BOARDS));
    let mut shown = Vec::new();
    for (ply, is_made_up) in game.plies().map(|ply| (ply, false)).chain(made_up) {
        let is_past = !shown.is_empty();
        let rights_differ = |side| ply.board.castle_rights(side) != now.board.castle_rights(side);
        let cannot_recur = ply.en_passant.is_some() || Color::ALL.into_iter().any(rights_differ);
        if shown.len() == BOARDS || (format.canonical && is_past && cannot_recur) {
            break;
        }
        if !(format.repetitions_only && is_past) || ply.repetitions > 0 {
            shown.push((ply, is_made_up));
        }
        if format.canonical && ply.quiet_plies == 0 {
            break;
        }
    }
    shown
}
