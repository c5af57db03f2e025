//! What there is to tune in a network.

use clforge_tune::{Reason, Task};

use crate::Precision;
use crate::backend::opencl::{Choices, Class, Device, GemmTask, Layers, Result, Tile, gemm_shapes};
use crate::graph::Graph;

/// A GEMM with less of the arithmetic than this keeps its default.
const LEAST_SHARE: f64 = 0.03;

/// The batch sizes that stand for all. A large GPU wants another tile for each.
pub fn usual_batches(device: &Device) -> &'static [usize] {
    match device.class() {
        Class::Cpu => &[2],
        Class::Phone => &[1, 4],
        Class::Desktop => &[64, 1, 8],
    }
}

/// A task for each GEMM that matters, at each batch size, the heaviest first.
pub fn for_graph(
    graph: &Graph,
    device: &Device,
    choices: &Choices,
    batches: &[usize],
) -> Result<Vec<Task>> {
    let choices = &choices.clone().within_memory(device, &Layers::new(graph)?);
    let mut tasks = Vec::new();
    for (rank, (shape, share)) in gemm_shapes(graph)?.into_iter().enumerate() {
        for &batch in batches.iter().filter(|_| rank == 0 || share >= LEAST_SHARE) {
            let (precision, tensor_cores) = (choices.precision, choices.uses_tensor_cores(device));
            let (board, no_winograd) = (graph.board, shape.size == 3 && !choices.winograd);
            let gemm = GemmTask { shape, board, batch, precision, tensor_cores, no_winograd };
            tasks.push(for_gemm(&gemm, device, choices).weighted(share.sqrt()));
        }
    }
    Ok(tasks)
}

pub fn for_gemm(gemm: &GemmTask, device: &Device, choices: &Choices) -> Task {
    let half = gemm.precision == Precision::Fp16;
    let tiles = choices.candidates(device, gemm);
    let task = Task::new(gemm.to_string(), tiles.iter().map(|tile| tile.config(half)).collect());
    task.filtered(|config| {
        Tile::from_config(config).ok_or(Reason::Unsupported)?.check(device, choices.kernels)
    })
}
