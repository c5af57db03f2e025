//! Matrix products. The right factor is packed in strips of [`Simd::STRIP`] columns, each
//! `[depth][column]`, so that a tile reads it in order. The last strip is padded to whole vectors.

use crate::backend::cpu::simd::{LINE, ROWS, Simd, Tiles};

/// The shape of a right factor.
#[derive(Clone, Copy)]
pub struct Packing {
    pub depth: usize,
    pub columns: usize,
}

/// Some of a right factor's columns.
#[derive(Clone, Copy)]
pub struct Strip {
    pub first: usize,
    /// With the padding.
    pub width: usize,
    /// Where its floats start.
    pub start: usize,
}

impl Packing {
    pub fn padded_columns<S: Simd>(self) -> usize {
        self.columns.next_multiple_of(S::LANES)
    }

    pub fn len<S: Simd>(self) -> usize {
        self.depth * self.padded_columns::<S>()
    }

    pub fn strips<S: Simd>(self) -> impl Iterator<Item = Strip> {
        let padded = self.padded_columns::<S>();
        (0..padded).step_by(S::STRIP).map(move |first| Strip {
            first,
            width: S::STRIP.min(padded - first),
            start: first * self.depth,
        })
    }

    /// Packs the matrix whose rows start every `stride` floats of `from`.
    pub fn pack<S: Simd>(self, s: S, from: &[f32], stride: usize, to: &mut [f32]) {
        vectorised!(s, {
            for k in 0..self.depth {
                let row = &from[k * stride..][..self.columns];
                for Strip { first, width, start } in self.strips::<S>() {
                    let to = to[start + k * width..][..width].chunks_exact_mut(S::LANES);
                    for (to, from) in to.zip(row[first..].chunks(S::LANES)) {
                        s.store(to, flush(s, s.load(from)));
                    }
                }
            }
        });
    }

    /// Writes the product of `left` and `packed` in rows that start every `stride` floats of `out`.
    /// What follows `packed` in memory is taken for the next factor, and fetched meanwhile.
    pub fn multiply<S: Simd>(
        self,
        s: S,
        left: Rows,
        packed: &[f32],
        out: &mut [f32],
        stride: usize,
    ) {
        // Tiles of two heights that differ by one, since a very low tile would be slow.
        let (depth, tiles) = (self.depth, left.count.div_ceil(ROWS));
        let (least, taller) = (left.count / tiles, left.count % tiles);
        let runs = [(0, taller, least + 1), (taller * (least + 1), tiles - taller, least)];
        for Strip { first, width, start } in self.strips::<S>() {
            let multiply = |row: usize, count, rows, out: &mut [f32], out_stride| {
                s.multiply(&mut Tiles {
                    count,
                    rows,
                    columns: width,
                    depth,
                    left: &left.floats[row * left.stride..],
                    left_stride: left.stride,
                    right: &packed[start..],
                    share: [row.min(1) * taller, tiles],
                    out,
                    out_stride,
                });
            };
            let wanted = width.min(self.columns - first);
            for (row, count, rows) in runs.into_iter().filter(|&(_, count, _)| count > 0) {
                if wanted == width {
                    multiply(row, count, rows, &mut out[row * stride + first..], stride);
                    continue;
                }
                let mut whole = [0.0; ROWS * 4 * LINE];
                for row in (row..).step_by(rows).take(count) {
                    multiply(row, 1, rows, &mut whole, width);
                    let to = out[row * stride + first..].chunks_mut(stride);
                    for (to, from) in to.zip(whole.chunks(width)).take(rows) {
                        to[..wanted].copy_from_slice(&from[..wanted]);
                    }
                }
            }
        }
    }
}

/// A left factor: `count` rows that start every `stride` floats.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub floats: &'a [f32],
    pub stride: usize,
    pub count: usize,
}

/// Rounds the weights of dead channels, which training leaves at 1e-30 and less, to zero. Some
/// processors take a hundred times longer over a denormal product.
#[inline(always)]
pub fn flush<S: Simd>(s: S, weights: S::Vector) -> S::Vector {
    let floor = s.splat(1e-15);
    s.sub(s.add(weights, floor), floor)
}

/// The operations a second of a product that never leaves the cache: the most that a thread can do.
pub fn peak_flops<S: Simd>(s: S) -> f64 {
    const DEPTH: usize = 64;
    const HEIGHT: usize = 4 * ROWS;
    const REPEATS: usize = 100;
    let packing = Packing { depth: DEPTH, columns: S::STRIP };
    let (mut right, mut out) = (super::Buffer::default(), vec![0.0; HEIGHT * S::STRIP]);
    let right = right.first(packing.len::<S>());
    right.fill(0.5);
    let left = Rows { floats: &[0.5; HEIGHT * DEPTH], stride: DEPTH, count: HEIGHT };
    let time = |_| {
        let started = std::time::Instant::now();
        for _ in 0..REPEATS {
            packing.multiply(s, left, right, std::hint::black_box(&mut out), S::STRIP);
        }
        started.elapsed().as_secs_f64()
    };
    (2 * HEIGHT * DEPTH * S::STRIP * REPEATS) as f64 / (0..200).map(time).fold(f64::MAX, f64::min)
}
