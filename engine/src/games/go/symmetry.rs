//! The eight ways to turn and mirror a board, in KataGo's numbering.

use super::points::Point;
use crate::graph::Size;

/// Bit 0 flips top and bottom, bit 1 left and right, and then bit 2 swaps the axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Symmetry(u8);

impl Symmetry {
    pub const COUNT: u8 = 8;

    pub fn new(number: u8) -> Option<Self> {
        (number < Self::COUNT).then_some(Self(number))
    }

    pub fn number(self) -> u8 {
        self.0
    }

    /// Those that leave a board of this size its shape.
    pub fn all(size: Size) -> impl Iterator<Item = Self> {
        (0..if size.width == size.height { Self::COUNT } else { 4 }).map(Self)
    }

    pub fn apply(self, point: Point, size: Size) -> Point {
        let index = self.index(point, size);
        Point::at(index % size.width, index / size.width)
    }

    /// Where the network sees `point`, counted row by row. A rectangle keeps its axes.
    pub fn index(self, point: Point, size: Size) -> usize {
        let y = if self.0 & 1 == 0 { point.y() } else { size.height - 1 - point.y() };
        let x = if self.0 & 2 == 0 { point.x() } else { size.width - 1 - point.x() };
        if self.0 & 4 != 0 && size.width == size.height {
            x * size.width + y
        } else {
            y * size.width + x
        }
    }
}
