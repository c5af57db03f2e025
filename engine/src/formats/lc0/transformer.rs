//! lc0's transformer bodies: each square is a token, and each norm follows its residual sum.

use super::kinds::Transformer;
use super::layers::{Linear, Lowered, Lowering, Pair, SQUARES};
use super::wire::{Body, Encoder, FeedForward, Smolgen, Values};
use crate::formats::{Cause, ChessSpec};
use crate::graph::Activation::{self, Identity};
use crate::graph::{Affine, Graph, Shape, Tensor};

/// The first planes of the input, which show the pieces as they stand.
const PIECE_PLANES: usize = 12;
/// That of smolgen's norms, and of every norm in a body with a dense embedding.
const WIDE_EPSILON: f32 = 1e-3;
pub const NARROW_EPSILON: f32 = 1e-6;

/// What the encoders of one stack have in common.
pub struct Stack<'a> {
    pub heads: usize,
    /// What each branch is multiplied by before it joins the trunk.
    pub branch_scale: f32,
    pub epsilon: f32,
    pub feed_forward: Activation,
    pub smolgen: Activation,
    pub smolgen_matrix: &'a Option<Values>,
}

impl Lowering {
    pub fn transformer(&mut self, body: &Body, kind: Transformer, f: Activation) -> Lowered {
        let stack = Stack {
            heads: body.encoder_heads as usize,
            branch_scale: (2.0 * body.encoders.len() as f64).powf(-0.25) as f32,
            epsilon: if kind.dense_embedding { WIDE_EPSILON } else { NARROW_EPSILON },
            feed_forward: kind.feed_forward,
            smolgen: kind.smolgen,
            smolgen_matrix: &body.smolgen_matrix,
        };
        if body.encoders.is_empty() {
            return Err(self.damaged("no encoder follows it".to_owned()));
        }
        let mut trunk = match kind.dense_embedding {
            true => self.dense_embedding(body, f)?,
            false => self.map_embedding(body, f)?,
        };
        if [&body.gate_scale, &body.gate_bias].iter().all(|gate| gate.is_some()) {
            let shape = self.graph.shape(trunk);
            let mut by_square = |values| {
                let by_channel = self.vector(values, SQUARES * shape.channels, 0.0)?;
                let square = |square: usize| by_channel[square..].iter().step_by(SQUARES).copied();
                Ok::<_, Cause>((0..SQUARES).flat_map(square).collect())
            };
            let (scale, bias) = (by_square(&body.gate_scale)?, by_square(&body.gate_bias)?);
            let gate = Affine { scale, bias, activation: Identity };
            trunk = self.graph.reshape(trunk, shape, Some(gate));
        }
        if kind.dense_embedding {
            let norm = [&body.embedding_last_norm_scale, &body.embedding_last_norm_bias];
            trunk = self.feed_forward(trunk, &body.embedding_feed_forward, norm, &stack)?;
        }
        for (index, encoder) in body.encoders.iter().enumerate() {
            self.layer = format!("encoder {index}");
            trunk = self.encoder(trunk, encoder, &stack)?;
        }
        Ok(trunk)
    }

    /// The embedding's layer, as the part that takes the planes and the weights of the `extra`
    /// channels that follow them.
    fn embedding(&mut self, body: &Body, extra: usize) -> Result<(Linear, Vec<f32>), Cause> {
        let layer = [&body.embedding_matrix, &body.embedding_bias];
        let mut layer = self.linear(layer, [1, ChessSpec::PLANES + extra], None)?;
        let rest = layer.weights.split_off(ChessSpec::PLANES * layer.bias.len());
        Ok((layer, rest))
    }

    /// Each square has a channel for every square: -1 for itself, and 1 for those that a queen or
    /// a knight reaches from it. They never change, so their share is a bias.
    fn map_embedding(&mut self, body: &Body, activation: Activation) -> Lowered {
        let (planes, rest) = self.embedding(body, SQUARES)?;
        let channels = planes.bias.len();
        let mut bias = vec![0.0; SQUARES * channels];
        for (from, bias) in bias.chunks_mut(channels).enumerate() {
            for (to, weights) in rest.chunks(channels).enumerate() {
                let code = match ((from % 8).abs_diff(to % 8), (from / 8).abs_diff(to / 8)) {
                    (0, 0) => -1.0,
                    (0, _) | (_, 0) | (1, 2) | (2, 1) => 1.0,
                    (files, ranks) => f32::from(files == ranks),
                };
                bias.iter_mut().zip(weights).for_each(|(bias, weight)| *bias += code * weight);
            }
        }
        let sum = planes.apply(&mut self.graph, Graph::SPATIAL, Identity).output;
        let affine = Affine { scale: vec![1.0; bias.len()], bias, activation };
        Ok(self.graph.reshape(sum, Shape::board(channels), Some(affine)))
    }

    /// Each square's further channels come from one layer over all the pieces.
    fn dense_embedding(&mut self, body: &Body, activation: Activation) -> Lowered {
        let mut picks = vec![0.0; ChessSpec::PLANES * PIECE_PLANES];
        (0..PIECE_PLANES).for_each(|plane| picks[plane * PIECE_PLANES + plane] = 1.0);
        let pieces = self.graph.conv(Graph::SPATIAL, 1, picks).output;
        let pieces = self.graph.flatten(pieces);
        let placement = [&body.placement_matrix, &body.placement_bias];
        let placement = self.dense(pieces, placement, None, Identity)?;
        let extra = self.share(self.graph.channels(placement), SQUARES, "squares")?;
        let placement = self.graph.reshape(placement, Shape::board(extra), None);

        let (planes, rest) = self.embedding(body, extra)?;
        let residual = self.graph.conv(placement, 1, rest).output;
        let sum = planes.apply(&mut self.graph, Graph::SPATIAL, activation);
        sum.residual = Some(residual);
        let sum = sum.output;
        self.layer_norm(sum, [&body.embedding_norm_scale, &body.embedding_norm_bias], WIDE_EPSILON)
    }

    pub fn encoder(&mut self, trunk: Tensor, encoder: &Encoder, stack: &Stack) -> Lowered {
        let it = self.required(&encoder.attention)?;
        if it.relative_queries.or(it.relative_keys).or(it.relative_values).is_some() {
            return Err(Cause::Unsupported("lc0's relative position encodings are".to_owned()));
        }
        let bias = it.smolgen.as_ref().map(|smolgen| self.smolgen(trunk, smolgen, stack));
        let bias = bias.transpose()?;
        let shape = [1, self.graph.channels(trunk)];
        let queries = self.linear([&it.query_matrix, &it.query_bias], shape, None)?;
        let width = queries.bias.len();
        let keys = self.linear([&it.key_matrix, &it.key_bias], shape, Some(width))?;
        let values = self.linear([&it.value_matrix, &it.value_bias], shape, Some(width))?;
        let dim = self.share(width, stack.heads, "heads")?;
        let all = Linear::joined(&[queries, keys, values]);
        let all = all.apply(&mut self.graph, trunk, Identity).output;
        let attended = self.graph.biased_attention(all, [stack.heads, dim], bias);

        let norm = [&encoder.first_norm_scale, &encoder.first_norm_bias];
        let trunk =
            self.rejoin(trunk, attended, [[&it.last_matrix, &it.last_bias], norm], stack)?;
        let norm = [&encoder.second_norm_scale, &encoder.second_norm_bias];
        self.feed_forward(trunk, &encoder.feed_forward, norm, stack)
    }

    /// The biases of an encoder's attention.
    fn smolgen(&mut self, trunk: Tensor, it: &Smolgen, stack: &Stack) -> Lowered {
        let compressed = self.dense(trunk, [&it.compression, &None], None, Identity)?;
        let mut hidden = self.graph.flatten(compressed);
        for [layer, norm] in [
            [[&it.first_matrix, &it.first_bias], [&it.first_norm_scale, &it.first_norm_bias]],
            [[&it.second_matrix, &it.second_bias], [&it.second_norm_scale, &it.second_norm_bias]],
        ] {
            hidden = self.dense(hidden, layer, None, stack.smolgen)?;
            hidden = self.layer_norm(hidden, norm, WIDE_EPSILON)?;
        }
        let each = self.share(self.graph.channels(hidden), stack.heads, "heads")?;
        let hidden = self.graph.reshape(hidden, Shape::matrix(stack.heads, each), None);
        // The file has one last matrix for all encoders, and each gets a copy.
        if std::mem::replace(&mut self.has_smolgen, true) {
            self.uncounted += (each * SQUARES * SQUARES) as u64;
        }
        self.dense(hidden, [stack.smolgen_matrix, &None], Some(SQUARES * SQUARES), Identity)
    }

    fn feed_forward(
        &mut self,
        trunk: Tensor,
        layers: &Option<FeedForward>,
        norm: Pair,
        stack: &Stack,
    ) -> Lowered {
        let it = self.required(layers)?;
        let hidden =
            self.dense(trunk, [&it.first_matrix, &it.first_bias], None, stack.feed_forward)?;
        self.rejoin(trunk, hidden, [[&it.second_matrix, &it.second_bias], norm], stack)
    }

    /// A branch's last layer, its sum with the trunk, and the norm of that.
    fn rejoin(
        &mut self,
        trunk: Tensor,
        branch: Tensor,
        [layer, norm]: [Pair; 2],
        stack: &Stack,
    ) -> Lowered {
        let [inputs, outputs] = [branch, trunk].map(|tensor| self.graph.channels(tensor));
        let mut layer = self.linear(layer, [1, inputs], Some(outputs))?;
        layer.weights.iter_mut().chain(&mut layer.bias).for_each(|x| *x *= stack.branch_scale);
        let sum = layer.apply(&mut self.graph, branch, Identity);
        sum.residual = Some(trunk);
        let sum = sum.output;
        self.layer_norm(sum, norm, stack.epsilon)
    }

    /// The channels that each of `count` takers gets.
    fn share(&self, channels: usize, count: usize, takers: &str) -> Result<usize, Cause> {
        if count > 0 && channels.is_multiple_of(count) {
            return Ok(channels / count);
        }
        Err(self
            .damaged(format!("wrong dimension: {count} {takers} cannot share {channels} channels")))
    }
}
