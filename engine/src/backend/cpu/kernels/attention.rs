//! Attention as two matrix products, for a few queries at a time, so that scores stay in the cache.

use std::f32::consts::LOG2_E;

use super::functions::exponentiate;
use super::matrix::{Packing, Rows, Strip};
use super::{Buffer, PIECE, Pass};
use crate::backend::cpu::simd::{LINE, ROWS, Simd};
use crate::graph::{Attention, Size};

/// How many queries are scored at once.
const QUERIES: usize = 2 * ROWS;
const SIDE_BY_SIDE: usize = 4;

pub fn rotations_len(op: &Attention, board: Size) -> usize {
    board.points() * op.rope.len() * 2
}

/// The cosine and sine of each rotary angle on the largest board, `[y][x][frequency]`.
pub fn write_rotations(op: &Attention, board: Size, to: &mut [f32]) {
    let (pairs, _) = to.as_chunks_mut::<2>();
    for (index, [fx, fy]) in op.rope.iter().enumerate() {
        let columns: Vec<_> = (0..board.width).map(|x| (x as f32 * fx).sin_cos()).collect();
        for y in 0..board.height {
            let (sin_y, cos_y) = (y as f32 * fy).sin_cos();
            for (x, (sin_x, cos_x)) in columns.iter().enumerate() {
                pairs[(y * board.width + x) * op.rope.len() + index] =
                    [cos_x * cos_y - sin_x * sin_y, sin_x * cos_y + cos_x * sin_y];
            }
        }
    }
}

/// [`Op::Scores`](crate::graph::Op::Scores)
pub fn scores<S: Simd>(pass: Pass<S>, key_dim: usize, input: &[f32], output: &mut [f32]) {
    let points = pass.size.points();
    let [stride, width] = [input.len(), output.len()].map(|len| len / (pass.samples * points));
    let keys = Packing { depth: key_dim, columns: points };
    let boards = output.chunks_exact_mut(points * width).zip(input.chunks_exact(points * stride));
    pass.each(boards, |(output, input)| {
        let (mut turned, scale) = (vec![0.0; key_dim * points], (key_dim as f32).sqrt().recip());
        for (point, row) in input.chunks_exact(stride).enumerate() {
            let column = turned[point..].iter_mut().step_by(points);
            column.zip(&row[key_dim..]).for_each(|(to, key)| *to = key * scale);
            output[point * width..][points..width].copy_from_slice(&row[2 * key_dim..]);
        }
        let mut packed = Buffer::default();
        let packed = packed.first(keys.len::<S>());
        keys.pack(pass.simd, &turned, points, packed);
        keys.multiply(
            pass.simd,
            Rows { floats: input, stride, count: points },
            packed,
            output,
            width,
        );
    });
}

/// An attention op with what it reads.
#[derive(Clone, Copy)]
pub struct Attending<'a> {
    pub op: &'a Attention,
    pub input: &'a [f32],
    pub bias: Option<&'a [f32]>,
    /// From [`write_rotations`] for `board`.
    pub rotations: &'a [f32],
    pub board: Size,
}

impl Attending<'_> {
    pub fn run<S: Simd>(self, pass: Pass<S>, scratch: &mut Buffer, output: &mut [f32]) {
        let &Attention { heads, kv_heads, key_dim, value_dim, .. } = self.op;
        let (s, size, points) = (pass.simd, pass.size, pass.size.points());
        let stride = (heads + kv_heads) * key_dim + kv_heads * value_dim;
        let keys = Packing { depth: key_dim, columns: points.next_multiple_of(S::LANES) };
        let values = Packing { depth: points, columns: value_dim };
        let group_len = keys.len::<S>() + values.len::<S>();

        let groups = scratch.first(pass.samples * kv_heads * group_len);
        pass.each(groups.chunks_exact_mut(group_len).enumerate(), |(index, packed)| {
            let (board, group) =
                (&self.input[index / kv_heads * points * stride..], index % kv_heads);
            let (packed_keys, packed_values) = packed.split_at_mut(keys.len::<S>());
            let from = &board[(heads + kv_heads) * key_dim + group * value_dim..];
            values.pack(s, from, stride, packed_values);
            // The scores' scale goes into the keys, and the padding's keys are zero.
            let (scale, mut key) = (LOG2_E / (key_dim as f32).sqrt(), vec![0.0; key_dim]);
            vectorised!(s, {
                for Strip { first, width, start } in keys.strips::<S>() {
                    for point in first..first + width {
                        if point < points {
                            let from = &board[point * stride + (heads + group) * key_dim..];
                            self.rotate(size, point, group, from, &mut key);
                        } else {
                            key.fill(0.0);
                        }
                        let rows = packed_keys[start..].chunks_exact_mut(width);
                        rows.zip(&key).for_each(|(row, x)| row[point - first] = x * scale);
                    }
                }
            });
        });

        // Added to the last vector of scores, it takes the padding out of the softmax.
        let mut blocked = [0.0; LINE];
        blocked[S::LANES - (keys.columns - points)..].fill(f32::MIN);
        let width = heads * value_dim;
        let pieces =
            output.chunks_exact_mut(points * width).enumerate().flat_map(|(sample, board)| {
                let pieces = board.chunks_mut(PIECE * width).enumerate();
                pieces.map(move |(index, piece)| (sample, index * PIECE, piece))
            });
        pass.each(pieces, |(sample, first, piece)| {
            let mut own = Buffer::default();
            let own = own.first(QUERIES * (keys.columns + key_dim));
            let (scores, queries) = own.split_at_mut(QUERIES * keys.columns);
            for head in 0..heads {
                let group = head / (heads / kv_heads);
                let packed = &groups[(sample * kv_heads + group) * group_len..];
                for (index, output) in piece.chunks_mut(QUERIES * width).enumerate() {
                    let (first, count) = (first + index * QUERIES, output.len() / width);
                    vectorised!(s, {
                        let own = queries.chunks_exact_mut(key_dim);
                        for (point, query) in (first..first + count).zip(own) {
                            let row = &self.input[(sample * points + point) * stride..];
                            self.rotate(size, point, group, &row[head * key_dim..], query);
                        }
                    });
                    let left = Rows { floats: queries, stride: key_dim, count };
                    keys.multiply(s, left, packed, scores, keys.columns);
                    let mut totals = [1.0; QUERIES];
                    vectorised!(s, {
                        if let Some(bias) = self.bias {
                            let bias = &bias[((sample * heads + head) * points + first) * points..];
                            let rows = scores.chunks_exact_mut(keys.columns).take(count);
                            for (row, bias) in rows.zip(bias.chunks_exact(points)) {
                                row.iter_mut().zip(bias).for_each(|(x, bias)| *x += bias * LOG2_E);
                            }
                        }
                        let rows = scores.chunks_exact_mut(SIDE_BY_SIDE * keys.columns);
                        let totals = totals.as_chunks_mut::<SIDE_BY_SIDE>().0;
                        for (rows, totals) in rows.zip(totals).take(count.div_ceil(SIDE_BY_SIDE)) {
                            for row in rows.chunks_exact_mut(keys.columns) {
                                let last = &mut row[keys.columns - S::LANES..];
                                s.store(last, s.add(s.load(last), s.load(&blocked)));
                            }
                            *totals = exponentiate(s, rows);
                        }
                    });
                    let left = Rows { floats: scores, stride: keys.columns, count };
                    let output = &mut output[head * value_dim..];
                    values.multiply(s, left, &packed[keys.len::<S>()..], output, width);
                    vectorised!(s, {
                        for (row, total) in output.chunks_mut(width).zip(totals) {
                            for part in row[..value_dim].chunks_mut(S::LANES) {
                                s.store(part, s.mul(s.load(part), s.splat(total.recip())));
                            }
                        }
                    });
                }
            }
        });
    }

    /// Copies a query or a key, turned by the angles of its point.
    #[inline(always)]
    fn rotate(&self, size: Size, point: usize, group: usize, from: &[f32], to: &mut [f32]) {
        let len = to.len();
        if self.op.rope.is_empty() {
            return to.copy_from_slice(&from[..len]);
        }
        let point = point / size.width * self.board.width + point % size.width;
        let turns = self.rotations[(point * self.op.kv_heads + group) * len..][..len].as_chunks().0;
        let pairs = to.as_chunks_mut().0.iter_mut().zip(from[..len].as_chunks().0);
        for ((to, [a, b]), [cos, sin]) in pairs.zip(turns) {
            *to = [a * cos - b * sin, a * sin + b * cos];
        }
    }
}
