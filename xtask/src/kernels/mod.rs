//! Kernels through the compilers of real GPUs. No GPU is needed, and nothing runs on one.
//!
//! `programs` and `capture` supply the source, `compiler` runs `mesa` or `rocm` on it, which
//! `debian` fetches, `listing` reads what they print, and `findings` judges that.

pub mod at_hand;
pub mod baseline;
pub mod capture;
mod compiler;
mod debian;
mod findings;
mod gpus;
mod listing;
mod mesa;
mod programs;
mod report;
mod rocm;
#[cfg(all(test, unix))]
mod tests;

pub use self::compiler::{Compiler, DEADLINE};
pub use self::debian::Fetch;
pub use self::gpus::{Gpu, Maker};
pub use self::programs::Program;
pub use self::report::Report;
