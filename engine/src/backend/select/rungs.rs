//! The ways to run a network on one device, from the fastest down to the safest.

use std::collections::VecDeque;

use clforge_tune::Record;

use super::Reference;
use crate::Precision;
use crate::backend::opencl::{Choices, Device, Kernels, product_shapes};

#[derive(Clone, Debug)]
pub struct Rung {
    pub name: String,
    pub choices: Choices,
}

impl Rung {
    /// Whether it would build a tile that is barred in fp16. A compiler that crashed on that one is
    /// likely to again, which is too much to risk for a timing.
    pub fn is_suspect(&self, device: &Device, reference: &Reference) -> bool {
        let shapes = product_shapes(&reference.graph).unwrap_or_default();
        shapes.iter().any(|(shape, _)| {
            let tile = self.choices.tiles(device, shape, reference.graph.board.points())[0];
            let twins = [tile, tile.with_half_math(true)].map(|tile| tile.config(true));
            twins.iter().any(|twin| self.choices.barred.contains(twin))
        })
    }
}

pub fn rungs(
    device: &Device,
    reference: &Reference,
    wanted: Option<Precision>,
    kernels: Kernels,
    record: Option<&Record>,
) -> VecDeque<Rung> {
    let shapes = product_shapes(&reference.graph).unwrap_or_default();
    let barred = record.map(|record| record.barred.clone());
    let mut rungs = VecDeque::new();
    let mut add = |name: &str, choices: Choices| {
        rungs.push_back(Rung { name: format!("{name} {}", choices.precision), choices });
    };
    for &precision in device.precisions(wanted).iter().filter(|_| kernels != Kernels::Safe) {
        let barred = barred.clone().unwrap_or_default();
        let best = Choices { barred, ..Choices::best(device, precision, kernels) };
        if let Some(mut tuned) = record.map(|record| best.clone().with_winners(device, record)) {
            tuned.winners.retain(|(task, _)| shapes.iter().any(|(shape, _)| *shape == task.shape));
            if !tuned.winners.is_empty() {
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
    rungs
}
