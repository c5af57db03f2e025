//! Weights in the order that the kernels read them. `epilogue.cl` describes the layout.

use std::f32::consts::{FRAC_1_SQRT_2, PI, SQRT_2};

use super::layers::Pairs;
use super::{GemmShape, pitch};
use crate::graph::{Affine, Conv};

/// A kernel reads a whole slice of depth even where the last panel has ended.
const SPARE: usize = 128 * 8;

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

/// The panels of `conv`: one matrix, or 36 for Winograd.
pub fn panels(conv: &Conv, shape: &GemmShape, pairs: &Pairs, winograd: bool) -> Vec<f32> {
    let &GemmShape { size, depth, columns, .. } = shape;
    let (taps, outputs) = (size * size, conv.bias.len());
    let inputs = conv.weights.len() / (taps * outputs);
    let mut panels = vec![0.0; if winograd { 36 } else { taps } * depth * columns + SPARE];
    let mut rows = vec![0.0; taps * columns];
    let mut mixed = vec![0.0; columns];
    for k in 0..inputs {
        for (tap, row) in rows.chunks_mut(columns).enumerate() {
            arrange(&conv.weights[(tap * inputs + k) * outputs..][..outputs], pairs, row);
        }
        let mut scatter = |row: &[f32], start: usize, panel_length: usize| {
            for (panel, eight) in row.chunks_exact(8).enumerate() {
                panels[start + panel * panel_length + k * 8..][..8].copy_from_slice(eight);
            }
        };
        if winograd {
            for matrix in 0..36 {
                mixed.fill(0.0);
                for (tap, row) in rows.chunks(columns).enumerate() {
                    let factor = WINOGRAD[matrix / 6][tap / 3] * WINOGRAD[matrix % 6][tap % 3];
                    mixed.iter_mut().zip(row).for_each(|(sum, weight)| *sum += factor * weight);
                }
                scatter(&mixed, matrix * depth * columns, depth * 8);
            }
        } else {
            for (tap, row) in rows.chunks(columns).enumerate() {
                scatter(row, tap * depth * 8, taps * depth * 8);
            }
        }
    }
    panels
}

/// The epilogue's rows of biases, scales and shifts.
pub fn epilogue(conv: &Conv, shape: &GemmShape, pairs: &Pairs) -> Vec<f32> {
    let mut biases = vec![0.0; shape.columns];
    arrange(&conv.bias, pairs, &mut biases);
    let mut rest = conv.second.as_ref().map_or(Vec::new(), |(second, _)| affine(second));
    rest.resize(2 * shape.columns, 0.0);
    if let Pairs::Rotate(frequencies) = pairs {
        for (pair, [x, y]) in frequencies.iter().enumerate() {
            (rest[2 * pair], rest[shape.columns + 2 * pair]) = (x / PI, y / PI);
        }
    }
    [biases, rest].concat()
}

/// A padded row of scales, then one of shifts.
pub fn affine(affine: &Affine) -> Vec<f32> {
    let padding = vec![0.0; pitch(affine.scale.len()) - affine.scale.len()];
    [&affine.scale[..], &padding, &affine.bias, &padding].concat()
}
