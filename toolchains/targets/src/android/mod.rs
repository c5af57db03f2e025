//! What Android's system libraries export, and the files that stand in for the NDK's sysroot.

mod symbols;

use std::ops::RangeInclusive;

pub use symbols::{Symbol, symbols};

/// From the first level with 64-bit ABIs to the newest that the symbol table knows.
pub const API_LEVELS: RangeInclusive<u32> = 21..=37;

/// The page size that a 64-bit library must be aligned for.
pub const PAGE_SIZE: u64 = 16384;
