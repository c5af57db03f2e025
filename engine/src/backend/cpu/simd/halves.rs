//! Arithmetic in fp16, of which a vector holds twice as much. A float holds two halves' bits.

/// How many terms are summed in fp16 before their sum is added to one in fp32. Rounding errors
/// therefore do not grow with the length of a sum.
pub const RUN: usize = 16;

/// The instructions of a processor that has them.
pub trait Halves: Sync {
    /// Rounds `from` times `scale` to halves, and fills the rest of `to` with zeros.
    fn narrow(&self, from: &[f32], scale: f32, to: &mut [f32]);

    /// `sums[row][column] = scale * Σ left[row][k] * right[k][column]`, for a tile's rows
    /// and a strip's columns. `depth` is whole runs. An overflow gives NaN, since an activation
    /// could make a number of infinity.
    fn multiply(&self, depth: usize, left: &[f32], right: &[f32], scale: f32, sums: &mut [f32]);
}

/// The same roundings on any processor, slowly.
#[cfg(test)]
pub struct Emulated;

#[cfg(test)]
impl Halves for Emulated {
    fn narrow(&self, from: &[f32], scale: f32, to: &mut [f32]) {
        let half = |at| from.get(at).map_or(0, |x| half::f16::from_f32(x * scale).to_bits());
        for (at, to) in to.iter_mut().enumerate() {
            *to = f32::from_bits(u32::from(half(2 * at)) | u32::from(half(2 * at + 1)) << 16);
        }
    }

    fn multiply(&self, depth: usize, left: &[f32], right: &[f32], scale: f32, sums: &mut [f32]) {
        use half::f16;
        let [left, right] = [left, right].map(|pairs| {
            let halves = pairs.iter().flat_map(|it| [it.to_bits(), it.to_bits() >> 16]);
            halves.map(|bits| f16::from_bits(bits as u16).to_f32()).collect::<Vec<_>>()
        });
        let columns = right.len() / depth;
        assert!(left.len() <= super::ROWS * depth);
        for (row, sums) in left.chunks(depth).zip(sums.chunks_mut(columns)) {
            for (column, sum) in sums.iter_mut().enumerate() {
                let add =
                    |sum, k| f16::from_f32(sum + row[k] * right[k * columns + column]).to_f32();
                let runs = (0..depth).step_by(RUN).map(|k| (k..k + RUN).fold(0.0, add));
                let total: f32 = runs.sum();
                *sum = total * scale + total * 0.0;
            }
        }
    }
}
