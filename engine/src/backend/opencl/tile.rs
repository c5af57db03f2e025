//! The ways to compute a GEMM or a convolution: the tuner's search space.

use clforge_tune::{Config, Reason};

use super::{Class, Device, GemmShape, Kernel, Kernels, Variant};

/// Which kernel does the multiplying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    /// `gemm_direct.cl`, with vectors of `width`.
    Direct { width: usize, half_math: bool },
    /// `gemm_tiled.cl`, with `slice` channels at a time.
    Tiled { slice: usize },
    /// `nvidia/gemm_mma.cl`, with `stages` slices in flight.
    TensorCores { slice: usize, stages: usize },
}

/// One point of the search space. The kernels' own headers say what the numbers mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub method: Method,
    /// `GM` and `GN`: the work-items, or warps, of a work-group.
    pub group: [usize; 2],
    /// `TM` and `TN`: what each of them sums.
    pub each: [usize; 2],
    /// Whether a 3x3 convolution goes through Winograd's transform instead of reading in place.
    pub winograd: bool,
}

impl Tile {
    /// Works on any device: one work-item, no local memory, a dozen registers.
    pub const SAFE: Self = Self::direct(4, [1, 1], [2, 1]);

    pub const fn direct(width: usize, group: [usize; 2], each: [usize; 2]) -> Self {
        Self { method: Method::Direct { width, half_math: false }, group, each, winograd: false }
    }

    pub const fn tiled(slice: usize, group: [usize; 2], each: [usize; 2]) -> Self {
        Self { method: Method::Tiled { slice }, group, each, winograd: false }
    }

    pub const fn tensor_cores(ring: [usize; 2], group: [usize; 2], each: [usize; 2]) -> Self {
        let method = Method::TensorCores { slice: ring[0], stages: ring[1] };
        Self { method, group, each, winograd: false }
    }

    pub const fn with_winograd(self, winograd: bool) -> Self {
        Self { winograd, ..self }
    }

    /// The same with arithmetic in 16 bits, if its kernel can do that.
    pub const fn with_half_math(mut self, on: bool) -> Self {
        if let Method::Direct { half_math, .. } = &mut self.method {
            *half_math = on;
        }
        self
    }

    /// Every tile that is worth trying on this class of device.
    pub fn space(class: Class) -> Vec<Self> {
        let direct: [(_, &[u32]); 7] = [
            ("VW", &[8, 4]),
            ("TM", &[4, 6, 8, 2, 3, 12]),
            ("TN", &[1, 2, 3]),
            ("GM", if class == Class::Cpu { &[1, 4] } else { &[1, 2, 4, 8, 16, 32] }),
            ("GN", if class == Class::Cpu { &[1, 4] } else { &[1, 2, 4, 8, 16] }),
            ("HALF_MATH", &[0, 1]),
            ("WINOGRAD", &[0, 1]),
        ];
        let tiled: [(_, &[u32]); 6] = [
            ("KT", &[8, 16, 32, 64]),
            ("TM", &[4, 8]),
            ("TN", &[1, 2]),
            ("GM", &[4, 8, 16, 32]),
            ("GN", &[4, 8, 16, 32]),
            ("WINOGRAD", &[0, 1]),
        ];
        let tensor_cores: [(_, &[u32]); 7] = [
            ("STAGES", &[2, 3, 4]),
            ("KT", &[32, 64, 128]),
            ("TM", &[1, 2, 3, 4]),
            ("TN", &[1, 2, 4]),
            ("GM", &[1, 2, 4]),
            ("GN", &[1, 2, 3, 4]),
            ("WINOGRAD", &[0, 1]),
        ];
        let grids = [&direct[..], &tiled, &tensor_cores];
        let grids = &grids[..[1, 2, 3][class as usize]];
        let configs = grids.iter().flat_map(|grid| Config::grid(grid));
        configs.filter_map(|config| Self::from_config(&config.with("HALF", 0))).collect()
    }

    /// `None` for parameters that the kernels cannot take. A stored file may hold anything.
    pub fn from_config(config: &Config) -> Option<Self> {
        let get = |name| config.get(name) as usize;
        let method = match (get("STAGES"), get("KT")) {
            (0, 0) => Method::Direct { width: get("VW"), half_math: get("HALF_MATH") == 1 },
            (0, slice) => Method::Tiled { slice },
            (stages, slice) => Method::TensorCores { slice, stages },
        };
        let (group, each) = ([get("GM"), get("GN")], [get("TM"), get("TN")]);
        let tile = Self { method, group, each, winograd: get("WINOGRAD") == 1 };
        (tile.is_sound() && tile.config(get("HALF") == 1) == *config).then_some(tile)
    }

    fn is_sound(&self) -> bool {
        let ([gm, gn], [tm, tn]) = (self.group, self.each);
        if ![gm, gn, tm, tn].iter().all(|count| (1..=32).contains(count)) || self.lanes() > 512 {
            return false;
        }
        let (lanes, [rows, columns]) = (self.lanes(), self.extent());
        match self.method {
            Method::Direct { width, .. } => matches!(width, 4 | 8) && tm * tn * width <= 128,
            Method::Tiled { slice } => {
                matches!((slice, tm, tn), (8 | 16 | 32 | 64, 4 | 8, 1 | 2))
                    && gm.is_multiple_of(2)
                    && lanes.is_multiple_of(slice / 4)
                    && (rows + columns) * slice <= 48 * lanes
            }
            Method::TensorCores { slice, stages } => {
                matches!((slice, stages, tm, tn), (32 | 64 | 128, 2..=8, 1..=4, 1 | 2 | 4))
                    && [rows, columns].iter().all(|side| (side * slice / 8).is_multiple_of(lanes))
            }
        }
    }

    /// It holds the precision, since a tile that fails in one may be sound in the other.
    pub fn config(&self, half: bool) -> Config {
        let mut values = self.macros();
        values.extend([("HALF", half.into()), ("WINOGRAD", self.winograd.into())]);
        if let Method::Direct { width, .. } = self.method {
            values.push(("VW", width));
        }
        Config::new(&values.into_iter().map(|(name, n)| (name, n as u32)).collect::<Vec<_>>())
    }

    fn macros(&self) -> Vec<(&'static str, usize)> {
        let ([gm, gn], [tm, tn]) = (self.group, self.each);
        let mut macros = vec![("GM", gm), ("GN", gn), ("TM", tm), ("TN", tn)];
        match self.method {
            Method::Direct { half_math, .. } => macros.push(("HALF_MATH", half_math.into())),
            Method::Tiled { slice } => macros.push(("KT", slice)),
            Method::TensorCores { slice, stages } => {
                macros.extend([("KT", slice), ("STAGES", stages)]);
            }
        }
        macros
    }

    pub fn lanes(&self) -> usize {
        let warp = if matches!(self.method, Method::TensorCores { .. }) { 32 } else { 1 };
        self.group[0] * self.group[1] * warp
    }

    /// The rows and columns that a work-group computes.
    pub fn extent(&self) -> [usize; 2] {
        let unit = match self.method {
            Method::Direct { width, .. } => [1, width],
            Method::Tiled { .. } => [1, 4],
            Method::TensorCores { .. } => [16, 16],
        };
        [0, 1].map(|side| (self.group[side] * self.each[side]).saturating_mul(unit[side]))
    }

    pub(super) fn variant(&self, device: &Device, half: bool, pairs: bool) -> Variant {
        let [rows, columns] = self.extent();
        let variant = |kernel, width| {
            let variant = Variant::new(kernel, half, self.lanes(), width);
            variant.with(&self.macros()).with(&[("PAIRS", pairs.into())])
        };
        match self.method {
            Method::Direct { width, .. } => {
                let scalar_loads = device.class() == Class::Cpu && !half;
                variant(Kernel::GemmDirect, width).with(&[("SCALAR_LOADS", scalar_loads.into())])
            }
            Method::Tiled { slice } => {
                variant(Kernel::GemmTiled, 4).sharing(8 * slice * (rows + 4 + columns))
            }
            Method::TensorCores { slice, stages } => {
                let slabs = self.lanes() * 2 * (self.each[1] * 16 + 8);
                let bytes = slabs.max(2 * stages * slice * (rows + columns));
                Variant { tensor_cores: true, ..variant(Kernel::GemmTiled, 8).sharing(bytes) }
            }
        }
    }

    /// Whether it can compute this shape at this precision at all.
    pub fn suits(&self, shape: &GemmShape, half: bool) -> bool {
        let method_fits = match self.method {
            Method::Direct { half_math, .. } => half || !half_math,
            Method::Tiled { .. } => true,
            Method::TensorCores { .. } => half && shape.size <= 5,
        };
        method_fits && (!self.winograd || shape.size == 3 && !shape.pairs)
    }

    /// The first thing that rules it out on `device`, as far as is known before compiling.
    pub fn check(&self, device: &Device, kernels: Kernels) -> Result<(), Reason> {
        let supported = match self.method {
            Method::Direct { half_math: true, .. } => device.has_half_math(),
            Method::TensorCores { .. } => device.tensor_cores && kernels == Kernels::All,
            _ => true,
        };
        if !supported || kernels == Kernels::Safe && *self != Self::SAFE {
            return Err(Reason::Unsupported);
        }
        device.limits().check(&self.variant(device, true, false).demand())
    }
}
