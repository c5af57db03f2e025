//! A 1x1 convolution as one matrix product, and the epilogue of every convolution.

use super::functions::{activate, split};
use super::matrix::{Packing, Rows};
use super::pointwise::{affine, as_it_is};
use super::{Pass, pieces};
use crate::backend::cpu::simd::{Simd, update};
use crate::graph::Conv;

/// A convolution with the tensors that it reads.
#[derive(Clone, Copy)]
pub struct Convolution<'a> {
    pub op: &'a Conv,
    pub inputs: usize,
    /// The rows of one sample.
    pub rows: usize,
    pub input: &'a [f32],
    pub sample_bias: Option<&'a [f32]>,
    pub residual: Option<&'a [f32]>,
}

pub fn packing(op: &Conv) -> Packing {
    Packing { depth: op.weights.len() / op.bias.len(), columns: op.bias.len() }
}

impl Convolution<'_> {
    /// `second` is empty if the op has no second output.
    pub fn run<S: Simd>(
        self,
        pass: Pass<S>,
        weights: &[f32],
        output: &mut [f32],
        second: &mut [f32],
    ) {
        let packing @ Packing { depth, columns } = packing(self.op);
        pass.each(pieces(columns, output, second), |(first, output, second)| {
            let (floats, count) = (&self.input[first * depth..], output.len() / columns);
            let left = Rows { floats, stride: depth, count };
            pass.multiply(packing, left, weights, output);
            self.finish(pass.simd, first, output, second);
        });
    }

    /// Applies the epilogue to the sums of the rows from `first` on.
    pub fn finish<S: Simd>(&self, s: S, first: usize, output: &mut [f32], second: &mut [f32]) {
        let (width, (floor, rest)) = (self.op.bias.len(), split(self.op.activation));
        vectorised!(s, {
            for (row, sums) in (first..).zip(output.chunks_exact_mut(width)) {
                let of_sample = self.sample_bias.map(|it| &it[row / self.rows * width..]);
                let (bias, residual) =
                    (&self.op.bias[..], self.residual.map(|it| &it[row * width..]));
                match (of_sample, residual) {
                    (None, None) => add(s, sums, [bias], floor),
                    (Some(one), None) | (None, Some(one)) => add(s, sums, [bias, one], floor),
                    (Some(one), Some(other)) => add(s, sums, [bias, one, other], floor),
                }
            }
        });
        activate(s, rest, output);
        if let Some((norm, _)) = &self.op.second {
            affine(s, norm, output, as_it_is, second);
        }
    }
}

/// Adds the start of each of `terms` to `sums`, and raises the results to `floor`.
#[inline(always)]
fn add<S: Simd, const N: usize>(s: S, sums: &mut [f32], terms: [&[f32]; N], floor: f32) {
    update(
        s,
        sums,
        terms,
        #[inline(always)]
        |mut sum, terms| {
            for term in terms {
                sum = s.add(sum, term);
            }
            s.max(s.splat(floor), sum)
        },
    );
}
