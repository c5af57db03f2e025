//! Which kernel runs which layer: the tuner's winners first, then defaults for the class of device.

use std::collections::BTreeSet;
use std::fmt;

use clforge_tune::{Config, Record};

use super::{Class, Device, Kernels, ProductShape, Tile};
use crate::Precision;
use crate::graph::Size;

/// Large tiles first. Each list ends in tiles that fit tighter limits.
const TENSOR_CORE_TILES: &[Tile] = &[
    Tile::tensor_cores([32, 3], [2, 2], [4, 4]),
    Tile::tensor_cores([32, 4], [2, 2], [4, 2]),
    Tile::tensor_cores([64, 3], [2, 2], [2, 2]),
    Tile::tensor_cores([64, 4], [2, 2], [1, 1]),
];
const DESKTOP_TILES: &[Tile] = &[
    Tile::tiled(8, [16, 16], [8, 2]),
    Tile::tiled(16, [8, 16], [8, 1]),
    Tile::tiled(32, [8, 8], [4, 1]),
];
const PHONE_TILES: &[Tile] = &[
    Tile::direct(8, [16, 4], [4, 1]),
    Tile::direct(4, [4, 4], [4, 1]),
    Tile::direct(8, [1, 1], [4, 1]),
];
/// Twelve sums fill the sixteen vector registers of AVX2.
const CPU_TILES: &[Tile] = &[Tile::direct(8, [1, 1], [6, 2]), Tile::direct(8, [1, 1], [4, 2])];

/// One product at one batch size: what the tuner tunes, and the name of its winner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProductTask {
    pub shape: ProductShape,
    pub board: Size,
    pub batch: usize,
    pub precision: Precision,
    /// Whether they may be used.
    pub tensor_cores: bool,
}

impl fmt::Display for ProductTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shape, board: Size { width, height }, batch, precision, tensor_cores } = self;
        let units = if *tensor_cores { " on tensor cores" } else { "" };
        write!(f, "{shape}, {width}x{height} board, batch {batch}, {precision}{units}")
    }
}

impl ProductTask {
    /// The inverse of `Display`. `None` also for sizes that no network has.
    pub fn parse(name: &str) -> Option<Self> {
        let numbers = name.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        let numbers: Vec<u16> = numbers.map(|digits| digits.parse().ok()).collect::<Option<_>>()?;
        let [size, _, depth, columns, width, height, batch, bits] =
            <[u16; 8]>::try_from(numbers).ok()?.map(usize::from);
        let task = Self {
            shape: ProductShape { size, depth, columns, pairs: name.contains("paired") },
            board: Size { width, height },
            batch,
            precision: if bits == 16 { Precision::Fp16 } else { Precision::Fp32 },
            tensor_cores: name.ends_with("tensor cores"),
        };
        let real = size % 2 == 1 && ![depth, columns, width, height, batch].contains(&0);
        (real && task.to_string() == name).then_some(task)
    }

    pub fn rows(&self) -> usize {
        self.batch.saturating_mul(self.board.points())
    }
}

/// How a session picks its kernels.
#[derive(Clone, Debug)]
pub struct Choices {
    pub precision: Precision,
    pub kernels: Kernels,
    /// Whether the defaults compute in 16 bits where the device claims that it can.
    pub half_math: bool,
    /// The one tile for every product that it suits, with nothing to fall back on.
    pub forced: Option<Tile>,
    pub winners: Vec<(ProductTask, Tile)>,
    pub barred: BTreeSet<Config>,
}

impl Choices {
    pub fn untuned(precision: Precision, kernels: Kernels) -> Self {
        let (winners, barred) = Default::default();
        Self { precision, kernels, half_math: false, forced: None, winners, barred }
    }

    /// The fastest that can be had on `device` without tuning.
    pub fn best(device: &Device, precision: Precision, kernels: Kernels) -> Self {
        let pays = precision == Precision::Fp16 && device.class() == Class::Phone;
        Self { half_math: pays && device.has_half_math(), ..Self::untuned(precision, kernels) }
    }

    pub fn uses_tensor_cores(&self, device: &Device) -> bool {
        device.tensor_cores && self.half() && self.kernels == Kernels::All
    }

    /// Adds the winners that were found with these options. Senseless ones are passed over.
    pub fn with_winners(mut self, device: &Device, record: &Record) -> Self {
        let winners = record.winners.iter().filter_map(|(name, winner)| {
            Some((ProductTask::parse(name)?, Tile::from_config(&winner.config)?))
        });
        let own = (self.precision, self.uses_tensor_cores(device));
        self.winners =
            winners.filter(|(task, _)| (task.precision, task.tensor_cores) == own).collect();
        self
    }

    pub(super) fn half(&self) -> bool {
        self.precision == Precision::Fp16
    }

    /// The tiles to try for `rows` rows of `shape`, best first. The first that builds is used.
    pub fn tiles(&self, device: &Device, shape: &ProductShape, rows: usize) -> Vec<Tile> {
        if let Some(forced) = self.forced {
            let suitable = [forced, forced.with_winograd(false)];
            return suitable
                .into_iter()
                .filter(|tile| tile.suits(shape, self.half()))
                .take(1)
                .collect();
        }
        let mut tiles: Vec<_> = self.winner(device, shape, rows).into_iter().collect();
        tiles.extend(self.defaults(device, shape, rows));
        tiles.retain(|tile| {
            tile.suits(shape, self.half())
                && tile.check(device, self.kernels).is_ok()
                && !self.barred.contains(&tile.config(self.half()))
        });
        tiles.push(Tile::SAFE);
        tiles
    }

    /// The winner for the nearest number of rows. A distant one still counts if it was found with
    /// enough rows to fill the device, since more of them change nothing.
    fn winner(&self, device: &Device, shape: &ProductShape, rows: usize) -> Option<Tile> {
        let gap = |task: &ProductTask| (task.rows() as f64 / rows as f64).log2().abs();
        let full = |task: &ProductTask| task.rows() >= device.compute_units() * 64;
        let small_device = device.class() != Class::Desktop;
        let applies = |task: &ProductTask| {
            task.shape == *shape
                && (small_device || gap(task) <= 1.6 || full(task) && task.rows() < rows)
        };
        let winners = self.winners.iter().filter(|(task, _)| applies(task));
        winners.min_by(|left, right| gap(&left.0).total_cmp(&gap(&right.0))).map(|winner| winner.1)
    }

    fn defaults(&self, device: &Device, shape: &ProductShape, rows: usize) -> Vec<Tile> {
        // The transforms cost more than they save on few channels.
        let winograd = shape.size == 3 && !shape.pairs && shape.depth.min(shape.columns) >= 48;
        let half_math = self.half() && self.half_math && device.has_half_math();
        let adapt = |tile: &Tile| tile.with_winograd(winograd).with_half_math(half_math);
        // A tile is passed over while it leaves compute units idle or much of its width unused.
        let fitting = |tiles: Vec<Tile>| {
            let is_too_large = |tile: &Tile| {
                let [height, width] = tile.extent();
                let (products, rows) = if tile.winograd { (36, rows / 14) } else { (1, rows) };
                let across = shape.columns.div_ceil(width);
                products * rows.div_ceil(height) * across < device.compute_units()
                    || 5 * shape.columns < 4 * across * width
                    || 2 * rows < height
            };
            let too_large = tiles.iter().take_while(|tile| is_too_large(tile)).count();
            tiles[too_large.min(tiles.len() - 1)..].to_vec()
        };
        match device.class() {
            Class::Cpu => CPU_TILES.iter().map(|tile| tile.with_winograd(winograd)).collect(),
            Class::Phone => PHONE_TILES.iter().map(adapt).collect(),
            Class::Desktop => [
                fitting(TENSOR_CORE_TILES.to_vec()),
                fitting(DESKTOP_TILES.iter().map(adapt).collect()),
                PHONE_TILES.iter().map(adapt).collect(),
            ]
            .concat(),
        }
    }

    /// Every candidate for `task`, in order of promise: the default, then its unlike rivals.
    pub fn candidates(&self, device: &Device, task: &ProductTask) -> Vec<Tile> {
        let defaults = self.defaults(device, &task.shape, task.rows());
        let usable = |tile: &&Tile| {
            tile.suits(&task.shape, self.half()) && tile.check(device, self.kernels).is_ok()
        };
        let first = defaults.iter().find(usable).copied().unwrap_or(Tile::SAFE);
        let rivals = [first, first.with_winograd(!first.winograd), first.with_half_math(false)];
        let mut seen = std::collections::HashSet::new();
        let all = rivals.into_iter().chain(defaults).chain(Tile::space(device.class()));
        let all = all.chain([Tile::SAFE]);
        all.filter(|tile| tile.suits(&task.shape, self.half()) && seen.insert(*tile)).collect()
    }

    /// The sizes of work-group to try for the kernels that are not tuned.
    pub(super) fn lanes(&self, device: &Device) -> &'static [usize] {
        match (self.kernels, device.class()) {
            (Kernels::Safe, _) | (_, Class::Cpu) => &[1],
            (_, Class::Phone) => &[64, 16, 1],
            (_, Class::Desktop) => &[128, 32, 1],
        }
    }
}
