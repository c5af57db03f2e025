//! What both readers do with weights: count them, check them, hash them and fold norms into them.

use super::{Cause, limits};
use crate::graph::{Affine, Conv, Graph, Op, Tensor};

/// A record of every weight that has been decoded.
pub struct Tally {
    pub count: u64,
    pub digest: u64,
}

impl Default for Tally {
    fn default() -> Self {
        Self { count: 0, digest: 0xcbf2_9ce4_8422_2325 }
    }
}

impl Tally {
    /// Room for a layer with these dimensions, if the limits and the machine allow it.
    pub fn reserve(&mut self, layer: &str, dimensions: &[usize]) -> Result<Vec<f32>, Cause> {
        let count = dimensions.iter().fold(1, |count: u64, &n| count.saturating_mul(n as u64));
        self.count = self.count.saturating_add(count);
        let mut weights = Vec::new();
        let excess = if count > limits::LAYER_WEIGHTS {
            format!("{count} weights, over the limit of {} for a layer", limits::LAYER_WEIGHTS)
        } else if self.count > limits::WEIGHTS {
            format!("the network passes the limit of {} weights", limits::WEIGHTS)
        } else if weights.try_reserve_exact(count as usize).is_err() {
            "there is not enough memory for its weights".to_owned()
        } else {
            return Ok(weights);
        };
        Err(Cause::TooLarge(format!("layer {layer}: {excess}")))
    }

    /// Checks a decoded layer and adds it to the digest: FNV-1a, a 32-bit word at a time.
    pub fn record(&mut self, layer: &str, weights: &[f32]) -> Result<(), Cause> {
        if !all_finite(weights) {
            return Err(Cause::Damaged(format!("layer {layer}: a weight is NaN or infinite")));
        }
        for weight in weights {
            self.digest = (self.digest ^ u64::from(weight.to_bits())).wrapping_mul(0x100_0000_01b3);
        }
        Ok(())
    }
}

/// With no early exit, so that it is vectorised.
pub fn all_finite(weights: &[f32]) -> bool {
    weights.iter().fold(true, |finite, weight| finite & weight.is_finite())
}

/// Multiplies each output channel of `[..][output channel]` weights by its factor.
pub fn scale_outputs(weights: &mut [f32], factors: &[f32]) {
    for row in weights.chunks_mut(factors.len()) {
        row.iter_mut().zip(factors).for_each(|(weight, factor)| *weight *= factor);
    }
}

/// A convolution followed by `norm`, as one op.
pub fn conv_then(
    graph: &mut Graph,
    input: Tensor,
    size: usize,
    mut weights: Vec<f32>,
    norm: Affine,
) -> &mut Conv {
    scale_outputs(&mut weights, &norm.scale);
    let conv = graph.conv(input, size, weights);
    (conv.bias, conv.activation) = (norm.bias, norm.activation);
    conv
}

/// Refuses a graph in which folding made infinities out of finite weights.
pub fn check_folded(graph: &Graph) -> Result<(), Cause> {
    let finite = |op: &Op| match op {
        Op::Conv(conv) => all_finite(&conv.weights) && all_finite(&conv.bias),
        Op::Attention(attention) => all_finite(attention.rope.as_flattened()),
        Op::Reshape(op) => op.affine.iter().all(|affine| all_finite(&affine.bias)),
        _ => true,
    };
    if graph.ops.iter().all(finite) {
        return Ok(());
    }
    Err(Cause::Damaged("its weights are so large that they become infinite".to_owned()))
}

/// The norm `(x - mean) / sqrt(variance + epsilon) * scale + bias`, as a scale and a bias.
pub fn merge_batch_norm(
    layer: &str,
    mut norm: Affine,
    mean: &[f32],
    variance: &[f32],
    epsilon: f32,
) -> Result<Affine, Cause> {
    for (c, (mean, variance)) in mean.iter().zip(variance).enumerate() {
        norm.scale[c] /= (variance + epsilon).sqrt();
        norm.bias[c] -= norm.scale[c] * mean;
    }
    if all_finite(&norm.scale) && all_finite(&norm.bias) {
        return Ok(norm);
    }
    Err(Cause::Damaged(format!("layer {layer}: a variance is negative, or the norm overflows")))
}
