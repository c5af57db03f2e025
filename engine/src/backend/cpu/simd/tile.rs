//! The innermost loop of every matrix product: a few rows of sums that stay in registers.

use super::{LINE, Simd, read, write};

/// The most rows in a tile.
pub const ROWS: usize = 6;

/// `out[row][column] = Σ left[row][k] * right[k][column]`
pub struct Tile<'a> {
    /// 1 to [`ROWS`].
    pub rows: usize,
    /// Whole vectors, up to [`Simd::STRIP`] floats.
    pub columns: usize,
    pub depth: usize,
    pub left: &'a [f32],
    pub left_stride: usize,
    /// `[depth][columns]`
    pub right: &'a [f32],
    pub out: &'a mut [f32],
    pub out_stride: usize,
    /// `depth` cache lines from here are fetched meanwhile. It is never read.
    pub ahead: *const f32,
}

impl Tile<'_> {
    #[inline(always)]
    pub(super) fn multiply<S: Simd>(self, simd: S) {
        let most = S::STRIP / S::LANES;
        match self.columns / S::LANES {
            1 => self.with_vectors::<S, 1>(simd),
            2 => self.with_vectors::<S, 2>(simd),
            3 if most >= 3 => self.with_vectors::<S, 3>(simd),
            4 if most >= 4 => self.with_vectors::<S, 4>(simd),
            _ => unreachable!("a tile has {} columns", self.columns),
        }
    }

    #[inline(always)]
    fn with_vectors<S: Simd, const VECTORS: usize>(self, simd: S) {
        match self.rows {
            1 => self.with_shape::<S, 1, VECTORS>(simd),
            2 => self.with_shape::<S, 2, VECTORS>(simd),
            3 => self.with_shape::<S, 3, VECTORS>(simd),
            4 => self.with_shape::<S, 4, VECTORS>(simd),
            5 => self.with_shape::<S, 5, VECTORS>(simd),
            ROWS => self.with_shape::<S, ROWS, VECTORS>(simd),
            rows => unreachable!("a tile has {rows} rows"),
        }
    }

    /// Each shape is a function of its own, so that its sums get every register.
    #[inline(always)]
    fn with_shape<S: Simd, const HEIGHT: usize, const VECTORS: usize>(self, simd: S) {
        simd.enter(
            #[inline(always)]
            move || self.accumulate::<S, HEIGHT, VECTORS>(simd),
        );
    }

    /// Offsets wrap, since a build with overflow checks would otherwise branch at each one.
    #[inline(always)]
    fn accumulate<S: Simd, const HEIGHT: usize, const VECTORS: usize>(self, simd: S) {
        let Self { depth, left, left_stride, right, out, out_stride, mut ahead, .. } = self;
        let columns = VECTORS * S::LANES;
        let mut rows = [&left[..0]; HEIGHT];
        for (index, row) in rows.iter_mut().enumerate() {
            *row = &left[index * left_stride..][..depth];
        }
        let right = &right[..depth.saturating_mul(columns)];
        let mut factors = right.as_ptr();

        let mut sums = [[simd.splat(0.0); VECTORS]; HEIGHT];
        for k in 0..depth {
            simd.prefetch(ahead);
            ahead = ahead.wrapping_add(LINE);
            let mut vectors = [simd.splat(0.0); VECTORS];
            for vector in &mut vectors {
                // SAFETY: the loops take `depth * VECTORS` vectors, which is all of `right`.
                *vector = unsafe { read::<S>(factors) };
                factors = factors.wrapping_add(S::LANES);
            }
            for index in 0..HEIGHT {
                let x = simd.splat(rows[index][k]);
                for vector in 0..VECTORS {
                    sums[index][vector] = simd.mul_add(x, vectors[vector], sums[index][vector]);
                }
            }
        }

        assert!(out.len() >= (HEIGHT - 1).saturating_mul(out_stride).saturating_add(columns));
        let out = out.as_mut_ptr();
        for (index, sums) in sums.into_iter().enumerate() {
            for (vector, sum) in sums.into_iter().enumerate() {
                let to = out.wrapping_add(index.wrapping_mul(out_stride));
                // SAFETY: the assertion covers the last vector of the last row.
                unsafe { write::<S>(to.wrapping_add(vector * S::LANES), sum) };
            }
        }
    }
}
