//! The sizes beyond which a file is refused. `docs/networks.md` states them.

/// Weights in a network. KataGo's b28c512nbt has 73 million.
pub const WEIGHTS: u64 = 300_000_000;
/// Weights in one layer.
pub const LAYER_WEIGHTS: u64 = 50_000_000;
pub const CHANNELS: usize = 8192;
/// The same for lc0, whose BT4 has a layer with 512 outputs for each square.
pub const LC0_CHANNELS: usize = 65_536;
pub const FILTER_SIZE: usize = 9;
/// Blocks in a network, nested ones included.
pub const BLOCKS: usize = 2048;
/// Bottleneck blocks inside one another.
pub const NESTING: usize = 4;

/// Bytes after unpacking.
pub const UNPACKED_BYTES: u64 = 2 << 30;
/// The same for an lc0 network, which is held whole while it is decoded.
pub const LC0_BYTES: u64 = 512 << 20;
/// Layers of gzip: the file's own, and one that a web server adds.
pub const PACKINGS: usize = 2;
/// Trained weights shrink to a third at best. A stream that unpacks to more than this many times
/// its size, and to more than [`BOMB_BYTES`], is no network.
pub const BOMB_RATIO: u64 = 100;
pub const BOMB_BYTES: u64 = 64 << 20;
