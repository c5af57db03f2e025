//! How an lc0 network sees the board: the player to move goes up it, and networks with a
//! canonical input also have every symmetry of the position folded away.

use std::cmp::Ordering;

use cozy_chess::{BitBoard, Board, Color, File, Move, Piece, Rank, Square};

#[derive(Clone, Copy)]
pub struct View {
    us: Color,
    flip_files: bool,
    flip_ranks: bool,
    /// Across the diagonal from a8 to h1.
    transpose: bool,
}

impl View {
    pub fn of(board: &Board, canonical: bool) -> Self {
        let us = board.side_to_move();
        let mut view = Self { us, flip_files: false, flip_ranks: false, transpose: false };
        let can_castle = |colour| {
            let rights = board.castle_rights(colour);
            rights.short.or(rights.long).is_some()
        };
        if !canonical || Color::ALL.into_iter().any(can_castle) {
            return view;
        }
        // Our king goes to the right half, and with no pawns into the triangle e1, h1, e4.
        let king = board.king(us).relative_to(us);
        view.flip_files = king.file() < File::E;
        if board.pieces(Piece::Pawn).is_empty() {
            view.flip_ranks = king.rank() > Rank::Fourth;
            let king = view.square(board.king(us));
            let transposed = Self { transpose: true, ..view };
            view.transpose = match (king.file() as usize + king.rank() as usize).cmp(&7) {
                Ordering::Equal => transposed.tie_break(board) < view.tie_break(board),
                side => side == Ordering::Greater,
            };
        }
        view
    }

    /// Where the input planes show `square`.
    pub fn square(self, square: Square) -> Square {
        let Self { flip_files, flip_ranks, .. } = self;
        let seen = flipped(square.relative_to(self.us), flip_files, flip_ranks);
        if self.transpose {
            Square::new(
                File::index(7 - seen.rank() as usize),
                Rank::index(7 - seen.file() as usize),
            )
        } else {
            seen
        }
    }

    /// A move's squares and promotion as the policy has them. In place of a transposition lc0 turns
    /// moves by half a circle, and its networks were trained on that.
    pub fn policy_move(self, Move { from, to, promotion }: Move) -> ([usize; 2], Option<u8>) {
        let (files, ranks) = (self.flip_files || self.transpose, self.flip_ranks || self.transpose);
        let seen = |square: Square| flipped(square.relative_to(self.us), files, ranks) as usize;
        ([from, to].map(seen), promotion.map(|piece| char::from(piece) as u8))
    }

    fn tie_break(self, board: &Board) -> Vec<u64> {
        let pieces = [Piece::King, Piece::Queen, Piece::Rook, Piece::Knight, Piece::Bishop];
        let seen = |set: BitBoard| set.iter().map(|at| self.square(at)).collect::<BitBoard>().0;
        let sets = [board.occupied(), board.colors(self.us)].into_iter();
        sets.chain(pieces.map(|piece| board.pieces(piece))).map(seen).collect()
    }
}

fn flipped(square: Square, files: bool, ranks: bool) -> Square {
    let square = if files { square.flip_file() } else { square };
    if ranks { square.flip_rank() } else { square }
}
