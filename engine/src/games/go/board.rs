//! The stones at one moment. A board never changes, so positions share it and its ladders.

use std::sync::OnceLock;

use super::chains::Chains;
use super::ladder::Ladders;
use super::points::{Point, Points};
use crate::games::Colour;
use crate::graph::Size;

pub struct Board {
    pub size: Size,
    pub chains: Chains,
    /// Where a simple ko bans the recapture.
    pub ko: Option<Point>,
    /// Stands for the stones when positions are compared.
    pub hash: u64,
    /// Every point that is not wall.
    pub points: Points,
    stones: [Points; 2],
    ladders: OnceLock<Ladders>,
}

impl Board {
    /// A board with these black and white stones, or else one of them that has no liberty.
    pub fn set_up(size: Size, stones: [Points; 2]) -> Result<Self, Point> {
        let (mut chains, mut hash) = (Chains::new(size), 0);
        for colour in Colour::BOTH {
            for point in stones[colour as usize].iter() {
                chains.put(point, colour, &mut ());
                hash ^= key(point, colour);
            }
        }
        if let Some(stone) = (stones[0] | stones[1]).iter().find(|&p| chains.liberties(p) == 0) {
            return Err(stone);
        }
        let points = Point::all(size).collect();
        Ok(Self { size, chains, ko: None, hash, points, stones, ladders: OnceLock::new() })
    }

    pub fn stones(&self, colour: Colour) -> Points {
        self.stones[colour as usize]
    }

    pub fn occupied(&self) -> Points {
        self.stones[0] | self.stones[1]
    }

    pub fn empty(&self) -> Points {
        self.points - self.occupied()
    }

    pub fn ladders(&self) -> &Ladders {
        self.ladders.get_or_init(|| Ladders::find(self))
    }

    /// The board after a stone on an empty point, or after a pass.
    pub fn after(&self, colour: Colour, point: Option<Point>) -> Self {
        let mut next =
            Self { chains: self.chains.clone(), ko: None, ladders: OnceLock::new(), ..*self };
        if let Some(point) = point {
            next.hash = self.hash_after(colour, point);
            next.ko = next.chains.play(point, colour, &mut ());
            let (victim, taken) = self.chains.taken_by(point, colour);
            next.stones[victim as usize] = self.stones(victim) - taken.collect();
            if victim != colour {
                next.stones[colour as usize].insert(point);
            }
        }
        next
    }

    pub fn hash_after(&self, colour: Colour, point: Point) -> u64 {
        let (victim, taken) = self.chains.taken_by(point, colour);
        let placed = if victim == colour { 0 } else { key(point, colour) };
        taken.fold(self.hash ^ placed, |hash, stone| hash ^ key(stone, victim))
    }
}

/// The hash of a board together with whose turn it is.
pub fn with_turn(hash: u64, to_move: Colour) -> u64 {
    hash ^ key(Point::default(), to_move)
}

/// A Zobrist key, from SplitMix64's finaliser instead of a table.
fn key(point: Point, colour: Colour) -> u64 {
    let index = (point.slot() * 2 + colour as usize + 1) as u64;
    let mut bits = index.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

#[cfg(test)]
impl Board {
    /// From rows of `X`, `O` and `.`, separated by white space.
    pub fn drawn(rows: &str) -> Self {
        let height = rows.split_whitespace().count();
        let size = Size { width: rows.split_whitespace().next().unwrap().len(), height };
        Self::set_up(size, [marked(rows, "X"), marked(rows, "O")]).unwrap()
    }
}

/// The points of a drawing that show one of `marks`.
#[cfg(test)]
pub fn marked(rows: &str, marks: &str) -> Points {
    (rows.split_whitespace().enumerate())
        .flat_map(|(y, row)| row.char_indices().map(move |(x, mark)| (Point::at(x, y), mark)))
        .filter_map(|(point, mark)| marks.contains(mark).then_some(point))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn incremental_chains_agree_with_flood_fill_and_undo_restores_them() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..30 {
            let size = Size { width: random.usize(2..=9), height: random.usize(2..=9) };
            let mut board = Board::set_up(size, Default::default()).unwrap();
            for _ in 0..200 {
                let point = random.choice(board.empty().iter().collect::<Vec<_>>()).unwrap();
                let colour = Colour::BOTH[random.usize(..2)];

                let mut log = Vec::new();
                board.chains.play(point, !colour, &mut log);
                board.chains.undo(&mut log, 0);

                board = board.after(colour, Some(point));
                assert_eq!(board.hash, Board::set_up(size, board.stones).unwrap().hash);
                assert!(board.empty().iter().all(|point| board.chains.is_empty(point)));
                for chain in board.stones.into_iter().flat_map(Points::regions) {
                    let liberties = (chain.grown() & board.empty()).len();
                    for stone in chain.iter() {
                        assert_eq!(board.chains.liberties(stone), liberties);
                        assert_eq!(board.chains.len(stone), chain.len());
                        assert_eq!(board.chains.chain(stone).collect::<Points>(), chain);
                    }
                }
            }
        }
    }
}
