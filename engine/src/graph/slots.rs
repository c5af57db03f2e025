//! Buffer reuse: tensors that are never alive together share a slot.

use super::{Graph, Shape, Tensor};

/// Where each tensor lives. An op's outputs never share a slot with its inputs, and the graph's
/// inputs and outputs have slots of their own.
#[derive(Clone, Debug)]
pub struct Slots {
    /// The widest tensor in each slot. A narrower one is stored densely, from the slot's start.
    pub shapes: Vec<Shape>,
    of_tensor: Vec<usize>,
}

impl Slots {
    pub fn new(graph: &Graph) -> Self {
        let mut last_use = vec![0; graph.tensors.len()];
        for (step, op) in graph.ops.iter().enumerate() {
            for tensor in op.reads().into_iter().chain(op.writes()) {
                last_use[tensor.0] = step;
            }
        }
        for tensor in graph.outputs.iter().chain(&[Graph::SPATIAL, Graph::GLOBAL]) {
            last_use[tensor.0] = usize::MAX;
        }

        let mut shapes = vec![graph.shape(Graph::SPATIAL), graph.shape(Graph::GLOBAL)];
        let mut busy_until = vec![usize::MAX; 2];
        let mut of_tensor = vec![0; graph.tensors.len()];
        of_tensor[Graph::GLOBAL.0] = 1;
        for (step, op) in graph.ops.iter().enumerate() {
            for tensor in op.writes() {
                let shape = graph.shape(tensor);
                let shares = last_use[tensor.0] != usize::MAX;
                let free = (0..shapes.len())
                    .filter(|&s| shares && busy_until[s] < step && shapes[s].extent == shape.extent)
                    .min_by_key(|&s| shapes[s].channels.abs_diff(shape.channels));
                let slot = free.unwrap_or_else(|| {
                    shapes.push(shape);
                    busy_until.push(0);
                    shapes.len() - 1
                });
                shapes[slot].channels = shapes[slot].channels.max(shape.channels);
                busy_until[slot] = last_use[tensor.0];
                of_tensor[tensor.0] = slot;
            }
        }
        Self { shapes, of_tensor }
    }

    /// An index into [`Self::shapes`].
    pub fn of(&self, tensor: Tensor) -> usize {
        self.of_tensor[tensor.0]
    }
}
