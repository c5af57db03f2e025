//! A graph, run op by op with the kernels of one instruction set.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use super::kernels::attention::{self, Attending};
use super::kernels::convolution::{self, Convolution};
use super::kernels::winograd::{self, Tile};
use super::kernels::{Pass, matrix, pointwise, sparse};
use super::simd::{Buffer, Halves, LINE, Simd};
use crate::backend::{Logits, Sample};
use crate::graph::{Extent, Graph, Op, Size, Slots, Tensor};

/// A [`Compiled`] graph, whatever its instruction set.
pub trait Program: Send + Sync {
    fn instruction_set(&self) -> &'static str;

    /// The fp16 arithmetic that comes with the instruction set on this processor.
    fn halves(&self) -> Option<&'static dyn Halves>;

    /// The same graph with nothing kept, in fp16 or else in fp32.
    fn with(&self, halves: Option<&'static dyn Halves>) -> Box<dyn Program>;

    /// The points in a pass: enough to pay for reading the weights, and few enough to stay in the cache.
    fn points(&self) -> usize;

    /// Lays out the weights of as many ops as fit in `budget` bytes, and keeps them. The weights of
    /// any other op are laid out again in each pass. Returns whether all of them fit.
    fn keep_weights(&mut self, budget: usize, shared: bool) -> bool;

    /// Evaluates samples of one size. With `shared`, the current pool's threads share each op.
    fn run(&self, samples: &[&Sample], workspace: &mut Workspace, shared: bool) -> Vec<Logits>;

    /// The floating-point operations a second that this thread reaches at best.
    fn peak_flops(&self) -> f64;
}

/// The memory of one pass, which the next uses again.
#[derive(Default)]
pub struct Workspace {
    slots: Vec<Buffer>,
    weights: Buffer,
    scratch: Buffer,
    /// How long each op took in the last pass.
    pub seconds: Vec<f64>,
}

pub struct Compiled<S> {
    simd: S,
    halves: Option<&'static dyn Halves>,
    graph: Arc<Graph>,
    slots: Slots,
    tile: Tile,
    /// One after the other, so that the end of one op fetches the start of the next.
    kept: Buffer,
    kept_ops: usize,
}

impl<S: Simd> Compiled<S> {
    pub fn new(simd: S, halves: Option<&'static dyn Halves>, graph: Arc<Graph>) -> Self {
        // Large tiles magnify rounding errors more than fp16 can afford.
        let tile = if halves.is_some() { Tile::Small } else { Tile::of(&graph) };
        let slots = Slots::new(&graph);
        Self { simd, halves, slots, tile, graph, kept: Buffer::default(), kept_ops: 0 }
    }

    /// `pass` as `op` runs in it. Layers off the board, which are little work, stay in fp32.
    fn of_op(&self, pass: Pass<S>, op: &Op) -> Pass<S> {
        let on_board =
            matches!(op, Op::Conv(op) if self.graph.shape(op.input).extent == Extent::Board);
        Pass { halves: self.halves.filter(|_| on_board), ..pass }
    }

    /// The floats that `op`'s weights take once they are laid out, in whole cache lines.
    fn weights_len(&self, pass: Pass<S>, op: &Op) -> usize {
        let len = match op {
            Op::Conv(op) => match op.size {
                1 => pass.packed_len(convolution::packing(op)),
                3 => self.tile.places() * pass.packed_len(winograd::packing(op)),
                _ => sparse::len::<S>(op),
            },
            Op::Attention(op) => attention::rotations_len(op, self.graph.board),
            _ => 0,
        };
        len.next_multiple_of(LINE)
    }

    fn lay_out(&self, pass: Pass<S>, op: &Op, to: &mut [f32]) {
        match op {
            Op::Conv(op) => match (op.size, convolution::packing(op)) {
                (1, packing) => pass.pack(packing, to, |to| {
                    packing.pack(self.simd, &op.weights, op.bias.len(), to)
                }),
                (3, _) => self.tile.pack(pass, op, to),
                _ => sparse::pack(self.simd, op, to),
            },
            Op::Attention(op) => attention::write_rotations(op, self.graph.board, to),
            _ => {}
        }
    }

    fn len(&self, pass: Pass<S>, tensor: Tensor) -> usize {
        pass.samples * self.graph.shape(tensor).len(pass.size)
    }

    fn step(&self, pass: Pass<S>, op: &Op, weights: &[f32], memory: (&mut [Buffer], &mut Buffer)) {
        let (slots, scratch) = memory;
        let written = op.writes();
        let mut taken = [Buffer::default(), Buffer::default()];
        let mut outputs: [&mut [f32]; 2] = Default::default();
        for ((buffer, output), &tensor) in taken.iter_mut().zip(&mut outputs).zip(&written) {
            *buffer = mem::take(&mut slots[self.slots.of(tensor)]);
            *output = buffer.first(self.len(pass, tensor));
        }
        let [output, second] = outputs;
        let read = |tensor| &slots[self.slots.of(tensor)].floats()[..self.len(pass, tensor)];
        match *op {
            Op::Conv(ref op) => {
                let conv = Convolution {
                    op,
                    inputs: self.graph.channels(op.input),
                    rows: self.graph.shape(op.input).rows(pass.size),
                    input: read(op.input),
                    sample_bias: op.sample_bias.map(read),
                    residual: op.residual.map(read),
                };
                match op.size {
                    1 => conv.run(pass, weights, output, second),
                    3 => self.tile.run(pass, conv, weights, scratch, [output, second]),
                    _ => sparse::run(pass, conv, weights, [output, second]),
                }
            }
            Op::Attention(ref op) => {
                let (input, board) = (read(op.input), self.graph.board);
                let bias = op.bias.map(read);
                Attending { op, input, bias, rotations: weights, board }.run(pass, scratch, output);
            }
            Op::Pool { input, kind, .. } => pointwise::pool(pass, kind, read(input), output),
            Op::RmsNorm(ref op) => pointwise::rms_norm(pass, op, read(op.input), output),
            Op::SwiGlu { input, output: tensor } => {
                pointwise::swiglu(pass, self.graph.channels(tensor), read(input), output);
            }
            Op::Excite(ref op) => {
                let inputs = [op.input, op.gates, op.residual].map(read);
                pointwise::excite(pass, op.activation, inputs, output);
            }
            Op::Reshape(ref op) => match &op.affine {
                Some(affine) => pointwise::affine(
                    pass.simd,
                    affine,
                    read(op.input),
                    pointwise::as_it_is,
                    output,
                ),
                None => output.copy_from_slice(read(op.input)),
            },
            Op::Scores { input, key_dim, .. } => {
                attention::scores(pass, key_dim, read(input), output);
            }
        }
        for (buffer, tensor) in taken.into_iter().zip(written) {
            slots[self.slots.of(tensor)] = buffer;
        }
    }
}

impl<S: Simd> Program for Compiled<S> {
    fn instruction_set(&self) -> &'static str {
        S::NAME
    }

    fn halves(&self) -> Option<&'static dyn Halves> {
        self.simd.halves()
    }

    fn with(&self, halves: Option<&'static dyn Halves>) -> Box<dyn Program> {
        Box::new(Self::new(self.simd, halves, self.graph.clone()))
    }

    fn points(&self) -> usize {
        if self.tile == Tile::Large { 1100 } else { 400 }
    }

    fn keep_weights(&mut self, budget: usize, shared: bool) -> bool {
        let pass =
            Pass { simd: self.simd, size: Size::square(1), samples: 1, shared, halves: None };
        let (mut ends, mut kept) = (vec![0], Buffer::default());
        for op in &self.graph.ops {
            match ends[ends.len() - 1] + self.weights_len(self.of_op(pass, op), op) {
                end if end <= budget / size_of::<f32>() => ends.push(end),
                _ => break,
            }
        }
        let floats = kept.first(ends[ends.len() - 1]);
        for (op, ends) in self.graph.ops.iter().zip(ends.windows(2)) {
            self.lay_out(self.of_op(pass, op), op, &mut floats[ends[0]..ends[1]]);
        }
        (self.kept, self.kept_ops) = (kept, ends.len() - 1);
        self.kept_ops == self.graph.ops.len()
    }

    fn run(&self, samples: &[&Sample], workspace: &mut Workspace, shared: bool) -> Vec<Logits> {
        let Workspace { slots, weights, scratch, seconds } = workspace;
        let (simd, size) = (self.simd, samples[0].size);
        let pass = Pass { simd, size, samples: samples.len(), shared, halves: None };
        slots.resize_with(self.slots.shapes.len(), Buffer::default);
        for (index, sample) in samples.iter().enumerate() {
            for (tensor, floats) in
                [(Graph::SPATIAL, &*sample.spatial.floats()), (Graph::GLOBAL, &sample.global)]
            {
                let all = slots[self.slots.of(tensor)].first(self.len(pass, tensor));
                all[index * floats.len()..][..floats.len()].copy_from_slice(floats);
            }
        }

        seconds.clear();
        let (mut kept, mut clock) = (self.kept.floats(), Instant::now());
        for (index, op) in self.graph.ops.iter().enumerate() {
            let pass = self.of_op(pass, op);
            let (len, own) = (self.weights_len(pass, op), kept);
            let weights = if index < self.kept_ops {
                kept = &kept[len..];
                &own[..len]
            } else {
                self.lay_out(pass, op, weights.first(len));
                &weights.floats()[..len]
            };
            self.step(pass, op, weights, (slots, scratch));
            let started = mem::replace(&mut clock, Instant::now());
            seconds.push((clock - started).as_secs_f64());
        }

        let output = |index: usize, tensor: Tensor| {
            let len = self.graph.shape(tensor).len(pass.size);
            slots[self.slots.of(tensor)].floats()[index * len..][..len].to_vec()
        };
        let outputs =
            |index| self.graph.outputs.iter().map(|&tensor| output(index, tensor)).collect();
        (0..samples.len()).map(outputs).collect()
    }

    fn peak_flops(&self) -> f64 {
        matrix::peak_flops(self.simd)
    }
}
