//! Weights in the order that the kernels read them. `epilogue.cl` describes the layout.

use std::f32::consts::{FRAC_1_SQRT_2, PI, SQRT_2};

use super::families::Layout;
use super::layers::{Layers, Pairs};
use super::{GemmShape, pitch};
use crate::graph::{Affine, Conv, Graph, Op, Reshape};

/// A kernel reads a whole slice of depth, or a whole tile's columns, even where the weights have ended.
const SPARE: usize = 256 * 32;

/// What a buffer that never changes holds, with the index of its layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fixed {
    /// With `has_norm`, they are scaled as the norm before them would scale their input.
    Weights { index: usize, layout: Layout, winograd: bool, has_norm: bool },
    /// Always in 32 bits.
    Constants(usize),
}

impl Fixed {
    pub fn values(self, original: &Graph, layers: &Layers) -> Vec<f32> {
        let (Self::Weights { index, .. } | Self::Constants(index)) = self;
        let (origin, pairs) = &layers.origins[index];
        match (self, &layers.graph.ops[index], &original.ops[*origin]) {
            (Self::Weights { layout, winograd, has_norm, .. }, Op::Conv(conv), Op::Conv(whole)) => {
                let scale =
                    layers.norm_before(index).filter(|_| has_norm).map(|it| &*it.affine.scale);
                weights(whole, &layers.shape(index, conv), pairs, scale, (layout, winograd))
            }
            (_, Op::Conv(conv), _) => epilogue(conv, &layers.shape(index, conv), pairs),
            (_, Op::RmsNorm(norm), _) => affine(&norm.affine),
            (_, Op::Reshape(Reshape { affine: Some(it), .. }), _) => affine(it),
            _ => unreachable!("no other layer has constants"),
        }
    }
}

/// The filter's side of the transform in `winograd_input.cl`: for each interpolation point `p`,
/// `[1, p, p²]` over the product of its distances to the others.
const WINOGRAD: [[f32; 3]; 6] = [
    [1.0, 0.0, 0.0],
    [-1.0 / 1.5, -FRAC_1_SQRT_2 / 1.5, -0.5 / 1.5],
    [-1.0 / 1.5, FRAC_1_SQRT_2 / 1.5, -0.5 / 1.5],
    [1.0 / 6.0, SQRT_2 / 6.0, 2.0 / 6.0],
    [1.0 / 6.0, -SQRT_2 / 6.0, 2.0 / 6.0],
    [0.0, 0.0, 1.0],
];

/// A row of the graph's, with a value for each output channel, in the device's order of columns.
fn arrange(row: &[f32], pairs: &Pairs, columns: &mut [f32]) {
    if *pairs == Pairs::Gate {
        let (gates, values) = row.split_at(row.len() / 2);
        for (pair, (gate, value)) in columns.chunks_exact_mut(2).zip(gates.iter().zip(values)) {
            pair.copy_from_slice(&[*gate, *value]);
        }
    } else {
        columns[..row.len()].copy_from_slice(row);
    }
}

/// `block_place` of `epilogue.cl`.
fn block_place(column: usize) -> usize {
    column & !30 | (column & 6) << 2 | (column & 24) >> 2
}

/// One matrix, or 36 for Winograd.
fn weights(
    conv: &Conv,
    &GemmShape { size, depth, columns, .. }: &GemmShape,
    pairs: &Pairs,
    scale: Option<&[f32]>,
    (layout, winograd): (Layout, bool),
) -> Vec<f32> {
    let (own_taps, outputs) = (size * size, conv.bias.len());
    let (matrices, taps) = if winograd { (36, 1) } else { (1, own_taps) };
    let line = columns.next_multiple_of(32) * 32;
    // A weight lies at the start of its row, plus the place of its column.
    let (length, places): (_, Vec<_>) = match layout {
        Layout::Panels => (
            taps * depth * columns,
            (0..columns).map(|it| it / 8 * taps * depth * 8 + it % 8).collect(),
        ),
        Layout::Blocks => {
            let places = (0..columns).map(block_place).map(|it| it / 8 * 256 + it % 8 * 8);
            (depth.div_ceil(32) * taps * line, places.collect())
        }
    };
    let start = |tap: usize, k: usize| match layout {
        Layout::Panels => (tap * depth + k) * 8,
        Layout::Blocks => (k / 32 * taps + tap) * line + k % 32 / 8 * 64 + k % 8,
    };

    let inputs = conv.weights.len() / (own_taps * outputs);
    let mut all = vec![0.0; matrices * length + SPARE];
    let (mut rows, mut mixed) = (vec![0.0; own_taps * columns], vec![0.0; columns]);
    for k in 0..inputs {
        for (tap, row) in rows.chunks_mut(columns).enumerate() {
            arrange(&conv.weights[(tap * inputs + k) * outputs..][..outputs], pairs, row);
        }
        let factor = scale.map_or(1.0, |scale| scale[k]);
        let mut scatter = |row: &[f32], start: usize| {
            let to = &mut all[start..];
            places.iter().zip(row).for_each(|(&place, weight)| to[place] = weight * factor);
        };
        if winograd {
            for matrix in 0..36 {
                mixed.fill(0.0);
                for (tap, row) in rows.chunks(columns).enumerate() {
                    let factor = WINOGRAD[matrix / 6][tap / 3] * WINOGRAD[matrix % 6][tap % 3];
                    mixed.iter_mut().zip(row).for_each(|(sum, weight)| *sum += factor * weight);
                }
                scatter(&mixed, matrix * length + start(0, k));
            }
        } else {
            rows.chunks(columns).enumerate().for_each(|(tap, row)| scatter(row, start(tap, k)));
        }
    }
    all
}

/// The epilogue's rows of biases, scales and shifts.
fn epilogue(conv: &Conv, shape: &GemmShape, pairs: &Pairs) -> Vec<f32> {
    let mut biases = vec![0.0; shape.columns];
    arrange(&conv.bias, pairs, &mut biases);
    let mut rest = conv.second.as_ref().map_or(Vec::new(), |(second, _)| affine(second));
    rest.resize(2 * shape.columns, 0.0);
    if let Pairs::Rotate(frequencies) = pairs {
        rest.iter_mut().zip(frequencies.as_flattened()).for_each(|(to, rate)| *to = rate / PI);
    }
    [biases, rest].concat()
}

/// A padded row of scales, then one of shifts.
fn affine(affine: &Affine) -> Vec<f32> {
    let padding = vec![0.0; pitch(affine.scale.len()) - affine.scale.len()];
    [&affine.scale[..], &padding, &affine.bias, &padding].concat()
}
