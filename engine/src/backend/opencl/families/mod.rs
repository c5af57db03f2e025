//! The families of GEMM kernels. Each says where it applies, what its parameters are, which tiles
//! run before tuning, and which are checked. A new path is a file here and an entry in [`FAMILIES`].

mod amd;
mod direct;
mod nvidia;
mod tiled;

pub use amd::Amd;
pub use direct::Direct;
pub use nvidia::Nvidia;
pub use tiled::Tiled;

use super::{Class, Device, GemmShape, Kernel, Stored, Tile, Units, Variant};

/// Where several apply, the defaults of the first are preferred.
pub const FAMILIES: &[&dyn Family] = &[
    &Nvidia::Wgmma,
    &Nvidia::Mma,
    &Amd::Wmma11,
    &Amd::Wmma12,
    &Amd::Mfma,
    &Amd::Dot2,
    &Direct::Images,
    &Tiled,
    &Direct::Buffers,
];

/// The values that the tuner tries for each parameter.
pub type Grid = Vec<(&'static str, &'static [u32])>;

/// The order of a layer's weights: see `epilogue.cl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Layout {
    Panels,
    Blocks,
}

/// What a kernel may know of its layer when it is compiled.
#[derive(Clone, Copy, Debug)]
pub struct Layer {
    pub shape: GemmShape,
    pub stored: Stored,
    /// The width of the widest canvas.
    pub widest: usize,
    /// The epilogue's flags and its two activations.
    pub steps: [usize; 3],
    /// Whether it is to do the RMS norm before it.
    pub has_norm: bool,
    /// Whether the network has enough such layers to be worth a program of their own.
    pub is_common: bool,
}

pub trait Family: Sync {
    fn kernel(&self) -> Kernel;

    /// The vendor's hardware that it is written for. No other device's compiler sees it.
    fn units(&self) -> Option<Units> {
        None
    }

    /// Whether `device` can run `tile`, as far as its limits allow.
    fn applies(&self, device: &Device, _tile: &Tile) -> bool {
        self.units().is_none_or(|units| device.has(units))
    }

    /// The names of [`Tile::own`].
    fn parameters(&self) -> &'static [&'static str];

    /// A further name, with the value 1, that tells its tiles from others in a tuning file.
    fn mark(&self) -> Option<&'static str> {
        None
    }

    /// Those of its own parameters, and of `GM`, `GN`, `TM` and `TN`.
    fn grid(&self, class: Class) -> Grid;

    /// Whether the kernel takes these parameters. A stored file may hold anything.
    fn is_sound(&self, tile: &Tile) -> bool;

    /// The work-items that `GM` and `GN` count, and the rows and columns that `TM` and `TN` do.
    fn unit(&self, tile: &Tile) -> [usize; 3];

    /// Whether it can compute this shape, stored in this way.
    fn suits(&self, _tile: &Tile, _shape: &GemmShape, stored: Stored) -> bool {
        self.units().is_none() || stored != Stored::Floats
    }

    /// Completes a variant that has the tile's parameters.
    fn variant(&self, variant: Variant, tile: &Tile, layer: &Layer, device: &Device) -> Variant;

    /// The tiles that run before tuning, best first. The caller drops those that do not fit.
    fn defaults(&self, device: &Device, shape: &GemmShape, rows: usize) -> Vec<Tile>;

    /// Tiles that have won on some shape, which the tuner tries early.
    fn rivals(&self) -> Vec<Tile> {
        Vec::new()
    }

    /// The tiles that `selftest` checks.
    fn samples(&self) -> Vec<Tile>;

    fn layout(&self) -> Layout {
        if self.units().is_some() { Layout::Blocks } else { Layout::Panels }
    }

    /// Whether it takes both sides as images.
    fn reads_images(&self) -> bool {
        false
    }

    /// Whether it takes [`Layer::has_norm`].
    fn does_norms(&self) -> bool {
        false
    }

    /// Whether its launches may be cut along dimension 0.
    fn can_be_cut(&self) -> bool {
        false
    }

    /// The work-groups to launch for so many tiles down and across, in so many GEMMs.
    fn groups(&self, _tile: &Tile, _device: &Device, tiles: [usize; 3]) -> [usize; 3] {
        tiles
    }
}

/// Winograd's transforms cost more than they save on few channels.
fn with_winograd_if_it_pays(tiles: &[Tile], shape: &GemmShape) -> Vec<Tile> {
    let pays = shape.size == 3 && !shape.pairs && shape.depth.min(shape.columns) >= 48;
    tiles.iter().map(|tile| tile.with_winograd(pays)).collect()
}

/// Drops those of `tiles`, the largest first, that would leave compute units idle or much of
/// themselves unused. The last always stays.
fn fitting(mut tiles: Vec<Tile>, device: &Device, shape: &GemmShape, rows: usize) -> Vec<Tile> {
    let is_too_large = |tile: &&Tile| {
        let [height, width] = tile.extent();
        let (gemms, rows) = if tile.winograd { (36, rows / 14) } else { (1, rows) };
        let across = shape.columns.div_ceil(width);
        let least_tenths = if width > 64 { 9 } else { 7 };
        2 * gemms * rows.div_ceil(height) * across < 3 * device.compute_units()
            || 10 * shape.columns < least_tenths * across * width
            || 2 * rows < height
    };
    tiles.split_off(tiles.iter().take_while(is_too_large).count().min(tiles.len() - 1))
}
