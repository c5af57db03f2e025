//! The one small graph that every format lowers to and every backend runs.
//!
//! Tensors are channels-last. A [`Extent::Board`] tensor is `[y][x][channel]` for each sample, and
//! a [`Extent::Sample`] tensor is `[channel]`. Each tensor is written by exactly one op, and ops
//! are listed in an order in which they can run.
//!
//! Every op is defined on one sample and its own board, so samples never affect each other. A
//! backend that lays boards of different sizes on one canvas puts each at the top left, and gets
//! the same answers by one rule: **every board tensor is zero outside its sample's board**, and
//! pooling, norms and attention look only inside it.

mod ops;
mod slots;
mod spatial;

pub use ops::{Activation, Affine, Attention, Conv, Excite, Op, Pooling, Reshape, RmsNorm};
pub use slots::Slots;
pub use spatial::Spatial;

/// The width and height of a board or a canvas.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Size {
    pub width: usize,
    pub height: usize,
}

impl Size {
    pub const fn square(side: usize) -> Self {
        Self { width: side, height: side }
    }

    pub const fn points(self) -> usize {
        self.width * self.height
    }
}

/// The inputs for one position, at its own size.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub size: Size,
    pub spatial: Spatial,
    /// [`Graph::GLOBAL`].
    pub global: Vec<f32>,
}

/// One sample's [`Graph::outputs`], in order, each at the sample's own size.
pub type Logits = Vec<Vec<f32>>;

/// Whether a tensor has a row of channels for each point, one for the whole sample, or a number
/// that the graph fixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    Board,
    Sample,
    Rows(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    pub extent: Extent,
    pub channels: usize,
}

impl Shape {
    pub const fn board(channels: usize) -> Self {
        Self { extent: Extent::Board, channels }
    }

    pub const fn sample(channels: usize) -> Self {
        Self { extent: Extent::Sample, channels }
    }

    pub const fn matrix(rows: usize, channels: usize) -> Self {
        Self { extent: Extent::Rows(rows), channels }
    }

    /// Rows of channels in one sample.
    pub const fn rows(self, size: Size) -> usize {
        match self.extent {
            Extent::Board => size.points(),
            Extent::Sample => 1,
            Extent::Rows(rows) => rows,
        }
    }

    /// Floats in one sample.
    pub const fn len(self, size: Size) -> usize {
        self.rows(size) * self.channels
    }
}

/// An index into [`Graph::tensors`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tensor(pub usize);

#[derive(Clone, Debug)]
pub struct Graph {
    pub tensors: Vec<Shape>,
    pub ops: Vec<Op>,
    /// What [`Logits`] holds, in order.
    pub outputs: Vec<Tensor>,
    /// The largest board. Some graphs take no other: see [`Self::has_fixed_board`].
    pub board: Size,
}

impl Graph {
    /// The input that has features for each point.
    pub const SPATIAL: Tensor = Tensor(0);
    /// The input that has features for the whole sample. It may have no channels.
    pub const GLOBAL: Tensor = Tensor(1);

    /// A graph with its two inputs and no ops.
    pub fn new(board: Size, spatial_channels: usize, global_channels: usize) -> Self {
        let tensors = vec![Shape::board(spatial_channels), Shape::sample(global_channels)];
        Self { tensors, ops: Vec::new(), outputs: Vec::new(), board }
    }

    pub fn shape(&self, tensor: Tensor) -> Shape {
        self.tensors[tensor.0]
    }

    pub fn channels(&self, tensor: Tensor) -> usize {
        self.shape(tensor).channels
    }

    /// Whether every sample must have the size [`Self::board`].
    pub fn has_fixed_board(&self) -> bool {
        self.ops.iter().any(|op| match op {
            Op::Attention(attention) => attention.bias.is_some(),
            op => matches!(op, Op::Reshape(_) | Op::Scores { .. }),
        })
    }

    /// The multiplications and additions of one evaluation, with convolutions counted as direct.
    pub fn flops(&self, size: Size) -> u64 {
        let products = |op: &Op| match op {
            Op::Conv(conv) => conv.weights.len() as u64 * self.shape(conv.input).rows(size) as u64,
            Op::Attention(a) => {
                (a.heads * (a.key_dim + a.value_dim)) as u64 * (size.points() as u64).pow(2)
            }
            Op::Scores { key_dim, .. } => *key_dim as u64 * (size.points() as u64).pow(2),
            _ => 0,
        };
        2 * self.ops.iter().map(products).sum::<u64>()
    }

    fn tensor(&mut self, shape: Shape) -> Tensor {
        self.tensors.push(shape);
        Tensor(self.tensors.len() - 1)
    }
}

/// Building. Each method appends an op and the tensor that it writes. They panic on shapes that do
/// not fit, so readers check a file's dimensions first.
impl Graph {
    /// A convolution with an empty epilogue, which the caller fills in through the result.
    /// `weights` is `[size][size][input channel][output channel]`.
    pub fn conv(&mut self, input: Tensor, size: usize, weights: Vec<f32>) -> &mut Conv {
        let Shape { extent, channels } = self.shape(input);
        assert!(size % 2 == 1 && (size == 1 || extent == Extent::Board));
        let outputs = weights.len() / (size * size * channels);
        assert_eq!(weights.len(), size * size * channels * outputs);
        let output = self.tensor(Shape { extent, channels: outputs });
        self.ops.push(Op::Conv(Conv {
            input,
            size,
            weights,
            bias: vec![0.0; outputs],
            sample_bias: None,
            residual: None,
            activation: Activation::Identity,
            output,
            second: None,
        }));
        self.conv_that_writes(output)
    }

    /// Gives the convolution that writes `tensor` a second output: `affine` applied to the first.
    pub fn second_output(&mut self, tensor: Tensor, affine: Affine) -> Tensor {
        assert_eq!(affine.scale.len(), self.channels(tensor));
        let output = self.tensor(self.shape(tensor));
        let earlier = self.conv_that_writes(tensor).second.replace((affine, output));
        assert!(earlier.is_none());
        output
    }

    fn conv_that_writes(&mut self, tensor: Tensor) -> &mut Conv {
        let mut convs = self.ops.iter_mut().rev().filter_map(|op| match op {
            Op::Conv(conv) => Some(conv),
            _ => None,
        });
        convs.find(|conv| conv.output == tensor).expect("a convolution writes this tensor")
    }

    pub fn pool(&mut self, input: Tensor, kind: Pooling) -> Tensor {
        let output = self.tensor(Shape::sample(self.channels(input) * kind.statistics()));
        self.ops.push(Op::Pool { input, kind, output });
        output
    }

    pub fn rms_norm(
        &mut self,
        input: Tensor,
        epsilon: f32,
        whole_board: bool,
        affine: Affine,
    ) -> Tensor {
        assert_eq!(self.shape(input), Shape::board(affine.scale.len()));
        let output = self.tensor(self.shape(input));
        let norm = RmsNorm { input, epsilon, whole_board, centred: false, affine, output };
        self.ops.push(Op::RmsNorm(norm));
        output
    }

    pub fn layer_norm(&mut self, input: Tensor, epsilon: f32, affine: Affine) -> Tensor {
        assert_eq!(self.channels(input), affine.scale.len());
        let output = self.tensor(self.shape(input));
        let norm = RmsNorm { input, epsilon, whole_board: false, centred: true, affine, output };
        self.ops.push(Op::RmsNorm(norm));
        output
    }

    pub fn attention(
        &mut self,
        input: Tensor,
        [heads, kv_heads]: [usize; 2],
        [key_dim, value_dim]: [usize; 2],
        rope: Vec<[f32; 2]>,
    ) -> Tensor {
        let channels = (heads + kv_heads) * key_dim + kv_heads * value_dim;
        assert_eq!(self.shape(input), Shape::board(channels));
        assert!(heads % kv_heads == 0 && (rope.is_empty() || rope.len() * 2 == kv_heads * key_dim));
        let output = self.tensor(Shape::board(heads * value_dim));
        let bias = None;
        let op = Attention { input, heads, kv_heads, key_dim, value_dim, rope, bias, output };
        self.ops.push(Op::Attention(op));
        output
    }

    /// Attention in which each head has its own keys and values, of `dim` channels.
    pub fn biased_attention(
        &mut self,
        input: Tensor,
        [heads, dim]: [usize; 2],
        bias: Option<Tensor>,
    ) -> Tensor {
        let biases = Shape::matrix(heads, self.board.points().pow(2));
        assert!(bias.is_none_or(|bias| self.shape(bias) == biases));
        let output = self.attention(input, [heads; 2], [dim; 2], Vec::new());
        if let Some(Op::Attention(op)) = self.ops.last_mut() {
            op.bias = bias;
        }
        output
    }

    pub fn scores(&mut self, input: Tensor, key_dim: usize) -> Tensor {
        assert_eq!(self.shape(input).extent, Extent::Board);
        let rest = self.channels(input) - 2 * key_dim;
        let output = self.tensor(Shape::board(self.board.points() + rest));
        self.ops.push(Op::Scores { input, key_dim, output });
        output
    }

    pub fn swiglu(&mut self, input: Tensor) -> Tensor {
        let output = self.tensor(Shape::board(self.channels(input) / 2));
        assert_eq!(self.shape(input), Shape::board(self.channels(output) * 2));
        self.ops.push(Op::SwiGlu { input, output });
        output
    }

    pub fn excite(
        &mut self,
        input: Tensor,
        gates: Tensor,
        residual: Tensor,
        activation: Activation,
    ) -> Tensor {
        assert_eq!(self.shape(gates), Shape::sample(2 * self.channels(input)));
        assert_eq!(self.shape(residual), self.shape(input));
        let output = self.tensor(self.shape(input));
        self.ops.push(Op::Excite(Excite { input, gates, residual, activation, output }));
        output
    }

    pub fn flatten(&mut self, input: Tensor) -> Tensor {
        self.reshape(input, Shape::sample(self.shape(input).len(self.board)), None)
    }

    pub fn reshape(&mut self, input: Tensor, shape: Shape, affine: Option<Affine>) -> Tensor {
        let len = self.shape(input).len(self.board);
        assert!(shape.len(self.board) == len && affine.iter().all(|it| it.scale.len() == len));
        let output = self.tensor(shape);
        self.ops.push(Op::Reshape(Reshape { input, affine, output }));
        output
    }
}
