//! The graph as the device runs it: rotary encodings and gates move into the GEMM before them.

use std::fmt;

use clforge_tune::Reason;

use super::{Failure, Result, pitch};
use crate::graph::{Activation, Conv, Extent, Graph, Op, RmsNorm, Slots, Tensor};

/// What decides how fast a GEMM runs, apart from its number of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GemmShape {
    /// The width and height of the filter.
    pub size: usize,
    /// Input channels, padded.
    pub depth: usize,
    /// Output channels, padded.
    pub columns: usize,
    /// Whether its epilogue works on pairs of columns.
    pub pairs: bool,
}

impl GemmShape {
    /// Multiplications and additions for one row.
    pub fn flops(&self) -> f64 {
        2.0 * (self.size * self.size * self.depth) as f64 * self.columns as f64
    }
}

impl fmt::Display for GemmShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { size, depth, columns, pairs } = self;
        write!(f, "{size}x{size} {depth} to {columns}{}", if *pairs { " paired" } else { "" })
    }
}

/// What a GEMM's epilogue does with pairs of columns.
#[derive(Clone, Debug, PartialEq)]
pub enum Pairs {
    Nothing,
    /// The x and y frequencies of the first pairs.
    Rotate(Vec<[f32; 2]>),
    /// The two halves of the channels are interleaved, and each pair becomes one value.
    Gate,
}

/// A graph's ops with their fusions.
#[derive(Debug)]
pub struct Layers {
    /// The ops that are left, without their weights.
    pub graph: Graph,
    /// For each of them, its index in the original graph and what was fused into it.
    pub origins: Vec<(usize, Pairs)>,
    pub slots: Slots,
    /// How many ops or outputs take each tensor.
    pub readers: Vec<usize>,
    /// For each GEMM, how many have its shape.
    pub alike: Vec<usize>,
}

impl Layers {
    pub fn new(original: &Graph) -> Result<Self> {
        let mut readers = vec![0; original.tensors.len()];
        for tensor in original.ops.iter().flat_map(Op::reads).chain(original.outputs.clone()) {
            readers[tensor.0] += 1;
        }
        let (tensors, outputs) = (original.tensors.clone(), original.outputs.clone());
        let mut graph = Graph { tensors, ops: Vec::new(), outputs, board: original.board };
        let mut origins: Vec<(usize, Pairs)> = Vec::new();
        for (index, op) in original.ops.iter().enumerate() {
            let mut fuse = |input: Tensor, pairs: Pairs, output: Tensor| match (
                graph.ops.last_mut(),
                origins.last_mut(),
            ) {
                (
                    Some(Op::Conv(
                        conv @ Conv { sample_bias: None, residual: None, second: None, .. },
                    )),
                    Some((_, fused @ Pairs::Nothing)),
                ) if conv.output == input && readers[input.0] == 1 => {
                    (conv.output, *fused) = (output, pairs);
                    Ok(())
                }
                _ => Err(Failure::new(
                    Reason::Unsupported,
                    "a gate or a rotary encoding does not follow a GEMM of its own",
                )),
            };
            match op {
                Op::SwiGlu { input, output } => {
                    fuse(*input, Pairs::Gate, *output)?;
                    continue;
                }
                Op::Attention(attention) if !attention.rope.is_empty() => {
                    let groups = attention.rope.chunks(attention.key_dim / 2);
                    let sharers = attention.heads / attention.kv_heads;
                    let queries = groups.flat_map(|group| group.repeat(sharers));
                    let pairs = Pairs::Rotate(queries.chain(attention.rope.clone()).collect());
                    fuse(attention.input, pairs, attention.input)?;
                }
                _ => {}
            }
            graph.ops.push(match op {
                Op::Conv(conv) => Op::Conv(Conv {
                    weights: Vec::new(),
                    bias: conv.bias.clone(),
                    second: conv.second.clone(),
                    ..*conv
                }),
                other => other.clone(),
            });
            origins.push((index, Pairs::Nothing));
        }
        let mut layers =
            Self { slots: Slots::new(&graph), graph, origins, readers, alike: Vec::new() };
        let shape = |(index, op): (usize, &Op)| match op {
            Op::Conv(conv) => Some(layers.shape(index, conv)),
            _ => None,
        };
        let shapes = Vec::from_iter(layers.graph.ops.iter().enumerate().map(shape));
        layers.alike =
            shapes.iter().map(|own| shapes.iter().filter(|it| *it == own).count()).collect();
        Ok(layers)
    }

    pub fn pitch(&self, tensor: Tensor) -> usize {
        pitch(self.graph.channels(tensor))
    }

    /// The shape of `conv`, which is op `index`.
    pub fn shape(&self, index: usize, conv: &Conv) -> GemmShape {
        let pairs = &self.origins[index].1;
        let columns = self.pitch(conv.output) * if *pairs == Pairs::Gate { 2 } else { 1 };
        let depth = self.pitch(conv.input);
        GemmShape { size: conv.size, depth, columns, pairs: *pairs != Pairs::Nothing }
    }

    /// The op before the GEMM `index`, if that is a norm which the GEMM could do: one that only
    /// scales its rows, and whose input outlives the GEMM.
    pub fn norm_before(&self, index: usize) -> Option<&RmsNorm> {
        let [Op::RmsNorm(norm), Op::Conv(conv), later @ ..] =
            &self.graph.ops[index.checked_sub(1)?..]
        else {
            return None;
        };
        let only_scales = !(norm.whole_board || norm.centred)
            && norm.affine.activation == Activation::Identity
            && norm.affine.bias.iter().all(|&bias| bias == 0.0);
        let is_its_own =
            (conv.size, conv.input, self.readers[norm.output.0]) == (1, norm.output, 1);
        (only_scales && is_its_own && later.iter().any(|op| op.reads().contains(&norm.input)))
            .then_some(norm)
    }

    /// The GEMMs over boards, which are nearly all of the work.
    pub fn board_gemms(&self) -> impl Iterator<Item = GemmShape> {
        self.graph.ops.iter().enumerate().filter_map(|(index, op)| match op {
            Op::Conv(conv) if self.graph.shape(conv.input).extent == Extent::Board => {
                Some(self.shape(index, conv))
            }
            _ => None,
        })
    }
}

/// The distinct GEMMs over boards, each with its share of their arithmetic, largest first.
pub fn gemm_shapes(graph: &Graph) -> Result<Vec<(GemmShape, f64)>> {
    let layers = Layers::new(graph)?;
    let all: f64 = layers.board_gemms().map(|shape| shape.flops()).sum();
    let mut shares: Vec<(GemmShape, f64)> = Vec::new();
    for shape in layers.board_gemms() {
        match shares.iter_mut().find(|(known, _)| *known == shape) {
            Some((_, share)) => *share += shape.flops() / all,
            None => shares.push((shape, shape.flops() / all)),
        }
    }
    shares.sort_by(|left, right| right.1.total_cmp(&left.1));
    Ok(shares)
}
