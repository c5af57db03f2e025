//! Releases.

pub mod aar;
