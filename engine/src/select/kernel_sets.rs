//! The ways to run a network on one device, from the fastest down to the safest.

use std::collections::VecDeque;

use clforge_tune::Record;

use super::{Reference, may_use_cpu};
use crate::backend::opencl::{Choices, Class, Design, Device, Kernels, gemm_shapes};
use crate::{Options, Precision};

#[derive(Clone, Debug)]
pub struct KernelSet {
    pub name: String,
    pub choices: Choices,
}

impl KernelSet {
    /// Whether it would build a tile that is blocked in fp16. A compiler that crashed on that one is
    /// likely to again, which is too much to risk for a timing.
    pub fn is_suspect(&self, device: &Device, reference: &Reference) -> bool {
        let shapes = gemm_shapes(&reference.graph).unwrap_or_default();
        shapes.iter().any(|(shape, _)| {
            let tiles = self.choices.tiles(device, shape, reference.graph.board.points());
            (tiles.iter().take(1).flat_map(|&tile| [tile, tile.with_half_math(true)]))
                .any(|twin| self.choices.blocked.contains(&twin.config(true)))
        })
    }
}

/// Whether the CPU comes before work-groups of one item: a phone's own cores are faster.
pub fn prefers_cpu(device: &Device, options: &Options) -> bool {
    may_use_cpu(options) && device.class() == Class::Phone
}

pub fn kernel_sets(
    device: &Device,
    reference: &Reference,
    options: &Options,
    kernels: Kernels,
    record: Option<&Record>,
) -> VecDeque<KernelSet> {
    let wanted = options.precision;
    let lone_items = !prefers_cpu(device, options);
    let shapes = gemm_shapes(&reference.graph).unwrap_or_default();
    let blocked = record.map(|record| record.blocked.clone());
    let mut kernel_sets = VecDeque::new();
    let mut add = |name: &str, choices: Choices| {
        kernel_sets.push_back(KernelSet { name: format!("{name} {}", choices.precision), choices });
    };
    for &precision in device.precisions(wanted).iter().filter(|_| kernels != Kernels::Safe) {
        let blocked = blocked.clone().unwrap_or_default();
        let best = Choices { blocked, lone_items, ..Choices::best(device, precision, kernels) };
        let mut tuned =
            record.map_or(best.clone(), |record| best.clone().with_tuned(device, record));
        tuned.fastest.retain(|(task, _)| shapes.iter().any(|(shape, _)| *shape == task.shape));
        // With the heaviest layer tuned, one-item work-groups take only a small part of the work.
        tuned.lone_items |=
            tuned.fastest.iter().any(|(task, tile)| task.shape == shapes[0].0 && tile.lanes() > 1);
        let mut wide = tuned.clone();
        wide.fastest.iter_mut().for_each(|(_, tile)| *tile = tile.with_half_math(false));
        if !tuned.fastest.is_empty() {
            add("tuned", tuned.clone());
        }
        if wide.fastest != tuned.fastest {
            add("tuned, with fp32 sums,", wide.clone());
        }
        add("default", best.clone());
        let is_adreno = device.design() == Design::Adreno && device.image_pixels > 0;
        if kernels == Kernels::All
            && (is_adreno || device.units.is_some() && precision == Precision::Fp16)
        {
            add("portable", Choices { kernels: Kernels::Portable, ..best.clone() });
        }
        if best.half_type {
            let kernels = kernels.min(Kernels::Portable);
            add("storage-only", Choices { half_type: false, kernels, ..wide });
        }
    }
    if lone_items || kernels == Kernels::Safe {
        add("safe", Choices::untuned(wanted.unwrap_or(Precision::Fp32), Kernels::Safe));
    }
    kernel_sets
}
