//! Matrix products in fp16. A right factor is a line that starts with its scale, and then whole
//! strips of halves, `[depth][column]`, with the depth padded to whole runs.

use super::matrix::{Packing, Rows, Strip};
use crate::backend::cpu::simd::{Halves, LINE, ROWS, RUN, Simd};

#[derive(Clone, Copy)]
pub struct HalfPacking(pub Packing, pub &'static dyn Halves);

impl HalfPacking {
    fn depth(self) -> usize {
        self.0.depth.next_multiple_of(RUN)
    }

    fn strip_len<S: Simd>(self) -> usize {
        self.depth() * S::STRIP / 2
    }

    pub fn len<S: Simd>(self) -> usize {
        LINE + self.0.columns.div_ceil(S::STRIP) * self.strip_len::<S>()
    }

    /// Rounds a factor that was packed in fp32. Its largest weight becomes 1, since transformed
    /// filters are so small that fp16 would keep few of their bits.
    pub fn narrow<S: Simd>(self, packed: &[f32], to: &mut [f32]) {
        let (Self(packing, halves), (header, strips)) = (self, to.split_at_mut(LINE));
        // The bits of magnitudes have their order, and a loop over integers is vectorised.
        let largest = packed.iter().fold(0, |most, weight| weight.abs().to_bits().max(most));
        let scale = f32::from_bits(largest).max(f32::MIN_POSITIVE);
        header[0] = scale;
        let strips = strips.chunks_exact_mut(self.strip_len::<S>());
        for (Strip { width, start, .. }, to) in packing.strips::<S>().zip(strips) {
            let from = &packed[start..][..packing.depth * width];
            if width == S::STRIP {
                halves.narrow(from, scale.recip(), to);
            } else {
                let mut rows = from.chunks_exact(width);
                for to in to.chunks_exact_mut(S::STRIP / 2) {
                    halves.narrow(rows.next().unwrap_or_default(), scale.recip(), to);
                }
            }
        }
    }

    /// Writes the product of `left` and `packed` to the start of `out`.
    pub fn multiply<S: Simd>(self, left: Rows, packed: &[f32], out: &mut [f32]) {
        let (Self(Packing { depth, columns }, halves), row_len) = (self, self.depth() / 2);
        let mut rows = vec![0.0; left.count * row_len];
        for (to, from) in rows.chunks_exact_mut(row_len).zip(left.floats.chunks(left.stride)) {
            halves.narrow(&from[..depth], 1.0, to);
        }
        let height = left.count.div_ceil(left.count.div_ceil(ROWS));
        let (mut sums, strips) =
            ([0.0; ROWS * 4 * LINE], packed[LINE..].chunks_exact(self.strip_len::<S>()));
        for (first, strip) in (0..columns).step_by(S::STRIP).zip(strips) {
            let wanted = S::STRIP.min(columns - first);
            for (tile, out) in rows.chunks(height * row_len).zip(out.chunks_mut(height * columns)) {
                halves.multiply(self.depth(), tile, strip, packed[0], &mut sums);
                let sums = sums.chunks_exact(S::STRIP).take(tile.len() / row_len);
                for (to, from) in out.chunks_mut(columns).zip(sums) {
                    to[first..][..wanted].copy_from_slice(&from[..wanted]);
                }
            }
        }
    }
}
