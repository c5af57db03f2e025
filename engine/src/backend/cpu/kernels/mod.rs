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

use super::simd::{Buffer, Simd};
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
