//! The launches that evaluate one pass: every layer, in order, with its kernel and arguments.

mod attention;
mod gemm;
mod small;

use std::collections::HashMap;
use std::rc::Rc;

use clforge_opencl::Buffer;
use clforge_tune::Reason;

use super::gpu::Built;
use super::layers::Layers;
use super::storage::{Place, Storage};
use super::transfer::packets;
use super::{Choices, Failure, Gpu, Result, Tile, Variant};
use crate::graph::{Activation, Graph, Op, Size, Tensor};

/// Samples that go through the device together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pass {
    pub count: usize,
    pub canvas: Size,
    /// Whether any board is smaller than the canvas.
    pub mixed: bool,
    /// The count and canvas that the kernels are chosen for, which are usually the real ones.
    pub chosen_for: (usize, Size),
}

/// An argument. Buffers that can grow are named, not held, so a plan outlives their growth.
#[derive(Clone, Debug)]
pub enum Operand {
    Room(Place),
    /// Where the zeros of a room start.
    Zeros(Place),
    Fixed(Buffer),
    Boards,
    Packets,
    /// The number of the run.
    Serial,
    Int(usize),
    Float(f32),
}

#[derive(Debug)]
pub struct Launch {
    pub built: Rc<Built>,
    pub operands: Vec<Operand>,
    pub groups: [usize; 3],
    /// What it is called in a profile.
    pub label: String,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub launches: Vec<Launch>,
    /// The values that each buffer must hold.
    pub needs: HashMap<Place, usize>,
    pub packets: usize,
    /// The tile of each GEMM.
    pub tiles: Vec<Tile>,
}

/// What planning needs from a session.
pub struct Planner<'a> {
    pub gpu: &'a Gpu,
    pub original: &'a Graph,
    pub layers: &'a Layers,
    pub choices: &'a Choices,
    pub storage: &'a mut Storage,
    pub pass: Pass,
    pub plan: Plan,
}

impl Planner<'_> {
    pub fn plan(mut self) -> Result<Plan> {
        let graph = &self.layers.graph;
        self.tensor(Graph::SPATIAL);
        self.tensor(Graph::GLOBAL);
        for (index, op) in graph.ops.iter().enumerate() {
            match op {
                Op::Conv(conv) => self.gemm(index, conv),
                Op::Attention(attention) => self.attention(attention),
                Op::RmsNorm(norm) => self.rms_norm(index, norm),
                Op::Excite(excite) => self.excite(excite),
                Op::Pool { input, kind, output } => self.pool(*input, *kind, *output),
                Op::Reshape(reshape) => self.reshape(index, reshape),
                Op::Scores { input, key_dim, output } => self.scores(*input, *key_dim, *output),
                Op::SwiGlu { .. } => unreachable!("every gate is fused into a GEMM"),
            }?;
        }
        for &output in &graph.outputs {
            self.gather(output)?;
            self.plan.packets += packets(graph.shape(output), self.pass.canvas, self.pass.count);
        }
        Ok(self.plan)
    }

    fn rows(&self, tensor: Tensor) -> usize {
        self.pass.count * self.layers.graph.shape(tensor).rows(self.pass.canvas)
    }

    fn place(&self, tensor: Tensor) -> Place {
        Place::Slot(self.layers.slots.of(tensor))
    }

    fn tensor(&mut self, tensor: Tensor) -> Operand {
        self.room(self.place(tensor), self.rows(tensor) * self.layers.pitch(tensor))
    }

    fn room(&mut self, place: Place, values: usize) -> Operand {
        let need = self.plan.needs.entry(place).or_default();
        *need = values.max(*need);
        Operand::Room(place)
    }

    /// The first of `options` whose variant the device takes. The error is the first one's.
    fn first_that_builds<T>(
        &self,
        options: impl IntoIterator<Item = (T, Variant)>,
    ) -> Result<(T, Rc<Built>)> {
        let mut first = None;
        for (option, variant) in options {
            match self.gpu.build(&variant) {
                Ok(built) => return Ok((option, built)),
                Err(failure) => first = first.or(Some(failure)),
            }
        }
        Err(first.unwrap_or_else(|| Failure::new(Reason::Unsupported, "no kernel suits a layer")))
    }

    /// Builds a kernel that is not tuned, with the largest work-group that it is allowed.
    fn untuned(&self, variant: impl Fn(bool, usize) -> Variant) -> Result<Rc<Built>> {
        let sizes = self.choices.lanes(&self.gpu.device).iter();
        Ok(self.first_that_builds(sizes.map(|&lanes| ((), variant(self.choices.half(), lanes))))?.1)
    }

    /// Adds a launch with a work-item for each of `items`, in whole work-groups, `across` times.
    fn launch(
        &mut self,
        built: Rc<Built>,
        items: usize,
        across: [usize; 2],
        operands: Vec<Operand>,
    ) {
        let groups = [items.div_ceil(built.variant.lanes), across[0], across[1]];
        let label = built.variant.name().to_owned();
        self.plan.launches.push(Launch { built, operands, groups, label });
    }
}

fn ints<const N: usize>(values: [usize; N]) -> [Operand; N] {
    values.map(Operand::Int)
}

/// The numbers in `common.cl`.
fn activation_code(activation: Activation) -> usize {
    match activation {
        Activation::Identity => 0,
        Activation::Relu => 1,
        Activation::Mish => 2,
        Activation::Silu => 3,
        Activation::Tanh => 4,
        Activation::SquaredRelu => 5,
        Activation::Selu => 6,
    }
}
