//! The fast form of each op, for any instruction set. [`plain`](super::plain) is their reference.
//!
//! A tensor holds several samples of one size, `[sample][y][x][channel]`. A sum is always taken in
//! the same order, so an answer depends neither on the batch nor on the number of threads.

pub mod attention;
pub mod convolution;
mod functions;
pub mod matrix;
pub mod pointwise;
pub mod winograd;

use rayon::prelude::*;

use super::simd::{LINE, Simd};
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
}

impl<S: Simd> Pass<S> {
    /// Does `work` for each piece, in any order.
    fn each<T: Send>(self, mut pieces: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
        if self.shared {
            let pieces = std::sync::Mutex::new(&mut pieces);
            let next = || pieces.lock().ok()?.next();
            on_every_thread(&|| std::iter::from_fn(next).for_each(&work));
        } else {
            pieces.for_each(work);
        }
    }
}

/// Not generic, so that rayon's machinery is compiled once.
fn on_every_thread(work: &(dyn Fn() + Sync)) {
    (0..rayon::current_num_threads()).into_par_iter().with_max_len(1).for_each(|_| work());
}

/// Floats that start at a cache line. It only ever grows.
#[derive(Default)]
pub struct Buffer(Vec<f32>);

impl Buffer {
    /// Its first `len` floats. They hold what they held, unless it had to grow.
    pub fn first(&mut self, len: usize) -> &mut [f32] {
        if self.0.len() < len + LINE {
            self.0 = Vec::new();
            self.0 = vec![0.0; len + LINE];
        }
        let start = self.start();
        &mut self.0[start..start + len]
    }

    /// All of it, which is at least what was ever asked for.
    pub fn floats(&self) -> &[f32] {
        self.0.get(self.start()..).unwrap_or_default()
    }

    fn start(&self) -> usize {
        self.0.as_ptr().addr().wrapping_neg() / size_of::<f32>() % LINE
    }
}
