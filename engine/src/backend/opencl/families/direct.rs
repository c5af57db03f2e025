//! `gemm_direct.cl`: for phones and CPUs, and the safe path of every device.

use super::super::kernels::kernel;
use super::super::{Class, Design, Device, GemmShape, Kernel, Stored, Tile, Variant};
use super::{Family, Grid, Layer, with_winograd_if_it_pays};

#[derive(PartialEq)]
pub enum Direct {
    Buffers,
    /// For Adreno.
    Images,
}

/// Each fits tighter limits than the one before. A Mali has 64 registers for a work-item, and the
/// rotations and gates of a transformer take some from its sums.
const MALI: &[Tile] = &[Tile::direct(4, [16, 4], [4, 1]), Tile::direct(4, [4, 4], [4, 1])];
const MALI_PAIRED: &[Tile] = &[Tile::direct(4, [16, 4], [3, 1]), Tile::direct(4, [4, 4], [3, 1])];
const PHONE: &[Tile] = &[
    Tile::direct(8, [16, 4], [4, 1]),
    Tile::direct(4, [4, 4], [4, 1]),
    Tile::direct(8, [1, 1], [4, 1]),
];
const ADRENO: &[Tile] = &[Tile::images(8, [16, 8], [4, 1]), Tile::images(8, [16, 4], [4, 1])];
/// Twelve sums fill the sixteen vector registers of AVX2.
const CPU: &[Tile] = &[Tile::direct(8, [1, 1], [6, 2]), Tile::direct(8, [1, 1], [4, 2])];

impl Tile {
    /// Works on any device: one work-item, no local memory, a dozen registers.
    pub const SAFE: Self = Self::direct(4, [1, 1], [2, 1]);

    /// With vectors of `width`.
    pub const fn direct(width: usize, group: [usize; 2], each: [usize; 2]) -> Self {
        Self::new(&Direct::Buffers, [width, 0, 0], group, each)
    }

    pub const fn images(width: usize, group: [usize; 2], each: [usize; 2]) -> Self {
        Self::new(&Direct::Images, [width, 0, 0], group, each)
    }

    /// The same with arithmetic in 16 bits, if its kernel can do that. It is never a default: it
    /// loses too much in a deep network.
    pub fn with_half_math(mut self, on: bool) -> Self {
        if let Some(at) = self.family.parameters().iter().position(|name| *name == "HALF_MATH") {
            self.own[at] = on.into();
        }
        self
    }
}

impl Family for Direct {
    fn kernel(&self) -> Kernel {
        match self {
            Self::Buffers => kernel!(gemm_direct: "epilogue.cl", "gemm_direct.cl"),
            Self::Images => {
                kernel!(gemm_image: "epilogue.cl", "qualcomm/images.cl", "gemm_direct.cl")
            }
        }
    }

    fn applies(&self, device: &Device, tile: &Tile) -> bool {
        (tile.own[1] == 0 || device.has_half_type())
            && (*self == Self::Buffers
                || device.design() == Design::Adreno && device.image_pixels > 0)
    }

    fn parameters(&self) -> &'static [&'static str] {
        &["VW", "HALF_MATH"]
    }

    fn mark(&self) -> Option<&'static str> {
        self.reads_images().then_some("IMAGES")
    }

    fn grid(&self, class: Class) -> Grid {
        vec![
            ("VW", &[8, 4]),
            ("TM", &[4, 6, 8, 2, 3, 12]),
            ("TN", &[1, 2, 3]),
            ("GM", if class == Class::Cpu { &[1, 4] } else { &[1, 2, 4, 8, 16, 32] }),
            ("GN", if class == Class::Cpu { &[1, 4] } else { &[1, 2, 4, 8, 16] }),
            ("HALF_MATH", &[0, 1]),
        ]
    }

    fn is_sound(&self, tile: &Tile) -> bool {
        matches!(tile.own, [4 | 8, 0 | 1, _]) && tile.each[0] * tile.each[1] * tile.own[0] <= 128
    }

    fn unit(&self, tile: &Tile) -> [usize; 3] {
        [1, 1, tile.own[0]]
    }

    fn suits(&self, tile: &Tile, _: &GemmShape, stored: Stored) -> bool {
        tile.own[1] == 0 || stored == Stored::TypedHalves
    }

    fn variant(&self, variant: Variant, _: &Tile, layer: &Layer, device: &Device) -> Variant {
        let scalar_loads = device.class() == Class::Cpu && layer.stored == Stored::Floats;
        variant.with(&[("SCALAR_LOADS", scalar_loads.into())])
    }

    fn defaults(&self, device: &Device, shape: &GemmShape, _: usize) -> Vec<Tile> {
        let tiles = match (self, device.design()) {
            (Self::Images, _) => ADRENO.to_vec(),
            _ if device.class() == Class::Cpu => CPU.to_vec(),
            (_, Design::Mali) => {
                [if shape.pairs { MALI_PAIRED } else { MALI }, &PHONE[2..]].concat()
            }
            _ => PHONE.to_vec(),
        };
        with_winograd_if_it_pays(&tiles, shape)
    }

    fn samples(&self) -> Vec<Tile> {
        let (odd, other) = match self {
            Self::Buffers => (Tile::direct(8, [4, 2], [3, 2]), Tile::SAFE),
            Self::Images => (
                Tile::images(8, [4, 2], [3, 2]),
                Tile::images(4, [2, 2], [2, 1]).with_winograd(true),
            ),
        };
        vec![other, odd, odd.with_half_math(true)]
    }

    fn reads_images(&self) -> bool {
        *self == Self::Images
    }

    fn can_be_cut(&self) -> bool {
        true
    }
}
