//! A convolution that is wider than 3x3. Networks have one only as their first layer, where nine
//! inputs in ten are zero, so each of the others adds its row of weights.

use super::convolution::Convolution;
use super::matrix::flush;
use super::{PIECE, Pass};
use crate::backend::cpu::simd::Simd;
use crate::graph::{Conv, Size};

/// The sums that are kept in registers.
const VECTORS: usize = 8;

pub fn len<S: Simd>(op: &Conv) -> usize {
    op.weights.len() / op.bias.len() * op.bias.len().next_multiple_of(VECTORS * S::LANES)
}

/// Pads each row of weights to whole runs of [`VECTORS`].
pub fn pack<S: Simd>(s: S, op: &Conv, to: &mut [f32]) {
    let rows = to.chunks_exact_mut(op.bias.len().next_multiple_of(VECTORS * S::LANES));
    vectorised!(s, {
        for (to, from) in rows.zip(op.weights.chunks_exact(op.bias.len())) {
            to.fill(0.0);
            for (to, from) in to.chunks_exact_mut(S::LANES).zip(from.chunks(S::LANES)) {
                s.store(to, flush(s, s.load(from)));
            }
        }
    });
}

pub fn run<S: Simd>(
    pass: Pass<S>,
    conv: Convolution,
    weights: &[f32],
    [output, second]: [&mut [f32]; 2],
) {
    let (s, Size { width, height }) = (pass.simd, pass.size);
    let (side, reach, columns) = (conv.op.size, conv.op.size / 2, conv.op.bias.len());
    let stride = columns.next_multiple_of(VECTORS * S::LANES);
    // The inputs that are not zero, each with its index, and where those of each point start.
    let (mut inputs, mut starts) = (Vec::new(), vec![0]);
    for (point, row) in conv.input.chunks_exact(conv.inputs).enumerate() {
        inputs.extend((point * conv.inputs..).zip(row.iter().copied()).filter(|it| it.1 != 0.0));
        starts.push(inputs.len());
    }

    pass.each(super::pieces(columns, output, second), |(first, output, second)| {
        let mut terms = Vec::with_capacity(PIECE);
        for (point, output) in (first..).zip(output.chunks_exact_mut(columns)) {
            let (y, x) = (point / width % height, point % width);
            terms.clear();
            for dy in reach.saturating_sub(y)..side.min(height + reach - y) {
                let centre = point + dy * width - reach * width;
                let (from, to) = (centre - reach.min(x), centre + (reach + 1).min(width - x));
                let row = |index| index + (dy * side + reach) * conv.inputs - centre * conv.inputs;
                let window = inputs[starts[from]..starts[to]].iter();
                terms.extend(window.map(|&(index, value)| (row(index) * stride, value)));
            }
            vectorised!(s, {
                for (run, output) in output.chunks_mut(VECTORS * S::LANES).enumerate() {
                    let (mut sums, weights) =
                        ([s.splat(0.0); VECTORS], &weights[run * VECTORS * S::LANES..]);
                    for &(start, value) in &terms {
                        let row = &weights[start..][..VECTORS * S::LANES];
                        for (index, sum) in sums.iter_mut().enumerate() {
                            *sum =
                                s.mul_add(s.splat(value), s.load(&row[index * S::LANES..]), *sum);
                        }
                    }
                    for (to, sum) in output.chunks_mut(S::LANES).zip(sums) {
                        s.store(to, sum);
                    }
                }
            });
        }
        conv.finish(s, first, output, second);
    });
}
