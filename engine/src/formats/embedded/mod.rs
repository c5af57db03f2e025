//! A small network in KataGo's format, so that checks need no download.
//!
//! It has random weights: version 15, 16 channels, Mish, and a plain, a global-pooling and a
//! nested-bottleneck block. Its blocks of floats start at every offset modulo 4. The tests in
//! `engine/tests/networks/embedded.rs` make these files and keep them true.

pub const NETWORK: &[u8] = include_bytes!("network.bin");

/// What [`Network::digest`](super::Network::digest) must be, as the generator computed it.
pub const DIGEST: u64 = 0x5090_6fc7_cfa5_744e;

/// A 9x9 game, as SGF.
pub const GAME: &str = include_str!("game.sgf");

/// What KataGo 1.16.4 says of the end of [`GAME`] with symmetry 0: JSON with the keys of `eval`.
pub const KATAGO_ANSWER: &str = include_str!("katago.json");
