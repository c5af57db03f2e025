//! The ways to run a network on one device, from the fastest down to the safest.

use std::collections::VecDeque;

use clforge_tune::Record;

use super::Reference;
use crate::Precision;
use crate::backend::opencl::{Choices, Device, Kernels, gemm_shapes};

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
            let tile = self.choices.tiles(device, shape, reference.graph.board.points())[0];
            let twins = [tile, tile.with_half_math(true)].map(|tile| tile.config(true));
            twins.iter().any(|twin| self.choices.blocked.contains(twin))
        })
    }
}

pub fn kernel_sets(
    device: &Device,
    reference: &Reference,
    wanted: Option<Precision>,
    kernels: Kernels,
    record: Option<&Record>,
) -> VecDeque<KernelSet> {
    let shapes = gemm_shapes(&reference.graph).unwrap_or_default();
    let blocked = record.map(|record| record.blocked.clone());
    let mut kernel_sets = VecDeque::new();
    let mut add = |name: &str, choices: Choices| {
        kernel_sets.push_back(KernelSet { name: format!("{name} {}", choices.precision), choices });
    };
    for &precision in device.precisions(wanted).iter().filter(|_| kernels != Kernels::Safe) {
        let blocked = blocked.clone().unwrap_or_default();
        let best = Choices { blocked, ..Choices::best(device, precision, kernels) };
        if let Some(mut tuned) = record.map(|record| best.clone().with_tuned(device, record)) {
            tuned.fastest.retain(|(task, _)| shapes.iter().any(|(shape, _)| *shape == task.shape));
            if !tuned.fastest.is_empty() {
                add("tuned", tuned);
            }
        }
        add("default", best.clone());
        if best.half_math {
            add("storage-only", Choices { half_math: false, ..best });
        } else if best.uses_tensor_cores(device) {
            add("portable", Choices { kernels: Kernels::Portable, ..best });
        }
    }
    add("safe", Choices::untuned(wanted.unwrap_or(Precision::Fp32), Kernels::Safe));
    kernel_sets
}
