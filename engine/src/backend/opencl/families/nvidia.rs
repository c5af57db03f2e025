//! `nvidia/gemm_mma.cl`: NVIDIA's tensor cores.

use super::super::kernels::kernel;
use super::super::{Class, Device, Dialect, GemmShape, Kernel, Stored, Tile, Units, Variant};
use super::{Family, Grid, Layer, fitting};

#[derive(PartialEq)]
pub enum Nvidia {
    /// From compute capability 8.0 on.
    Mma,
    /// For 9.0 alone.
    Wgmma,
}

/// `own` is the slice, the stages, and the work-groups on a compute unit. With 0 of those, each tile
/// gets its own work-group.
const fn mma(own: [usize; 3], group: [usize; 2], each: [usize; 2]) -> Tile {
    Tile::new(&Nvidia::Mma, own, group, each)
}

const fn wgmma(own: [usize; 3], warps: usize, each: [usize; 2]) -> Tile {
    Tile::new(&Nvidia::Wgmma, own, [warps, 1], each)
}

/// Large tiles first. All the tiles here were measured on an H200.
const MMA: &[Tile] = &[
    mma([32, 3, 2], [2, 2], [4, 2]),
    mma([32, 3, 2], [4, 1], [2, 3]),
    mma([32, 4, 0], [2, 2], [2, 1]),
    mma([64, 3, 0], [2, 2], [1, 1]),
];
/// Fits the filters that the last of those does not.
const MMA_LEAST: Tile = mma([32, 3, 0], [2, 2], [1, 1]);

const SQUARE: Tile = wgmma([64, 4, 1], 12, [1, 6]);
const WIDE: Tile = wgmma([64, 4, 1], 8, [1, 8]);
const DEEP: Tile = wgmma([128, 3, 1], 8, [1, 4]);
const PAIRED: Tile = wgmma([64, 3, 2], 8, [1, 4]);
const NARROW: Tile = wgmma([64, 3, 2], 8, [1, 3]);
const SMALL: Tile = wgmma([64, 4, 3], 4, [1, 2]);

impl Family for Nvidia {
    fn kernel(&self) -> Kernel {
        match self {
            Self::Mma => kernel!(nvidia gemm_mma: "epilogue.cl", "nvidia/gemm_mma.cl"),
            Self::Wgmma => {
                kernel!(nvidia gemm_wgmma: "nvidia/wgmma.cl", "epilogue.cl", "nvidia/gemm_mma.cl")
            }
        }
    }

    fn units(&self) -> Option<Units> {
        Some(if *self == Self::Mma { Units::Mma } else { Units::Wgmma })
    }

    fn parameters(&self) -> &'static [&'static str] {
        &["KT", "STAGES", "GROUPS"]
    }

    fn mark(&self) -> Option<&'static str> {
        (*self == Self::Wgmma).then_some("WGMMA")
    }

    fn grid(&self, _: Class) -> Grid {
        let own: Grid = match self {
            Self::Mma => vec![
                ("GROUPS", &[0, 2]),
                ("TM", &[1, 2, 4]),
                ("TN", &[1, 2, 3]),
                ("GM", &[2, 4]),
                ("GN", &[1, 2, 4]),
            ],
            Self::Wgmma => vec![
                ("GROUPS", &[1, 2, 3]),
                ("TM", &[1, 2]),
                ("TN", &[2, 3, 4, 6, 8]),
                ("GM", &[4, 8, 12, 16]),
                ("GN", &[1]),
            ],
        };
        [vec![("KT", &[32, 64, 128][..]), ("STAGES", &[3, 4, 2])], own].concat()
    }

    fn is_sound(&self, tile: &Tile) -> bool {
        let (Tile { own: [slice, _, groups], each: [tm, tn], .. }, lanes) = (*tile, tile.lanes());
        // The sums, the left side and about 40 more must fit a work-item's registers.
        let registers = 16 * tm * tn + slice / 4 * tm + 40;
        let is_whole = matches!((tile.group, tn), ([4 | 8 | 12 | 16, 1], 2 | 3 | 4 | 6 | 8));
        matches!(tile.own, [32 | 64 | 128, 2..=6, 0..=4])
            && (*self == Self::Mma || is_whole && groups > 0)
            && tile.extent()[1] <= 256
            && registers <= (65536 / (lanes * groups.max(1))).min(255)
    }

    fn unit(&self, _: &Tile) -> [usize; 3] {
        [32, 16, 32]
    }

    fn suits(&self, _: &Tile, shape: &GemmShape, stored: Stored) -> bool {
        stored != Stored::Floats && shape.size <= 5
    }

    fn variant(&self, variant: Variant, tile: &Tile, layer: &Layer, _: &Device) -> Variant {
        let ([slice, stages, groups], [rows, columns]) = (tile.own, tile.extent());
        let GemmShape { size, .. } = layer.shape;
        let widest = if size == 1 { 0 } else { layer.widest };
        let left =
            if size == 1 { stages * rows } else { 2 * (rows + (size - 1) * (widest + 1)) + 1 };
        let mut variant = variant
            .with(&[("SIZE", size), ("WIDEST", widest), ("NORM", layer.has_norm.into())])
            .sharing(2 * slice * (left + stages * columns));
        // A large tile with every step compiled in builds slowly, and runs slowly.
        let is_fixed = layer.is_common || tile.each[0] * tile.each[1] > 2;
        if is_fixed {
            let [flags, first, second] = layer.steps;
            variant = variant.with(&[("COLUMNS", layer.shape.columns), ("FLAGS", flags)]);
            variant = variant.with(&[("ACTIVATION", first), ("SECOND_ACTIVATION", second)]);
        }
        let dialect = if *self == Self::Mma { Dialect::Ptx } else { Dialect::Hopper(groups) };
        variant.with(&[("FIXED", is_fixed.into())]).written_in(dialect)
    }

    fn defaults(&self, device: &Device, shape: &GemmShape, rows: usize) -> Vec<Tile> {
        if *self == Self::Mma {
            return [fitting(MMA.to_vec(), device, shape, rows), vec![MMA_LEAST]].concat();
        }
        // Each tile is a program to compile, so a layer chooses among three. With them are their rates.
        let &GemmShape { size, depth, columns, .. } = shape;
        let large = match () {
            // Its rows stay in local memory.
            () if size == 1 && depth == 192 && columns >= 768 => (PAIRED, 100),
            () if columns.is_multiple_of(192) => (SQUARE, 100),
            () if columns.is_multiple_of(256) => (WIDE, 100),
            () if depth.is_multiple_of(128) => (DEEP, 90),
            () => (PAIRED, 80),
        };
        let middle = if columns.is_multiple_of(128) { (PAIRED, 80) } else { (NARROW, 75) };
        let mut tiles = [(SMALL, 55), middle, large];
        tiles.sort_by_key(|(tile, rate)| {
            let [height, width] = tile.extent();
            let tiles = rows.div_ceil(height) * columns.div_ceil(width);
            tiles.div_ceil(device.compute_units()) * height * width / rate
        });
        tiles.map(|(tile, _)| tile).to_vec()
    }

    fn rivals(&self) -> Vec<Tile> {
        match self {
            Self::Mma => [MMA, &[mma([32, 3, 2], [4, 2], [2, 2])]].concat(),
            Self::Wgmma => {
                let others = [wgmma([64, 3, 2], 4, [2, 4]), wgmma([128, 3, 2], 4, [1, 2])];
                [&[SQUARE, WIDE, DEEP, PAIRED, NARROW, SMALL][..], &others].concat()
            }
        }
    }

    fn samples(&self) -> Vec<Tile> {
        match self {
            Self::Mma => vec![MMA_LEAST, mma([64, 2, 2], [1, 2], [2, 1]).with_winograd(true)],
            Self::Wgmma => vec![SMALL],
        }
    }

    fn does_norms(&self) -> bool {
        true
    }

    fn groups(&self, tile: &Tile, device: &Device, tiles: [usize; 3]) -> [usize; 3] {
        let [down, across, gemms] = tiles;
        let at_once = tile.own[2] * device.compute_units();
        [
            if at_once == 0 || gemms > 1 { down * across } else { at_once.min(down * across) },
            1,
            gemms,
        ]
    }
}
