//! Where lc0's policy heads keep each move.

use std::sync::LazyLock;

use crate::formats::ChessPolicy;

/// The outputs of the dense policy head.
pub const MOVES: usize = 1858;

/// `(file, rank)` steps, clockwise from straight ahead.
const LINES: [(i32, i32); 8] =
    [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)];
const JUMPS: [(i32, i32); 8] =
    [(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)];

/// The planes of the convolutional head. The last seven are unused.
pub const PLANES: usize = 80;

/// The pieces that a pawn may become, as the dense and the attention head list them. A promotion
/// to a knight shares the output of the plain move.
pub const PROMOTIONS: [u8; 3] = *b"qrb";

/// Whether a move is a promotion, its squares, and its piece: the order of the dense head.
type Listed = (bool, [usize; 2], Option<usize>);

/// The dense head lists every queen's or knight's move by its two squares, then the promotions.
static DENSE: LazyLock<Vec<Listed>> = LazyLock::new(|| {
    let pairs = (0..64).flat_map(|from| (0..64).map(move |to| [from, to]));
    let plain = pairs.clone().map(|squares| (false, squares, None));
    let promotions = pairs.flat_map(|squares| [0, 1, 2].map(|piece| (true, squares, Some(piece))));
    plain.chain(promotions).filter(|&(_, squares, piece)| plane(squares, piece).is_some()).collect()
});

/// Where the dense head has a move, which is also lc0's number for it.
pub fn index(squares: [usize; 2], promotion: Option<u8>) -> Option<usize> {
    let piece = PROMOTIONS.iter().position(|&piece| Some(piece) == promotion);
    DENSE.binary_search(&(piece.is_some(), squares, piece)).ok()
}

pub fn logit(
    head: ChessPolicy,
    policy: &[f32],
    squares @ [from, to]: [usize; 2],
    promotion: Option<u8>,
) -> Option<f32> {
    let piece = PROMOTIONS.iter().position(|&piece| Some(piece) == promotion);
    let plane = plane(squares, piece)?;
    Some(match head {
        ChessPolicy::Dense => policy[index(squares, promotion)?],
        ChessPolicy::Convolutional => policy[from * PLANES + plane],
        // A square has a logit for each square that it may go to, and then what is added to a
        // move that ends on it for each promotion.
        ChessPolicy::Attention => {
            let at = |square: usize, column| policy[square * (64 + PROMOTIONS.len()) + column];
            at(from, to) + piece.map_or(0.0, |piece| at(to, 64 + piece))
        }
    })
}

fn plane([from, to]: [usize; 2], promotion: Option<usize>) -> Option<usize> {
    if from >= 64 || to >= 64 {
        return None;
    }
    let step = ((to % 8) as i32 - (from % 8) as i32, (to / 8) as i32 - (from / 8) as i32);
    if let Some(piece) = promotion {
        // Here the queen comes last.
        let piece = (piece + 2) % 3;
        let promotes = from / 8 == 6 && step.1 == 1 && step.0.abs() <= 1;
        return promotes.then(|| 64 + 3 * (step.0 + 1) as usize + piece);
    }
    let distance = step.0.abs().max(step.1.abs()).max(1);
    let line = LINES.iter().position(|&(file, rank)| (file * distance, rank * distance) == step);
    let jump = || JUMPS.iter().position(|&jump| jump == step).map(|jump| 56 + jump);
    line.map(|line| line * 7 + distance as usize - 1).or_else(jump)
}
