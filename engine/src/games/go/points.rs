//! Points of a Go board, and sets of them as bits.

use std::iter;
use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

use crate::graph::Size;

/// The longest side that KataGo's networks were trained on.
pub const MAX_SIDE: usize = 19;

/// Every board lies in one grid, with a wall after each row and a row of wall above and below.
const STRIDE: usize = MAX_SIDE + 1;
const WORDS: usize = (STRIDE * (MAX_SIDE + 2)).div_ceil(64);
/// A power of two, so that a mask proves an index to be in bounds.
pub const SLOTS: usize = (WORDS * 64).next_power_of_two();

/// GTP's column letters, which leave out I.
pub const COLUMNS: &[u8; MAX_SIDE] = b"ABCDEFGHJKLMNOPQRST";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Point(u16);

impl Point {
    pub const NOWHERE: Self = Self(0);

    /// Counted from the top left.
    pub fn at(x: usize, y: usize) -> Self {
        Self(((y + 1) * STRIDE + x) as u16)
    }

    pub fn x(self) -> usize {
        self.slot() % STRIDE
    }

    pub fn y(self) -> usize {
        self.slot() / STRIDE - 1
    }

    pub fn slot(self) -> usize {
        usize::from(self.0) % SLOTS
    }

    /// Some of them may be wall.
    pub fn neighbours(self) -> [Self; 4] {
        const ROW: u16 = STRIDE as u16;
        [-(ROW as i16), -1, 1, ROW as i16].map(|step| Self(self.0.wrapping_add_signed(step)))
    }

    /// Every point of a board, row by row from the top left.
    pub fn all(size: Size) -> impl Iterator<Item = Self> {
        (0..size.height).flat_map(move |y| (0..size.width).map(move |x| Self::at(x, y)))
    }

    /// As GTP writes it: `A1` is the bottom left.
    pub fn name(self, size: Size) -> String {
        format!("{}{}", char::from(COLUMNS[self.x()]), size.height - self.y())
    }

    pub fn from_name(name: &str, size: Size) -> Option<Self> {
        let (column, row) = name.split_at_checked(1)?;
        let letter = column.as_bytes()[0].to_ascii_uppercase();
        let x = COLUMNS[..size.width].iter().position(|&known| known == letter)?;
        let row: usize = row.parse().ok()?;
        (1..=size.height).contains(&row).then(|| Self::at(x, size.height - row))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Points([u64; WORDS]);

impl Points {
    pub fn insert(&mut self, point: Point) {
        self.0[point.slot() / 64] |= 1 << (point.slot() % 64);
    }

    pub fn contains(&self, point: Point) -> bool {
        self.0[point.slot() / 64] >> (point.slot() % 64) & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub fn len(self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn iter(mut self) -> impl Iterator<Item = Point> {
        let mut index = 0;
        iter::from_fn(move || {
            while *self.0.get(index)? == 0 {
                index += 1;
            }
            let word = &mut self.0[index];
            let bit = word.trailing_zeros() as usize;
            *word &= *word - 1;
            Some(Point((index * 64 + bit) as u16))
        })
    }

    /// These points and their neighbours, wall included.
    pub fn grown(self) -> Self {
        self | self.beside()
    }

    /// The points that have one of these as a neighbour, wall included.
    pub fn beside(self) -> Self {
        let mut padded = [0; WORDS + 2];
        padded[1..=WORDS].copy_from_slice(&self.0);
        Self(std::array::from_fn(|index| {
            let (before, word, after) = (padded[index], padded[index + 1], padded[index + 2]);
            let shifted =
                |by: usize| (word << by | before >> (64 - by)) | (word >> by | after << (64 - by));
            shifted(1) | shifted(STRIDE)
        }))
    }

    /// The points of this set that are connected, within it, to one of `seeds`.
    pub fn reached_from(self, seeds: Self) -> Self {
        let mut reached = seeds & self;
        loop {
            let further = reached.grown() & self;
            if (further - reached).is_empty() {
                return reached;
            }
            reached = further;
        }
    }

    /// The connected parts of this set.
    pub fn regions(mut self) -> impl Iterator<Item = Self> {
        iter::from_fn(move || {
            let region = self.reached_from(Self::from_iter([self.iter().next()?]));
            self = self - region;
            Some(region)
        })
    }

    /// Stands for the set.
    pub fn hash(self) -> u64 {
        self.0.into_iter().fold(0, crate::support::mix)
    }

    fn combine(self, other: Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|index| operation(self.0[index], other.0[index])))
    }
}

impl FromIterator<Point> for Points {
    fn from_iter<I: IntoIterator<Item = Point>>(points: I) -> Self {
        let mut set = Self::default();
        points.into_iter().for_each(|point| set.insert(point));
        set
    }
}

impl BitOr for Points {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.combine(other, |left, right| left | right)
    }
}

impl BitOrAssign for Points {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl BitAnd for Points {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        self.combine(other, |left, right| left & right)
    }
}

impl Sub for Points {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.combine(other, |left, right| left & !right)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growing_a_point_adds_exactly_its_neighbours() {
        for point in Point::all(Size::square(MAX_SIDE)) {
            let expected: Points = point.neighbours().into_iter().chain([point]).collect();
            assert_eq!(Points::from_iter([point]).grown(), expected);
        }
    }

    #[test]
    fn names_skip_i_and_count_rows_from_the_bottom() {
        let size = Size { width: 11, height: 7 };
        assert_eq!(Point::at(8, 0).name(size), "J7");
        for point in Point::all(size) {
            assert_eq!(Point::from_name(&point.name(size).to_lowercase(), size), Some(point));
        }
        for name in ["", "A", "I3", "A0", "A8", "M1", "é1"] {
            assert_eq!(Point::from_name(name, size), None, "{name}");
        }
    }
}
