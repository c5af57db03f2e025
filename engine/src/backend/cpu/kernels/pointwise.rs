//! The ops that are no matrix product.

use super::functions::{activate, split, times_sigmoid};
use super::{PIECE, Pass};
use crate::backend::cpu::simd::{Simd, combine};
use crate::graph::{Activation, Affine, Pooling, RmsNorm};

/// For [`affine`], where rows are not normalised.
pub fn as_it_is(_row: &[f32]) -> [f32; 2] {
    [0.0, 1.0]
}

/// Applies `norm` to `(row - mean) * factor` for each row of `input`, with the two from `of_row`.
#[inline(always)]
pub fn affine<S: Simd>(
    s: S,
    norm: &Affine,
    input: &[f32],
    of_row: impl Fn(&[f32]) -> [f32; 2],
    output: &mut [f32],
) {
    let (width, (floor, rest)) = (norm.scale.len(), split(norm.activation));
    vectorised!(s, {
        for (output, input) in output.chunks_exact_mut(width).zip(input.chunks_exact(width)) {
            let [mean, factor] = of_row(input);
            let (mean, factor) = (s.splat(mean), s.splat(factor));
            let from = [input, &norm.scale, &norm.bias];
            combine(
                s,
                width,
                from,
                [output],
                #[inline(always)]
                |[x, scale, bias]| {
                    [s.max(s.splat(floor), s.mul_add(s.mul(s.sub(x, mean), factor), scale, bias))]
                },
            );
        }
    });
    activate(s, rest, output);
}

pub fn rms_norm<S: Simd>(pass: Pass<S>, op: &RmsNorm, input: &[f32], output: &mut [f32]) {
    let (s, width) = (pass.simd, op.affine.scale.len());
    let piece = width * if op.whole_board { pass.size.points() } else { PIECE };
    let factor = |squares: f32, count: usize| (squares / count as f32 + op.epsilon).sqrt().recip();
    pass.each(output.chunks_mut(piece).zip(input.chunks(piece)), |(output, input)| {
        let common = op.whole_board.then(|| {
            factor(input.chunks(width).map(|row| sum_of_squares(s, row, 0.0)).sum(), input.len())
        });
        let of_row = |row: &[f32]| {
            let mean = if op.centred { sum(s, row) / width as f32 } else { 0.0 };
            [mean, common.unwrap_or_else(|| factor(sum_of_squares(s, row, mean), width))]
        };
        affine(s, &op.affine, input, of_row, output);
    });
}

fn sum<S: Simd>(s: S, row: &[f32]) -> f32 {
    vectorised!(s, {
        let mut sum = s.splat(0.0);
        for part in row.chunks(S::LANES) {
            sum = s.add(sum, s.load(part));
        }
        s.reduce(sum, |a, b| a + b)
    })
}

/// Of the distances from `mean`.
fn sum_of_squares<S: Simd>(s: S, row: &[f32], mean: f32) -> f32 {
    vectorised!(s, {
        let (mut sum, parts) = (s.splat(0.0), row.chunks_exact(S::LANES));
        let rest: f32 = parts.remainder().iter().map(|x| (x - mean).powi(2)).sum();
        for part in parts {
            let x = s.sub(s.load(part), s.splat(mean));
            sum = s.mul_add(x, x, sum);
        }
        s.reduce(sum, |a, b| a + b) + rest
    })
}

pub fn pool<S: Simd>(pass: Pass<S>, kind: Pooling, input: &[f32], output: &mut [f32]) {
    let (s, points) = (pass.simd, pass.size.points());
    let width = input.len() / (pass.samples * points);
    let by_size = ((points as f32).sqrt() - 14.0) / 10.0;
    let samples = output.chunks_exact_mut(width * kind.statistics());
    vectorised!(s, {
        for (output, board) in samples.zip(input.chunks_exact(points * width)) {
            for c in (0..width).step_by(S::LANES) {
                let (mut sum, mut largest) = (s.splat(0.0), s.splat(-1.0));
                for row in board.chunks_exact(width) {
                    let x = s.load(&row[c..]);
                    (sum, largest) = (s.add(sum, x), s.max(largest, x));
                }
                let mean = s.div(sum, s.splat(points as f32));
                let third = match kind {
                    Pooling::MeanAndMax => largest,
                    _ => s.mul(mean, s.splat(by_size * by_size - 0.1)),
                };
                let statistics = [mean, s.mul(mean, s.splat(by_size)), third];
                for (to, statistic) in output.chunks_exact_mut(width).zip(statistics) {
                    s.store(&mut to[c..], statistic);
                }
            }
        }
    });
}

pub fn swiglu<S: Simd>(pass: Pass<S>, width: usize, input: &[f32], output: &mut [f32]) {
    let s = pass.simd;
    let pieces = output.chunks_mut(PIECE * width).zip(input.chunks(2 * PIECE * width));
    pass.each(pieces, |(output, input)| {
        vectorised!(s, {
            for (output, row) in output.chunks_exact_mut(width).zip(input.chunks_exact(2 * width)) {
                let (gates, values) = row.split_at(width);
                for c in (0..width).step_by(S::LANES) {
                    let gate = s.load(&gates[c..]);
                    let product = s.mul(gate, s.load(&values[c..]));
                    s.store(&mut output[c..], times_sigmoid(s, product, gate));
                }
            }
        });
    });
}

pub fn excite<S: Simd>(
    pass: Pass<S>,
    activation: Activation,
    [input, gates, residual]: [&[f32]; 3],
    output: &mut [f32],
) {
    let (s, len) = (pass.simd, output.len() / pass.samples);
    let width = len / pass.size.points();
    pass.each(output.chunks_exact_mut(len).enumerate(), |(sample, output)| {
        let (gates, biases) = gates[2 * sample * width..][..2 * width].split_at(width);
        let (input, residual) = (&input[sample * len..], &residual[sample * len..]);
        vectorised!(s, {
            for c in (0..width).step_by(S::LANES) {
                let scale = times_sigmoid(s, s.splat(1.0), s.load(&gates[c..]));
                let bias = s.load(&biases[c..]);
                for start in (0..len).step_by(width) {
                    let part = start + c..start + width;
                    let sum = s.add(bias, s.load(&residual[part.clone()]));
                    let sum = s.mul_add(s.load(&input[part.clone()]), scale, sum);
                    s.store(&mut output[part], sum);
                }
            }
        });
        activate(s, activation, output);
    });
}
