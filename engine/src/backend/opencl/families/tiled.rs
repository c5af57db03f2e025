//! `gemm_tiled.cl`: for GPUs with local memory on the chip.

use super::super::kernels::kernel;
use super::super::{Class, Device, GemmShape, Kernel, Tile, Variant};
use super::{Family, Grid, Layer, fitting, with_winograd_if_it_pays};

pub struct Tiled;

/// Large tiles first. They were measured on an H200.
const DEFAULTS: &[Tile] = &[
    Tile::tiled(8, [8, 16], [8, 2]),
    Tile::tiled(16, [16, 8], [8, 2]),
    Tile::tiled(16, [8, 16], [8, 1]),
    Tile::tiled(16, [8, 8], [4, 1]),
];
const OCCASIONALLY_FASTEST: &[Tile] = &[
    Tile::tiled(16, [16, 16], [8, 2]),
    Tile::tiled(32, [8, 16], [4, 1]),
    Tile::tiled(32, [4, 8], [4, 1]),
];

impl Tile {
    /// With `slice` channels at a time.
    pub const fn tiled(slice: usize, group: [usize; 2], each: [usize; 2]) -> Self {
        Self::new(&Tiled, [slice, 0, 0], group, each)
    }
}

impl Family for Tiled {
    fn kernel(&self) -> Kernel {
        kernel!(gemm_tiled: "epilogue.cl", "gemm_tiled.cl")
    }

    fn parameters(&self) -> &'static [&'static str] {
        &["KT"]
    }

    fn grid(&self, class: Class) -> Grid {
        vec![
            ("KT", if class == Class::Cpu { &[] } else { &[8, 16, 32, 64] }),
            ("TM", &[4, 8]),
            ("TN", &[1, 2]),
            ("GM", &[4, 8, 16, 32]),
            ("GN", &[4, 8, 16, 32]),
        ]
    }

    fn is_sound(&self, tile: &Tile) -> bool {
        let (slice, lanes, [rows, columns]) = (tile.own[0], tile.lanes(), tile.extent());
        matches!((slice, tile.each), (8 | 16 | 32 | 64, [4 | 8, 1 | 2]))
            && tile.group[0].is_multiple_of(2)
            && lanes.is_multiple_of(slice / 4)
            && (rows + columns) * slice <= 48 * lanes
    }

    fn unit(&self, _: &Tile) -> [usize; 3] {
        [1, 1, 4]
    }

    fn variant(&self, variant: Variant, tile: &Tile, _: &Layer, _: &Device) -> Variant {
        let [rows, columns] = tile.extent();
        variant.with(&[("VW", 4)]).sharing(8 * tile.own[0] * (rows + 4 + columns))
    }

    fn defaults(&self, device: &Device, shape: &GemmShape, rows: usize) -> Vec<Tile> {
        match device.class() {
            Class::Desktop => {
                fitting(with_winograd_if_it_pays(DEFAULTS, shape), device, shape, rows)
            }
            _ => Vec::new(),
        }
    }

    fn rivals(&self) -> Vec<Tile> {
        [DEFAULTS, OCCASIONALLY_FASTEST].concat()
    }

    fn samples(&self) -> Vec<Tile> {
        vec![Tile::tiled(16, [4, 8], [8, 1]), Tile::tiled(8, [8, 4], [4, 2])]
    }
}
