//! Matrix products. The right factor is packed in strips of [`Simd::STRIP`] columns, each
//! `[depth][column]`, so that a tile reads it in order. The last strip is padded to whole vectors.

use crate::backend::cpu::simd::{LINE, ROWS, Simd, Tile};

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
        let (depth, tiles) = (self.depth, left.count.div_ceil(ROWS));
        let (least, taller) = (left.count / tiles, left.count % tiles);
        for Strip { first, width, start } in self.strips::<S>() {
            let right = &packed[start..][..depth * width];
            let wanted = width.min(self.columns - first);
            let mut row = 0;
            for index in 0..tiles {
                let rows = least + usize::from(index < taller);
                // The last tiles each fetch a share of the next strip.
                let share = (tiles - 1 - index) * LINE;
                let ahead = if share < S::STRIP { depth * (width + share) } else { 0 };
                let multiply = |out: &mut [f32], out_stride| {
                    s.multiply(Tile {
                        rows,
                        columns: width,
                        depth,
                        left: &left.floats[row * left.stride..],
                        left_stride: left.stride,
                        right,
                        out,
                        out_stride,
                        ahead: right.as_ptr().wrapping_add(ahead),
                    });
                };
                let out = &mut out[row * stride + first..];
                if wanted == width {
                    multiply(out, stride);
                } else {
                    let mut whole = [0.0; ROWS * 4 * LINE];
                    multiply(&mut whole, width);
                    for (to, from) in out.chunks_mut(stride).zip(whole.chunks(width)).take(rows) {
                        to[..wanted].copy_from_slice(&from[..wanted]);
                    }
                }
                row += rows;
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

/// The operations a second of one tile that never leaves the cache: the most that a thread can do.
pub fn peak_flops<S: Simd>(s: S) -> f64 {
    const DEPTH: usize = 64;
    const REPEATS: usize = 500;
    let packing = Packing { depth: DEPTH, columns: S::STRIP };
    let (mut right, mut out) = (super::Buffer::default(), vec![0.0; ROWS * S::STRIP]);
    let right = right.first(packing.len::<S>());
    right.fill(0.5);
    let left = Rows { floats: &[0.5; ROWS * DEPTH], stride: DEPTH, count: ROWS };
    let time = |_| {
        let started = std::time::Instant::now();
        for _ in 0..REPEATS {
            packing.multiply(s, left, right, std::hint::black_box(&mut out), S::STRIP);
        }
        started.elapsed().as_secs_f64()
    };
    (2 * ROWS * DEPTH * S::STRIP * REPEATS) as f64 / (0..200).map(time).fold(f64::MAX, f64::min)
}
