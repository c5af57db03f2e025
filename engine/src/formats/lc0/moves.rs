//! Where lc0's two policy heads keep each move.

use std::sync::LazyLock;

/// The outputs of the dense policy head.
pub const MOVES: usize = 1858;

/// `(file, rank)` steps, clockwise from straight ahead.
const LINES: [(i32, i32); 8] =
    [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)];
const JUMPS: [(i32, i32); 8] =
    [(1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2)];

/// The planes of the convolutional head. The last seven are unused.
pub const PLANES: usize = 80;

/// The dense head lists every queen's or knight's move by its two squares, then the promotions.
static DENSE: LazyLock<Vec<(usize, usize, Option<u8>)>> = LazyLock::new(|| {
    let pairs = (0..64).flat_map(|from| (0..64).map(move |to| (from, to)));
    let plain = pairs.clone().map(|(from, to)| (from, to, None));
    let promotions = pairs.flat_map(|(from, to)| b"qrb".map(|piece| (from, to, Some(piece))));
    plain.chain(promotions).filter(|&(from, to, piece)| plane(from, to, piece).is_some()).collect()
});

pub fn index(convolutional: bool, from: usize, to: usize, promotion: Option<u8>) -> Option<usize> {
    // A promotion to a knight shares the output of the plain move.
    let promotion = promotion.filter(|&piece| piece != b'n');
    let plane = plane(from, to, promotion)?;
    if convolutional {
        Some(from * PLANES + plane)
    } else {
        DENSE.iter().position(|&entry| entry == (from, to, promotion))
    }
}

fn plane(from: usize, to: usize, promotion: Option<u8>) -> Option<usize> {
    if from >= 64 || to >= 64 {
        return None;
    }
    let step = ((to % 8) as i32 - (from % 8) as i32, (to / 8) as i32 - (from / 8) as i32);
    if let Some(piece) = promotion {
        let piece = b"rbq".iter().position(|&known| known == piece)?;
        let promotes = from / 8 == 6 && step.1 == 1 && step.0.abs() <= 1;
        return promotes.then(|| 64 + 3 * (step.0 + 1) as usize + piece);
    }
    let distance = step.0.abs().max(step.1.abs()).max(1);
    let line = LINES.iter().position(|&(file, rank)| (file * distance, rank * distance) == step);
    let jump = || JUMPS.iter().position(|&jump| jump == step).map(|jump| 56 + jump);
    line.map(|line| line * 7 + distance as usize - 1).or_else(jump)
}
