//! The launches that evaluate one pass: every layer, in order, with its kernel and arguments.

mod attention;
mod gemm;
mod small;

use std::collections::{HashMap, HashSet};

use clforge_tune::Reason;

use super::layers::Layers;
use super::storage::Place;
use super::transfer::packets;
use super::weights::Fixed;
use super::{Choices, Device, Failure, GemmShape, Kernel, Result, Tile, Variant};
use crate::graph::{Activation, Graph, Op, Size, Tensor};

/// Samples that go through the device together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pass {
    pub count: usize,
    pub canvas: Size,
    /// Whether any board is smaller than the canvas.
    pub mixed: bool,
    /// Whether the spatial input arrives as bits.
    pub bits: bool,
    /// The count and canvas that the kernels are chosen for, which are usually the real ones.
    pub chosen_for: (usize, Size),
}

/// An argument. Buffers are named, not held, so a plan needs no device.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Room(Place),
    /// Where the zeros of a room start.
    Zeros(Place),
    Fixed(Fixed),
    RoomImage(Place),
    FixedImage(Fixed),
    /// Where a launch that was cut starts, in dimension 0.
    FirstGroup,
    Boards,
    Packets,
    /// The number of the run.
    Serial,
    Int(usize),
    Float(f32),
}

#[derive(Debug)]
pub struct Launch {
    pub variant: Variant,
    pub operands: Vec<Operand>,
    pub groups: [usize; 3],
    /// Its multiplications and additions, if they are many.
    pub flops: f64,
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

impl Plan {
    /// Each once.
    pub fn variants(&self) -> Vec<Variant> {
        let mut seen = HashSet::new();
        self.launches.iter().map(|it| &it.variant).filter(|it| seen.insert(*it)).cloned().collect()
    }
}

/// The programs that `device` gets for `graph` before tuning, in batches of these lengths, if its
/// compiler takes them all.
pub fn default_variants(
    device: &Device,
    graph: &Graph,
    choices: &Choices,
    counts: &[usize],
) -> Result<Vec<Variant>> {
    let (layers, canvas) = (&Layers::new(graph)?, graph.board);
    let choices = &choices.clone().within_memory(device, layers);
    let takes = &|it: &Variant| device.allows(it).map_err(|why| Failure::new(why, it.name()));
    let mut all = Plan::default();
    for &count in counts {
        let pass = Pass { count, canvas, mixed: false, bits: true, chosen_for: (count, canvas) };
        all.launches.extend(plan(device, takes, layers, choices, pass)?.launches);
    }
    Ok(all.variants())
}

/// `takes` tells whether the device takes a program.
pub fn plan(
    device: &Device,
    takes: &dyn Fn(&Variant) -> Result<()>,
    layers: &Layers,
    choices: &Choices,
    pass: Pass,
) -> Result<Plan> {
    let (plan, chosen) = Default::default();
    Planner { device, takes, layers, choices, pass, plan, chosen }.plan()
}

/// A GEMM's shape, its rows, its epilogue's steps, and whether a norm comes before it.
type Alike = (GemmShape, usize, [usize; 3], bool);

struct Planner<'a> {
    device: &'a Device,
    takes: &'a dyn Fn(&Variant) -> Result<()>,
    layers: &'a Layers,
    choices: &'a Choices,
    pass: Pass,
    plan: Plan,
    /// A search meets a new length of batch every so often, and a network repeats its layers.
    chosen: HashMap<Alike, (Tile, Variant)>,
}

impl Planner<'_> {
    fn plan(mut self) -> Result<Plan> {
        let graph = &self.layers.graph;
        self.tensor(Graph::SPATIAL);
        self.tensor(Graph::GLOBAL);
        if self.pass.bits {
            self.expand()?;
        }
        for (index, op) in graph.ops.iter().enumerate() {
            match op {
                Op::Conv(conv) => self.gemm(index, conv),
                Op::Attention(attention) => self.attention(attention),
                Op::RmsNorm(_) if self.layers.norm_before(index + 1).is_some() => continue,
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
    ) -> Result<(T, Variant)> {
        let mut first = None;
        for (option, variant) in options {
            match (self.takes)(&variant) {
                Ok(()) => return Ok((option, variant)),
                Err(failure) => first = first.or(Some(failure)),
            }
        }
        Err(first.unwrap_or_else(|| Failure::new(Reason::Unsupported, "no kernel suits a layer")))
    }

    /// A kernel that is not tuned, with vectors of `width` and the largest work-group that it is
    /// allowed. `finish` completes it.
    fn untuned(
        &self,
        kernel: Kernel,
        width: usize,
        finish: impl Fn(Variant) -> Variant,
    ) -> Result<Variant> {
        let variant =
            |&lanes| ((), finish(Variant::new(kernel, self.choices.stored(), lanes, width)));
        Ok(self.first_that_builds(self.choices.lanes(self.device).iter().map(variant))?.1)
    }

    /// Adds a launch with a work-item for each of `items`, in whole work-groups, `across` times.
    fn launch(
        &mut self,
        variant: Variant,
        items: usize,
        across: [usize; 2],
        operands: Vec<Operand>,
    ) -> &mut Launch {
        let groups = [items.div_ceil(variant.lanes), across[0], across[1]];
        let (label, launches) = (variant.name().to_owned(), &mut self.plan.launches);
        launches.push(Launch { variant, operands, groups, flops: 0.0, label });
        launches.last_mut().expect("one was just added")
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
