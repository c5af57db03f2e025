//! The innermost loops of every matrix product: a few rows of sums that stay in registers.

use super::{LINE, Simd, read, write};

/// The most rows in a tile.
pub const ROWS: usize = 6;
/// The terms of each turn of the loop. With fewer, its counting takes the place of arithmetic.
const UNROLLED: usize = 4;

/// Tiles of one shape, one below the other: `out[row][column] = Σ left[row][k] * right[k][column]`.
pub struct Tiles<'a> {
    pub count: usize,
    /// In each tile, 1 to [`ROWS`].
    pub rows: usize,
    /// Whole vectors, up to [`Simd::STRIP`] floats.
    pub columns: usize,
    pub depth: usize,
    pub left: &'a [f32],
    pub left_stride: usize,
    /// `[depth][columns]`.
    pub right: &'a [f32],
    /// What follows `right` in memory is fetched meanwhile. Each tile asks for its own part of as
    /// much again: these are the tiles before the first, and all that share the work.
    pub share: [usize; 2],
    pub out: &'a mut [f32],
    pub out_stride: usize,
}

impl Tiles<'_> {
    #[inline(always)]
    pub(super) fn multiply<S: Simd>(&mut self, simd: S) {
        match self.columns / S::LANES {
            1 => self.with_vectors::<S, 1>(simd),
            2 => self.with_vectors::<S, 2>(simd),
            3 if const { S::STRIP >= 3 * S::LANES } => self.with_vectors::<S, 3>(simd),
            4 if const { S::STRIP >= 4 * S::LANES } => self.with_vectors::<S, 4>(simd),
            _ => unreachable!("a tile has {} columns", self.columns),
        }
    }

    /// Each shape is a function of its own, so that its sums get every register.
    #[inline(always)]
    fn with_vectors<S: Simd, const VECTORS: usize>(&mut self, simd: S) {
        match self.rows {
            1 => vectorised!(simd, self.accumulate::<S, 1, VECTORS>(simd)),
            2 => vectorised!(simd, self.accumulate::<S, 2, VECTORS>(simd)),
            3 => vectorised!(simd, self.accumulate::<S, 3, VECTORS>(simd)),
            4 => vectorised!(simd, self.accumulate::<S, 4, VECTORS>(simd)),
            5 => vectorised!(simd, self.accumulate::<S, 5, VECTORS>(simd)),
            ROWS => vectorised!(simd, self.accumulate::<S, ROWS, VECTORS>(simd)),
            rows => unreachable!("a tile has {rows} rows"),
        }
    }

    /// Panics unless every row of the three matrices lies inside its slice.
    #[inline(always)]
    fn check(&self, rows: usize, columns: usize) {
        let end = |rows: usize, stride: usize, len: usize| {
            rows.checked_sub(1)?.checked_mul(stride)?.checked_add(len)
        };
        let fits = |end: Option<usize>, floats: &[f32]| end.is_some_and(|end| end <= floats.len());
        let rows = self.count.saturating_mul(rows);
        assert!(fits(end(rows, self.left_stride, self.depth), self.left));
        assert!(fits(end(self.depth, columns, columns), self.right));
        assert!(fits(end(rows, self.out_stride, columns), self.out));
    }

    /// Offsets wrap, since a build with overflow checks would otherwise branch at each one. Indices
    /// keep the sums in registers, which iterators over them do not always do.
    #[expect(clippy::needless_range_loop)]
    #[inline(always)]
    fn accumulate<S: Simd, const HEIGHT: usize, const VECTORS: usize>(&mut self, simd: S) {
        let columns = VECTORS * S::LANES;
        self.check(HEIGHT, columns);
        let Self { count, depth, left_stride, out_stride, share: [before, all], .. } = *self;
        let (mut left, mut out) = (self.left.as_ptr(), self.out.as_mut_ptr());
        let step = (UNROLLED * columns).div_ceil(all.max(2));
        let mut ahead =
            self.right.as_ptr().wrapping_add(depth * columns + before * depth / UNROLLED * step);
        for _ in 0..count {
            let mut rows = [left; HEIGHT];
            for row in &mut rows {
                (*row, left) = (left, left.wrapping_add(left_stride));
            }
            let mut right = self.right.as_ptr();
            let mut sums = [[simd.splat(0.0); VECTORS]; HEIGHT];
            for _ in 0..depth / UNROLLED {
                for k in 0..UNROLLED {
                    for line in k * columns / (2 * LINE)..(k + 1) * columns / (2 * LINE) {
                        simd.prefetch(ahead.wrapping_add(line * LINE));
                    }
                    // SAFETY: the two loops take `depth` terms in all, as was checked.
                    unsafe { add_term(simd, &mut rows, &mut right, &mut sums) };
                }
                ahead = ahead.wrapping_add(step);
            }
            for _ in 0..depth % UNROLLED {
                // SAFETY: as above.
                unsafe { add_term(simd, &mut rows, &mut right, &mut sums) };
            }
            for row in 0..HEIGHT {
                for vector in 0..VECTORS {
                    // SAFETY: the rows of `out` were checked, and it is borrowed mutably.
                    unsafe { write(out.wrapping_add(vector * S::LANES), sums[row][vector]) };
                }
                out = out.wrapping_add(out_stride);
            }
        }
    }
}

/// Adds one term to each sum, and moves the pointers past it.
///
/// # Safety
/// Each of `rows` must point at a float, and `right` at `VECTORS` vectors.
#[inline(always)]
unsafe fn add_term<S: Simd, const HEIGHT: usize, const VECTORS: usize>(
    simd: S,
    rows: &mut [*const f32; HEIGHT],
    right: &mut *const f32,
    sums: &mut [[S::Vector; VECTORS]; HEIGHT],
) {
    let mut factors = [simd.splat(0.0); VECTORS];
    for factor in &mut factors {
        // SAFETY: the caller vouches for it.
        *factor = unsafe { read(*right) };
        *right = right.wrapping_add(S::LANES);
    }
    for row in 0..HEIGHT {
        // SAFETY: the caller vouches for it.
        let x = simd.splat(unsafe { read(rows[row]) });
        rows[row] = rows[row].wrapping_add(1);
        for vector in 0..VECTORS {
            sums[row][vector] = simd.mul_add(x, factors[vector], sums[row][vector]);
        }
    }
}
