//! What each op computes, for one sample. `p` is a point of its board and `c` a channel.

use super::Tensor;

#[derive(Clone, Debug)]
pub enum Op {
    Conv(Conv),
    /// Statistics of each channel over the board, as a sample tensor `[statistic][c]`.
    Pool {
        input: Tensor,
        kind: Pooling,
        output: Tensor,
    },
    RmsNorm(RmsNorm),
    Attention(Attention),
    /// `output[p][c] = silu(input[p][c]) * input[p][C + c]`, with `C` the output's channels.
    SwiGlu {
        input: Tensor,
        output: Tensor,
    },
    Excite(Excite),
    Reshape(Reshape),
    /// A row of `input` is `q[key_dim]`, `k[key_dim]` and a rest. That of `output` is
    /// `q[p] · k[r] / sqrt(key_dim)` for each point `r`, and then the same rest.
    Scores {
        input: Tensor,
        key_dim: usize,
        output: Tensor,
    },
}

impl Op {
    pub fn reads(&self) -> Vec<Tensor> {
        match self {
            Self::Conv(conv) => {
                [Some(conv.input), conv.sample_bias, conv.residual].into_iter().flatten().collect()
            }
            Self::Excite(excite) => vec![excite.input, excite.gates, excite.residual],
            Self::Attention(op) => [Some(op.input), op.bias].into_iter().flatten().collect(),
            Self::RmsNorm(RmsNorm { input, .. })
            | Self::Reshape(Reshape { input, .. })
            | Self::Pool { input, .. }
            | Self::SwiGlu { input, .. }
            | Self::Scores { input, .. } => vec![*input],
        }
    }

    pub fn writes(&self) -> Vec<Tensor> {
        match self {
            Self::Conv(Conv { output, second: Some((_, second)), .. }) => vec![*output, *second],
            Self::Conv(Conv { output, .. })
            | Self::Excite(Excite { output, .. })
            | Self::RmsNorm(RmsNorm { output, .. })
            | Self::Attention(Attention { output, .. })
            | Self::Reshape(Reshape { output, .. })
            | Self::Pool { output, .. }
            | Self::SwiGlu { output, .. }
            | Self::Scores { output, .. } => vec![*output],
        }
    }
}

/// A zero-padded convolution and its epilogue. With `size` 1 it is a matrix product, the only
/// form that tensors off the board take.
///
/// ```text
/// sum[y][x][o] = Σ input[y + dy - size/2][x + dx - size/2][i] * weights[dy][dx][i][o]
/// output[p][o] = activation(sum[p][o] + bias[o] + sample_bias[o] + residual[p][o])
/// second[p][o] = affine(output[p][o])
/// ```
///
/// A norm that follows a convolution is already folded into `weights` and `bias`. One that opens
/// a residual block cannot be, since the plain sum is needed too: that is `second`.
#[derive(Clone, Debug)]
pub struct Conv {
    pub input: Tensor,
    /// The odd width and height of the filter.
    pub size: usize,
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
    /// A sample tensor, added at every point.
    pub sample_bias: Option<Tensor>,
    pub residual: Option<Tensor>,
    pub activation: Activation,
    pub output: Tensor,
    pub second: Option<(Affine, Tensor)>,
}

/// `activation(x * scale[c] + bias[c])`.
#[derive(Clone, Debug)]
pub struct Affine {
    pub scale: Vec<f32>,
    pub bias: Vec<f32>,
    pub activation: Activation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Activation {
    Identity,
    /// `max(x, 0)`
    Relu,
    /// `x * tanh(ln(1 + exp(x)))`
    Mish,
    /// `x / (1 + exp(-x))`
    Silu,
    Tanh,
    /// `max(x, 0)²`
    SquaredRelu,
    /// `SELU_SCALE * x` above zero, and `SELU_FLOOR * (1 - exp(x))` below
    Selu,
}

impl Activation {
    pub const SELU_SCALE: f32 = 1.050_701;
    pub const SELU_FLOOR: f32 = -1.758_099_3;
}

/// The statistics of [`Op::Pool`]. `s` is `(sqrt(points of the board) - 14) / 10`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pooling {
    /// `mean`
    Mean,
    /// `mean`, `mean * s`, and the largest value or -1, whichever is more
    MeanAndMax,
    /// `mean`, `mean * s`, `mean * (s * s - 0.1)`
    MeanBySize,
}

impl Pooling {
    pub const fn statistics(self) -> usize {
        match self {
            Self::Mean => 1,
            Self::MeanAndMax | Self::MeanBySize => 3,
        }
    }
}

/// `output[p][c] = affine(input[p][c] / sqrt(mean(input²) + epsilon))`.
#[derive(Clone, Debug)]
pub struct RmsNorm {
    pub input: Tensor,
    pub epsilon: f32,
    /// Whether the mean runs over every point and channel, or over the channels of `p` alone.
    pub whole_board: bool,
    /// Whether each row first loses its own mean, which makes this a layer norm.
    pub centred: bool,
    pub affine: Affine,
    pub output: Tensor,
}

/// Grouped-query attention among the points of the board.
///
/// A row of `input` is `q[heads][key_dim]`, then `k[kv_heads][key_dim]`, then
/// `v[kv_heads][value_dim]`. Head `h` uses `g = h / (heads / kv_heads)`:
///
/// ```text
/// output[p][h][..] = Σ over r of softmax_r(q[p][h] · k[r][g] / sqrt(key_dim)) * v[r][g][..]
/// ```
#[derive(Clone, Debug)]
pub struct Attention {
    pub input: Tensor,
    pub heads: usize,
    pub kv_heads: usize,
    pub key_dim: usize,
    pub value_dim: usize,
    /// Rotary frequencies `[g][key_dim / 2]`, each `[fx, fy]`, or empty. First, channels `2j` and
    /// `2j + 1` of `q` and `k`, `(a, b)`, become `(a cos t - b sin t, a sin t + b cos t)`, where
    /// `t = x * fx + y * fy` at their point.
    pub rope: Vec<[f32; 2]>,
    /// A row `[p][r]` for each head, which is added to what goes into the softmax.
    pub bias: Option<Tensor>,
    pub output: Tensor,
}

/// The same floats in the same order, in rows of another length.
#[derive(Clone, Debug)]
pub struct Reshape {
    pub input: Tensor,
    /// With a scale and a bias for each float of a sample.
    pub affine: Option<Affine>,
    pub output: Tensor,
}

/// The end of a squeeze-excitation block. `gates` is a sample tensor of `2 * C` channels:
///
/// ```text
/// output[p][c] = activation(input[p][c] * sigmoid(gates[c]) + gates[C + c] + residual[p][c])
/// ```
#[derive(Clone, Debug)]
pub struct Excite {
    pub input: Tensor,
    pub gates: Tensor,
    pub residual: Tensor,
    pub activation: Activation,
    pub output: Tensor,
}
