//! `amd/gemm_amd.cl`: AMD's matrix units, and RDNA 2's dot products.

use super::super::kernels::kernel;
use super::super::{Class, Device, GemmShape, Kernel, Tile, Units, Variant};
use super::{Family, Grid, Layer, fitting, with_winograd_if_it_pays};

#[derive(Clone, Copy, PartialEq)]
pub enum Amd {
    Wmma11,
    Wmma12,
    Mfma,
    Dot2,
}

impl Amd {
    fn tile(self, group: [usize; 2], each: [usize; 2]) -> Tile {
        let family: &dyn Family = match self {
            Self::Wmma11 => &Self::Wmma11,
            Self::Wmma12 => &Self::Wmma12,
            Self::Mfma => &Self::Mfma,
            Self::Dot2 => &Self::Dot2,
        };
        Tile::new(family, [0; 3], group, each)
    }
}

impl Family for Amd {
    fn kernel(&self) -> Kernel {
        let name = match self {
            Self::Wmma11 => "gemm_wmma11",
            Self::Wmma12 => "gemm_wmma12",
            Self::Mfma => "gemm_mfma",
            Self::Dot2 => "gemm_dot2",
        };
        Kernel { name, ..kernel!(gemm_amd: "epilogue.cl", "amd/gemm_amd.cl") }
    }

    fn units(&self) -> Option<Units> {
        Some(match self {
            Self::Wmma11 => Units::Wmma11,
            Self::Wmma12 => Units::Wmma12,
            Self::Mfma => Units::Mfma,
            Self::Dot2 => Units::Dot2,
        })
    }

    fn parameters(&self) -> &'static [&'static str] {
        &[]
    }

    fn mark(&self) -> Option<&'static str> {
        Some(match self {
            Self::Wmma11 => "WMMA11",
            Self::Wmma12 => "WMMA12",
            Self::Mfma => "MFMA",
            Self::Dot2 => "DOT2",
        })
    }

    fn grid(&self, _: Class) -> Grid {
        let (each, group): (&[u32], &[u32]) = match self {
            Self::Dot2 => (&[8, 6, 4, 2], &[4, 8, 16, 32]),
            _ => (&[1, 2, 3, 4], &[1, 2, 4]),
        };
        vec![("TM", each), ("TN", &[1, 2, 3, 4]), ("GM", group), ("GN", group)]
    }

    fn is_sound(&self, tile: &Tile) -> bool {
        tile.each[0] * tile.each[1] <= 16 && tile.extent()[1] <= 256
    }

    fn unit(&self, _: &Tile) -> [usize; 3] {
        match self {
            Self::Wmma11 | Self::Wmma12 => [32, 16, 16],
            Self::Mfma => [64, 16, 32],
            Self::Dot2 => [1, 1, 8],
        }
    }

    fn variant(&self, variant: Variant, _: &Tile, _: &Layer, _: &Device) -> Variant {
        variant
    }

    fn defaults(&self, device: &Device, shape: &GemmShape, rows: usize) -> Vec<Tile> {
        let tiles = match self {
            Self::Dot2 => with_winograd_if_it_pays(&self.rivals(), shape),
            _ => self.rivals(),
        };
        fitting(tiles, device, shape, rows)
    }

    /// Large tiles first.
    fn rivals(&self) -> Vec<Tile> {
        let tiles = match self {
            Self::Wmma11 | Self::Wmma12 => [([2, 2], [2, 4]), ([2, 2], [2, 2]), ([2, 2], [1, 1])],
            Self::Mfma => [([2, 2], [4, 2]), ([2, 2], [2, 1]), ([2, 1], [1, 1])],
            Self::Dot2 => [([16, 8], [8, 1]), ([16, 4], [4, 1]), ([16, 4], [2, 1])],
        };
        tiles.map(|(group, each)| self.tile(group, each)).to_vec()
    }

    fn samples(&self) -> Vec<Tile> {
        vec![self.tile([2, 1], [1, 2]), self.tile([1, 2], [2, 1]).with_winograd(true)]
    }
}
