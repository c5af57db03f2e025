//! Which kernel runs which layer: the tuner's results first, then defaults for the class of device.

use std::collections::BTreeSet;
use std::fmt;

use clforge_tune::{Config, Record};

use super::families::FAMILIES;
use super::layers::Layers;
use super::{Class, Device, GemmShape, Kernels, Stored, Tile};
use crate::Precision;
use crate::graph::Size;

/// One GEMM at one batch size: what the tuner tunes, and the name of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GemmTask {
    pub shape: GemmShape,
    pub board: Size,
    pub batch: usize,
    pub precision: Precision,
    /// Whether they may be used.
    pub tensor_cores: bool,
    /// Whether Winograd would suit it, but its network leaves no memory for that.
    pub no_winograd: bool,
}

impl fmt::Display for GemmTask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { shape, board: Size { width, height }, batch, precision, .. } = self;
        let units = if self.tensor_cores { " on tensor cores" } else { "" };
        let way = if self.no_winograd { ", no Winograd" } else { "" };
        write!(f, "{shape}, {width}x{height} board, batch {batch}, {precision}{units}{way}")
    }
}

impl GemmTask {
    /// The inverse of `Display`. `None` also for sizes that no network has.
    pub fn parse(name: &str) -> Option<Self> {
        let numbers = name.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty());
        let numbers: Vec<u16> = numbers.map(|digits| digits.parse().ok()).collect::<Option<_>>()?;
        let [size, _, depth, columns, width, height, batch, bits] =
            <[u16; 8]>::try_from(numbers).ok()?.map(usize::from);
        let task = Self {
            shape: GemmShape { size, depth, columns, pairs: name.contains("paired") },
            board: Size { width, height },
            batch,
            precision: if bits == 16 { Precision::Fp16 } else { Precision::Fp32 },
            tensor_cores: name.contains("tensor cores"),
            no_winograd: name.ends_with("no Winograd"),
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
    /// Whether kernels may use `cl_khr_fp16`.
    pub half_type: bool,
    /// Whether there is memory for Winograd's weights, which are four times as large.
    pub winograd: bool,
    /// Whether work-groups of one item stand behind the others.
    pub lone_items: bool,
    /// The one tile for every GEMM that it suits, with nothing to fall back on.
    pub forced: Option<Tile>,
    pub fastest: Vec<(GemmTask, Tile)>,
    pub blocked: BTreeSet<Config>,
}

impl Choices {
    pub fn untuned(precision: Precision, kernels: Kernels) -> Self {
        let (fastest, blocked) = Default::default();
        Self {
            precision,
            kernels,
            half_type: false,
            winograd: true,
            lone_items: true,
            forced: None,
            fastest,
            blocked,
        }
    }

    /// The fastest that can be had on `device` without tuning.
    pub fn best(device: &Device, precision: Precision, kernels: Kernels) -> Self {
        let wanted = precision == Precision::Fp16 && kernels != Kernels::Safe;
        Self { half_type: wanted && device.has_half_type(), ..Self::untuned(precision, kernels) }
    }

    /// Leaves out Winograd if its weights, with the plain ones, would take more than their share of
    /// the device's memory.
    pub fn within_memory(self, device: &Device, layers: &Layers) -> Self {
        let bytes = |shape: GemmShape| {
            let copies = if shape.size == 3 { 5.0 } else { 1.0 };
            shape.flops() * copies * if self.half() { 1.0 } else { 2.0 }
        };
        let all: f64 = layers.board_gemms().map(bytes).sum();
        Self { winograd: all <= 0.75 * device.memory_budget() as f64, ..self }
    }

    pub fn uses_tensor_cores(&self, device: &Device) -> bool {
        device.has_tensor_cores() && self.half() && self.kernels == Kernels::All
    }

    /// Adds the results that were found with these options. Senseless ones are passed over.
    pub fn with_tuned(mut self, device: &Device, record: &Record) -> Self {
        let fastest = record.fastest.iter().filter_map(|(name, fastest)| {
            Some((GemmTask::parse(name)?, Tile::from_config(&fastest.config)?))
        });
        let own = (self.precision, self.uses_tensor_cores(device));
        self.fastest =
            fastest.filter(|(task, _)| (task.precision, task.tensor_cores) == own).collect();
        self
    }

    pub(super) fn half(&self) -> bool {
        self.precision == Precision::Fp16
    }

    pub fn stored(&self) -> Stored {
        match (self.half(), self.half_type) {
            (false, _) => Stored::Floats,
            (true, false) => Stored::Halves,
            (true, true) => Stored::TypedHalves,
        }
    }

    /// The tiles to try for `rows` rows of `shape`, best first. The first that builds is used.
    pub fn tiles(&self, device: &Device, shape: &GemmShape, rows: usize) -> Vec<Tile> {
        if let Some(forced) = self.forced {
            let suitable = [forced, forced.with_winograd(false)];
            return suitable
                .into_iter()
                .filter(|tile| tile.suits(shape, self.stored()))
                .take(1)
                .collect();
        }
        let mut tiles: Vec<_> = self.fastest(device, shape, rows).into_iter().collect();
        tiles.extend(self.defaults(device, shape, rows));
        tiles.retain(|tile| {
            tile.suits(shape, self.stored())
                && tile.check(device, self.kernels).is_ok()
                && !self.blocked.contains(&tile.config(self.half()))
        });
        tiles.extend(self.lone_items.then_some(Tile::SAFE));
        tiles
    }

    fn defaults(&self, device: &Device, shape: &GemmShape, rows: usize) -> Vec<Tile> {
        (FAMILIES.iter().flat_map(|family| family.defaults(device, shape, rows)))
            .filter(|it| it.family.applies(device, it) && (self.lone_items || it.lanes() > 1))
            .map(|tile| tile.with_winograd(tile.winograd && self.winograd))
            .collect()
    }

    /// The fastest candidate for the nearest number of rows. A distant one still counts if it was found with
    /// enough rows to fill the device, since more of them change nothing.
    fn fastest(&self, device: &Device, shape: &GemmShape, rows: usize) -> Option<Tile> {
        let gap = |task: &GemmTask| (task.rows() as f64 / rows as f64).log2().abs();
        let full = |task: &GemmTask| task.rows() >= device.compute_units() * 64;
        let small_device = device.class() != Class::Desktop;
        let applies = |task: &GemmTask| {
            task.shape == *shape
                && (small_device || gap(task) <= 1.6 || full(task) && task.rows() < rows)
        };
        (self.fastest.iter().filter(|(task, _)| applies(task)))
            .filter(|(task, tile)| if self.winograd { !task.no_winograd } else { !tile.winograd })
            .min_by(|left, right| gap(&left.0).total_cmp(&gap(&right.0)))
            .map(|fastest| fastest.1)
    }

    /// Every candidate for `task`, in order of promise: the default, then its likeliest rivals.
    pub fn candidates(&self, device: &Device, task: &GemmTask) -> Vec<Tile> {
        let defaults = self.defaults(device, &task.shape, task.rows());
        let suits =
            |it: &Tile| it.suits(&task.shape, self.stored()) && (self.winograd || !it.winograd);
        let usable = |tile: &&Tile| suits(tile) && tile.check(device, self.kernels).is_ok();
        let first = defaults.iter().find(usable).copied().unwrap_or(Tile::SAFE);
        let near = [first, first.with_winograd(!first.winograd), first.with_half_math(true)];
        let mut rivals = first.family.rivals();
        let area = |tile: &Tile| tile.extent().iter().product::<usize>();
        rivals.sort_by_key(|it| 16 * area(it).max(area(&first)) / area(it).min(area(&first)));
        let rivals = rivals.into_iter().map(|tile| tile.with_winograd(first.winograd));
        let mut seen = std::collections::HashSet::new();
        let all = near.into_iter().chain(rivals).chain(defaults);
        let all = all.chain(Tile::space(device)).chain([Tile::SAFE]);
        all.filter(|tile| suits(tile) && seen.insert(*tile)).collect()
    }

    /// The sizes of work-group to try for the kernels that are not tuned.
    pub(super) fn lanes(&self, device: &Device) -> &'static [usize] {
        let all: &[usize] = match (self.kernels, device.class()) {
            (Kernels::Safe, _) | (_, Class::Cpu) => &[1],
            (_, Class::Phone) => &[64, 16, 1],
            (_, Class::Desktop) => &[128, 32, 1],
        };
        &all[..all.len() - usize::from(!self.lone_items)]
    }
}

#[cfg(test)]
mod tests {
    use clforge_devices::Profile;

    use super::*;

    fn task(precision: Precision, batch: usize) -> GemmTask {
        let shape = GemmShape { size: 3, depth: 96, columns: 128, pairs: false };
        let board = Size::square(19);
        GemmTask { shape, board, batch, precision, tensor_cores: false, no_winograd: false }
    }

    #[test]
    fn a_task_is_read_back_from_its_name_and_from_nothing_else() {
        let plain = task(Precision::Fp32, 7);
        let shape = GemmShape { pairs: true, ..plain.shape };
        let fancy = GemmTask { shape, tensor_cores: true, ..task(Precision::Fp16, 1) };
        assert_eq!(plain.to_string(), "3x3 96 to 128, 19x19 board, batch 7, fp32");
        for task in [plain, fancy, GemmTask { no_winograd: true, ..fancy }] {
            assert_eq!(GemmTask::parse(&task.to_string()), Some(task));
        }
        for (from, to) in [("3x3", "2x2"), ("3x3", "3x5"), ("7", "0"), ("96", "99999"), ("32", "8")]
        {
            assert_eq!(GemmTask::parse(&plain.to_string().replace(from, to)), None, "{to}");
        }
    }

    #[test]
    fn every_profile_gets_tiles_within_its_limits_that_sum_in_fp32_and_no_ptx() {
        for profile in Profile::all() {
            let device = Device::imagined(profile.device.clone());
            for task in [task(Precision::Fp16, 1), task(Precision::Fp32, 64)] {
                let choices = Choices::best(&device, task.precision, Kernels::All);
                let tiles = choices.tiles(&device, &task.shape, task.rows());
                assert!(tiles.len() > 1 && tiles.last() == Some(&Tile::SAFE), "{}", profile.id);
                for tile in tiles {
                    assert_eq!(tile.check(&device, Kernels::All), Ok(()), "{}", profile.id);
                    assert_eq!(tile, tile.with_half_math(false));
                    assert!(!tile.family.kernel().files.concat().contains("asm"));
                    assert_eq!(Tile::from_config(&tile.config(choices.half())), Some(tile));
                }
            }
        }
    }

    #[test]
    fn with_no_memory_for_winograd_what_is_tuned_is_what_runs() {
        let device = Device::imagined(Profile::find("mali-g72").unwrap().device.clone());
        let roomy = Choices::best(&device, Precision::Fp32, Kernels::All);
        let tight = Choices { winograd: false, ..roomy.clone() };
        let usual = task(Precision::Fp32, 1);
        let direct = GemmTask { no_winograd: true, ..usual };
        let first = |choices: &Choices, fastest: &[(GemmTask, Tile)]| {
            let choices = Choices { fastest: fastest.to_vec(), ..choices.clone() };
            choices.tiles(&device, &usual.shape, usual.rows())[0]
        };
        let candidates = tight.candidates(&device, &direct);
        assert!(first(&roomy, &[]).winograd && candidates.iter().all(|tile| !tile.winograd));
        assert_eq!(candidates[0], first(&tight, &[]));

        // Two networks with this layer, of which only one has the memory.
        let results = [(usual, candidates[1].with_winograd(true)), (direct, candidates[2])];
        for (at, choices) in [&roomy, &tight].into_iter().enumerate() {
            assert_eq!(first(choices, &results), results[at].1);
            assert_eq!(first(choices, &[results[1 - at]]), first(choices, &[]));
        }
    }

    #[test]
    fn every_tile_that_a_family_names_is_read_back_from_its_config() {
        let (device, task) = (Device::imagined(Default::default()), task(Precision::Fp16, 64));
        for family in FAMILIES {
            let defaults = family.defaults(&device, &task.shape, task.rows());
            for tile in [family.samples(), family.rivals(), defaults].concat() {
                assert_eq!(Tile::from_config(&tile.config(true)), Some(tile));
            }
        }
    }
}
