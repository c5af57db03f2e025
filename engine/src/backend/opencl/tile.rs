//! One way to compute a GEMM or a convolution: a point of the tuner's search space.

use std::fmt;
use std::hash::{Hash, Hasher};

use clforge_tune::{Config, Reason};

use super::families::{FAMILIES, Family, Layer};
use super::{Device, GemmShape, Kernels, Stored, Variant};

/// The kernels' own headers say what the numbers mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub family: &'static dyn Family,
    /// The values of [`Family::parameters`], and then zeros.
    pub own: [usize; 3],
    /// `GM` and `GN`: the work-items, or warps, of a work-group.
    pub group: [usize; 2],
    /// `TM` and `TN`: what each of them sums.
    pub each: [usize; 2],
    /// Whether a 3x3 convolution goes through Winograd's transform instead of reading in place.
    pub winograd: bool,
}

impl Tile {
    pub(super) const fn new(
        family: &'static dyn Family,
        own: [usize; 3],
        group: [usize; 2],
        each: [usize; 2],
    ) -> Self {
        Self { family, own, group, each, winograd: false }
    }

    pub const fn with_winograd(self, winograd: bool) -> Self {
        Self { winograd, ..self }
    }

    /// Every tile that is worth trying on `device`, with those of other vendors left out.
    pub fn space(device: &Device) -> Vec<Self> {
        let families =
            FAMILIES.iter().filter(|family| family.applies(device, &family.samples()[0]));
        let tiles = families.flat_map(|&family| {
            let configs = Config::grid(&family.grid(device.class())).into_iter();
            configs.filter_map(move |config| Self::of_family(family, &config))
        });
        tiles.flat_map(|tile| [tile, tile.with_winograd(true)]).collect()
    }

    /// `None` for parameters that no kernel takes.
    pub fn from_config(config: &Config) -> Option<Self> {
        let mut tiles = FAMILIES.iter().filter_map(|&family| Self::of_family(family, config));
        tiles.find(|tile| tile.config(config.get("HALF") == 1) == *config)
    }

    fn of_family(family: &'static dyn Family, config: &Config) -> Option<Self> {
        let get = |name: &str| config.get(name) as usize;
        let own = [0, 1, 2].map(|at| family.parameters().get(at).map_or(0, |name| get(name)));
        let (group, each) = ([get("GM"), get("GN")], [get("TM"), get("TN")]);
        let tile = Self { family, own, group, each, winograd: get("WINOGRAD") == 1 };
        let is_small = group.iter().chain(&each).all(|count| (1..=32).contains(count));
        (is_small && tile.lanes() <= 512 && family.is_sound(&tile)).then_some(tile)
    }

    /// It holds the precision, since a tile that fails in one may be sound in the other.
    pub fn config(&self, half: bool) -> Config {
        let mut values = self.macros();
        values.extend([("HALF", half.into()), ("WINOGRAD", self.winograd.into())]);
        Config::new(&values.into_iter().map(|(name, n)| (name, n as u32)).collect::<Vec<_>>())
    }

    fn macros(&self) -> Vec<(&'static str, usize)> {
        let ([gm, gn], [tm, tn]) = (self.group, self.each);
        let mut macros = vec![("GM", gm), ("GN", gn), ("TM", tm), ("TN", tn)];
        macros.extend(self.family.parameters().iter().copied().zip(self.own));
        macros.extend(self.family.mark().map(|mark| (mark, 1)));
        macros
    }

    pub fn lanes(&self) -> usize {
        self.group[0] * self.group[1] * self.family.unit(self)[0]
    }

    /// The rows and columns that a work-group computes.
    pub fn extent(&self) -> [usize; 2] {
        let unit = self.family.unit(self);
        [0, 1].map(|side| (self.group[side] * self.each[side]).saturating_mul(unit[1 + side]))
    }

    pub(super) fn variant(&self, device: &Device, layer: &Layer) -> Variant {
        let variant = Variant::new(self.family.kernel(), layer.stored, self.lanes(), 8);
        let variant = variant.with(&self.macros()).with(&[("PAIRS", layer.shape.pairs.into())]);
        self.family.variant(variant, self, layer, device)
    }

    /// Whether it can compute this shape, stored in this way, at all.
    pub fn suits(&self, shape: &GemmShape, stored: Stored) -> bool {
        self.family.suits(self, shape, stored)
            && (!self.winograd || shape.size == 3 && !shape.pairs)
    }

    /// The first thing that rules it out on `device`, as far as is known without a layer.
    pub fn check(&self, device: &Device, kernels: Kernels) -> Result<(), Reason> {
        let is_allowed = match kernels {
            Kernels::Safe => *self == Self::SAFE,
            Kernels::Portable => self.family.units().is_none() && !self.family.reads_images(),
            Kernels::All => true,
        };
        if !is_allowed || !self.family.applies(device, self) {
            return Err(Reason::Unsupported);
        }
        let layer = Layer {
            shape: GemmShape { size: 1, depth: 8, columns: 8, pairs: false },
            stored: Stored::Halves,
            widest: 1,
            steps: [0; 3],
            has_norm: false,
            is_common: false,
        };
        device.allows(&self.variant(device, &layer))
    }
}

impl PartialEq for dyn Family {
    fn eq(&self, other: &Self) -> bool {
        self.kernel() == other.kernel()
    }
}

impl Eq for dyn Family {}

impl Hash for dyn Family {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.kernel().hash(state);
    }
}

impl fmt::Debug for dyn Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kernel().fmt(f)
    }
}
