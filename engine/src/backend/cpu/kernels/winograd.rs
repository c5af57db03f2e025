//! A 3x3 convolution by Winograd's F(4x4, 3x3), with a quarter of the multiplications.
//!
//! The board is cut into tiles of 4x4 outputs, each of which needs 6x6 inputs. Inputs and filters
//! are transformed so that each of the 36 places is one matrix product over the channels, and the
//! products are transformed back. The points of interpolation are 0, ±1, ±2 and infinity.

use std::array;

use super::convolution::Convolution;
use super::matrix::{Packing, Rows, Strip, flush};
use super::{Buffer, Pass};
use crate::backend::cpu::simd::{LINE, Simd};
use crate::graph::Conv;

const SIDE: usize = 4;
const SPAN: usize = SIDE + 2;
pub const PLACES: usize = SPAN * SPAN;

/// The shape of each place's right factor.
pub fn packing(op: &Conv) -> Packing {
    Packing { depth: op.weights.len() / (9 * op.bias.len()), columns: op.bias.len() }
}

/// Transforms the filters into one packed factor for each place.
pub fn pack<S: Simd>(pass: Pass<S>, op: &Conv, to: &mut [f32]) {
    let (s, packing) = (pass.simd, packing(op));
    let (Packing { depth, columns }, len) = (packing, packing.len::<S>());
    // A row of places at a time: 36 streams of stores would evict one another from the cache.
    pass.each(to.chunks_exact_mut(SPAN * len).enumerate(), |(row, to)| {
        vectorised!(s, {
            let [top, middle, bottom] = FILTER[row];
            let (top, middle, bottom) = (s.splat(top), s.splat(middle), s.splat(bottom));
            for k in 0..depth {
                let taps: [&[f32]; 9] =
                    array::from_fn(|tap| &op.weights[(tap * depth + k) * columns..][..columns]);
                for Strip { first, width, start } in packing.strips::<S>() {
                    for offset in (0..width).step_by(S::LANES) {
                        let (c, mut line) = (first + offset, [s.splat(0.0); 3]);
                        for (x, sum) in line.iter_mut().enumerate() {
                            *sum = s.mul(top, flush(s, s.load(&taps[x][c..])));
                            *sum = s.mul_add(middle, flush(s, s.load(&taps[3 + x][c..])), *sum);
                            *sum = s.mul_add(bottom, flush(s, s.load(&taps[6 + x][c..])), *sum);
                        }
                        for (place, [a, b, c]) in FILTER.into_iter().enumerate() {
                            let sum = s.mul_add(s.splat(b), line[1], s.mul(s.splat(a), line[0]));
                            let to = &mut to[place * len + start + k * width + offset..];
                            s.store(&mut to[..S::LANES], s.mul_add(s.splat(c), line[2], sum));
                        }
                    }
                }
            }
        });
    });
}

/// The filter's transform along one axis.
const FILTER: [[f32; 3]; SPAN] = [
    [1.0 / 4.0, 0.0, 0.0],
    [-1.0 / 6.0, -1.0 / 6.0, -1.0 / 6.0],
    [-1.0 / 6.0, 1.0 / 6.0, -1.0 / 6.0],
    [1.0 / 24.0, 1.0 / 12.0, 1.0 / 6.0],
    [1.0 / 24.0, -1.0 / 12.0, 1.0 / 6.0],
    [0.0, 0.0, 1.0],
];

/// The input's transform along one axis.
#[inline(always)]
fn forward<S: Simd>(s: S, d: [S::Vector; SPAN]) -> [S::Vector; SPAN] {
    let (four, minus_four, minus_five) = (s.splat(4.0), s.splat(-4.0), s.splat(-5.0));
    let (even_1, odd_1) = (s.mul_add(minus_four, d[2], d[4]), s.mul_add(minus_four, d[1], d[3]));
    let (even_2, odd_2) = (s.sub(d[4], d[2]), s.sub(d[3], d[1]));
    [
        s.mul_add(four, d[0], s.mul_add(minus_five, d[2], d[4])),
        s.add(even_1, odd_1),
        s.sub(even_1, odd_1),
        s.mul_add(s.splat(2.0), odd_2, even_2),
        s.mul_add(s.splat(-2.0), odd_2, even_2),
        s.mul_add(four, d[1], s.mul_add(minus_five, d[3], d[5])),
    ]
}

/// The products' transform along one axis.
#[inline(always)]
fn backward<S: Simd>(s: S, m: [S::Vector; SPAN]) -> [S::Vector; SIDE] {
    let (even_1, odd_1) = (s.add(m[1], m[2]), s.sub(m[1], m[2]));
    let (even_2, odd_2) = (s.add(m[3], m[4]), s.sub(m[3], m[4]));
    [
        s.add(m[0], s.add(even_1, even_2)),
        s.mul_add(s.splat(2.0), odd_2, odd_1),
        s.mul_add(s.splat(4.0), even_2, even_1),
        s.add(m[5], s.mul_add(s.splat(8.0), odd_2, odd_1)),
    ]
}

pub fn run<S: Simd>(
    pass: Pass<S>,
    conv: Convolution,
    weights: &[f32],
    scratch: &mut Buffer,
    [output, second]: [&mut [f32]; 2],
) {
    let (s, size, packing) = (pass.simd, pass.size, packing(conv.op));
    let (across, down) = (size.width.div_ceil(SIDE), size.height.div_ceil(SIDE));
    let tiles = pass.samples * down * across;
    let (inputs, outputs) = (conv.inputs.next_multiple_of(S::LANES), packing.padded_columns::<S>());
    // The extra line keeps what is read together in different sets of the cache.
    let (tile_stride, place_stride) = (PLACES * inputs + LINE, tiles * outputs + LINE);
    let scratch = scratch.first(tiles * tile_stride + PLACES * place_stride);
    // `[tile][place][input]` and `[place][tile][output]`
    let (spectra, products) = scratch.split_at_mut(tiles * tile_stride);

    let zeros = vec![0.0; conv.inputs];
    pass.each(spectra.chunks_exact_mut(tile_stride).enumerate(), |(tile, spectrum)| {
        let board = &conv.input[tile / (down * across) * conv.rows * conv.inputs..];
        let (top, left) = (tile / across % down * SIDE, tile % across * SIDE);
        let point = |y: usize, x: usize| {
            let (y, x) = ((top + y).wrapping_sub(1), (left + x).wrapping_sub(1));
            let inside = y < size.height && x < size.width;
            if inside { &board[(y * size.width + x) * conv.inputs..] } else { &zeros[..] }
        };
        let points = array::from_fn(|x| array::from_fn(|y| &point(y, x)[..conv.inputs]));
        vectorised!(s, transform_tile(s, &points, inputs, spectrum));
    });

    pass.each(products.chunks_exact_mut(place_stride).enumerate(), |(place, products)| {
        let left = Rows { floats: &spectra[place * inputs..], stride: tile_stride, count: tiles };
        let right = &weights[place * packing.len::<S>()..];
        Packing { columns: outputs, ..packing }.multiply(s, left, right, products, outputs);
    });

    let line = size.width * packing.columns;
    let mut seconds =
        (second.chunks_mut(size.height * line)).flat_map(|b| b.chunks_mut(SIDE * line));
    let bands = (output.chunks_mut(size.height * line).flat_map(|b| b.chunks_mut(SIDE * line)))
        .map(|band| (band, seconds.next().unwrap_or_default()));
    pass.each(bands.enumerate(), |(index, (band, second))| {
        for tile in 0..across {
            let products = &products[(index * across + tile) * outputs..];
            let place = |y, x| &products[(y * SPAN + x) * place_stride..][..outputs];
            let places = array::from_fn(|x| array::from_fn(|y| place(y, x)));
            let mut points: [[&mut [f32]; SIDE]; SIDE] = Default::default();
            for (points, line) in points.iter_mut().zip(band.chunks_exact_mut(line)) {
                let own = line[tile * SIDE * packing.columns..].chunks_exact_mut(packing.columns);
                points.iter_mut().zip(own).for_each(|(point, own)| *point = own);
            }
            vectorised!(s, restore_tile(s, &places, &mut points));
        }
        let first = index / down * conv.rows + index % down * SIDE * size.width;
        conv.finish(s, first, band, second);
    });
}

/// The channels from `c` on of each point in one column.
#[inline(always)]
fn load_column<S: Simd>(s: S, column: &[&[f32]; SPAN], c: usize) -> [S::Vector; SPAN] {
    let mut vectors = [s.splat(0.0); SPAN];
    for (vector, point) in vectors.iter_mut().zip(column) {
        *vector = s.load(&point[c..]);
    }
    vectors
}

#[inline(always)]
fn row_of<V: Copy, const N: usize>(columns: &[[V; N]; SPAN], y: usize) -> [V; SPAN] {
    array::from_fn(|x| columns[x][y])
}

/// `points` is `[x][y]`.
#[inline(always)]
fn transform_tile<S: Simd>(s: S, points: &[[&[f32]; SPAN]; SPAN], stride: usize, to: &mut [f32]) {
    let mut columns = [[s.splat(0.0); SPAN]; SPAN];
    for c in (0..stride).step_by(S::LANES) {
        for (column, points) in columns.iter_mut().zip(points) {
            *column = forward(s, load_column(s, points, c));
        }
        for y in 0..SPAN {
            for (x, vector) in forward(s, row_of(&columns, y)).into_iter().enumerate() {
                s.store(&mut to[(y * SPAN + x) * stride + c..][..S::LANES], vector);
            }
        }
    }
}

/// `places` is `[x][y]`, and `points` is `[y][x]`, empty outside the board.
#[inline(always)]
fn restore_tile<S: Simd>(
    s: S,
    places: &[[&[f32]; SPAN]; SPAN],
    points: &mut [[&mut [f32]; SIDE]; SIDE],
) {
    let mut columns = [[s.splat(0.0); SIDE]; SPAN];
    for c in (0..places[0][0].len()).step_by(S::LANES) {
        for (column, places) in columns.iter_mut().zip(places) {
            *column = backward(s, load_column(s, places, c));
        }
        for (y, points) in points.iter_mut().enumerate() {
            for (point, vector) in points.iter_mut().zip(backward(s, row_of(&columns, y))) {
                if c < point.len() {
                    s.store(&mut point[c..], vector);
                }
            }
        }
    }
}
