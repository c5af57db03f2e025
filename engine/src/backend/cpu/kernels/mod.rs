//! The fast form of each op, for any instruction set. [`plain`](super::plain) is their reference.
//!
//! A tensor holds several samples of one size, `[sample][y][x][channel]`. A sum is always taken in
//! the same order, so an answer depends neither on the batch nor on the number of threads.

pub mod attention;
pub mod convolution;
mod functions;
mod half;
pub mod matrix;
pub mod pointwise;
pub mod sparse;
pub mod winograd;

use std::iter;
use std::sync::Mutex;

use rayon::prelude::*;

use self::half::HalfPacking;
use self::matrix::{Packing, Rows};
use super::simd::{Buffer, Halves, Simd};
use crate::graph::Size;

/// Rows in one piece of work: a multiple of a tile's, and few enough to stay in the cache.
const PIECE: usize = 48;

/// What every kernel is told about the pass that it runs in.
#[derive(Clone, Copy)]
pub struct Pass<S> {
    pub simd: S,
    pub size: Size,
    pub samples: usize,
    /// Whether the threads of the current pool share each op.
    pub shared: bool,
    /// If the op's weights are multiplied in fp16.
    pub halves: Option<&'static dyn Halves>,
}

/// The products with a convolution's weights, in either precision.
impl<S: Simd> Pass<S> {
    pub fn packed_len(self, packing: Packing) -> usize {
        self.halves.map_or(packing.len::<S>(), |halves| HalfPacking(packing, halves).len::<S>())
    }

    /// Fills `to` with the factors that `pack` writes in fp32, one after the other.
    pub fn pack(self, packing: Packing, to: &mut [f32], pack: impl FnOnce(&mut [f32])) {
        let (len, wide_len) = (self.packed_len(packing), packing.len::<S>());
        let mut wide = vec![0.0; self.halves.map_or(0, |_| to.len() / len * wide_len)];
        pack(if self.halves.is_some() { &mut wide } else { to });
        if let Some(halves) = self.halves {
            for (from, to) in wide.chunks_exact(wide_len).zip(to.chunks_exact_mut(len)) {
                HalfPacking(packing, halves).narrow::<S>(from, to);
            }
        }
    }

    /// `out` has rows of the factor's columns.
    fn multiply(self, packing: Packing, left: Rows, packed: &[f32], out: &mut [f32]) {
        match self.halves {
            Some(halves) => HalfPacking(packing, halves).multiply::<S>(left, packed, out),
            None => packing.multiply(self.simd, left, packed, out, packing.columns),
        }
    }
}

impl<S: Simd> Pass<S> {
    fn threads(self) -> usize {
        if self.shared { rayon::current_num_threads() } else { 1 }
    }

    /// Does `work` for each piece, in any order.
    fn each<T: Send>(self, pieces: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
        self.each_with(&mut [], pieces, |_, piece| work(piece));
    }

    /// The same, where each thread has an equal part of `spare` to itself.
    fn each_with<T: Send>(
        self,
        spare: &mut [f32],
        mut pieces: impl Iterator<Item = T> + Send,
        work: impl Fn(&mut [f32], T) + Sync,
    ) {
        if self.shared {
            let spares = Mutex::new(spare.chunks_exact_mut((spare.len() / self.threads()).max(1)));
            let pieces = Mutex::new(&mut pieces);
            on_every_thread(&|| {
                let spare = spares.lock().ok().and_then(|mut it| it.next()).unwrap_or_default();
                iter::from_fn(|| pieces.lock().ok()?.next()).for_each(|piece| work(spare, piece));
            });
        } else {
            pieces.for_each(|piece| work(spare, piece));
        }
    }
}

/// A convolution's two outputs in pieces, each with its first row. `second` may be empty.
fn pieces<'a>(
    columns: usize,
    output: &'a mut [f32],
    second: &'a mut [f32],
) -> impl Iterator<Item = (usize, &'a mut [f32], &'a mut [f32])> {
    let mut seconds = second.chunks_mut(PIECE * columns);
    (output.chunks_mut(PIECE * columns).enumerate())
        .map(move |(index, output)| (index * PIECE, output, seconds.next().unwrap_or_default()))
}

/// Not generic, so that rayon's machinery is compiled once.
fn on_every_thread(work: &(dyn Fn() + Sync)) {
    (0..rayon::current_num_threads()).into_par_iter().with_max_len(1).for_each(|_| work());
}
