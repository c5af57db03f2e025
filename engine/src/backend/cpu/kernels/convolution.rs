//! A convolution as one matrix product, and the epilogue of every convolution.

use super::functions::activate;
use super::matrix::{Packing, Rows};
use super::pointwise::{affine, as_it_is};
use super::{PIECE, Pass};
use crate::backend::cpu::simd::Simd;
use crate::graph::{Conv, Size};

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
        let mut seconds = second.chunks_mut(PIECE * columns);
        let pieces = (output.chunks_mut(PIECE * columns).enumerate())
            .map(|(index, output)| (index * PIECE, output, seconds.next().unwrap_or_default()));
        pass.each(pieces, |(first, output, second)| {
            let (count, patches) = (output.len() / columns, &mut Vec::new());
            let floats = if self.op.size == 1 {
                &self.input[first * depth..]
            } else {
                patches.reserve_exact(count * depth);
                (first..first + count).for_each(|row| self.gather(pass.size, row, patches));
                &patches[..]
            };
            let left = Rows { floats, stride: depth, count };
            packing.multiply(pass.simd, left, weights, output, columns);
            self.finish(pass.simd, first, output, second);
        });
    }

    /// Appends the inputs that the filter covers when it is centred on `row`.
    fn gather(&self, size: Size, row: usize, patches: &mut Vec<f32>) {
        let (side, reach) = (self.op.size, self.op.size / 2);
        let (y, x) = (row % self.rows / size.width, row % size.width);
        let board = &self.input[(row - row % self.rows) * self.inputs..];
        let (left, right) = (x.saturating_sub(reach), size.width.min(x + reach + 1));
        for dy in 0..side {
            let end = patches.len() + side * self.inputs;
            if let Some(y) = (y + dy).checked_sub(reach).filter(|&y| y < size.height) {
                patches.resize(patches.len() + reach.saturating_sub(x) * self.inputs, 0.0);
                let line = &board[y * size.width * self.inputs..];
                patches.extend_from_slice(&line[left * self.inputs..right * self.inputs]);
            }
            patches.resize(end, 0.0);
        }
    }

    /// Applies the epilogue to the sums of the rows from `first` on.
    pub fn finish<S: Simd>(&self, s: S, first: usize, output: &mut [f32], second: &mut [f32]) {
        let width = self.op.bias.len();
        let biased = self.op.bias.iter().fold(false, |any, &bias| any | (bias != 0.0));
        vectorised!(s, {
            for (row, sums) in (first..).zip(output.chunks_exact_mut(width)) {
                if biased {
                    add(s, sums, &self.op.bias);
                }
                if let Some(bias) = self.sample_bias {
                    add(s, sums, &bias[row / self.rows * width..][..width]);
                }
            }
            if let Some(residual) = self.residual {
                add(s, output, &residual[first * width..][..output.len()]);
            }
        });
        activate(s, self.op.activation, output);
        if let Some((norm, _)) = &self.op.second {
            affine(s, norm, output, as_it_is, second);
        }
    }
}

#[inline(always)]
fn add<S: Simd>(s: S, sums: &mut [f32], terms: &[f32]) {
    for (sum, term) in sums.chunks_mut(S::LANES).zip(terms.chunks(S::LANES)) {
        s.store(sum, s.add(s.load(sum), s.load(term)));
    }
}
