//! The policy, value and moves-left heads, on either kind of body.

use super::kinds::Architecture;
use super::layers::{Linear, Lowered, Lowering, Pair};
use super::moves::{self, PROMOTIONS};
use super::transformer::{NARROW_EPSILON, Stack};
use super::wire::{Body, Convolution};
use crate::formats::ChessPolicy;
use crate::graph::Activation::{Identity, Relu, Selu, Tanh};
use crate::graph::Tensor;

impl Lowering {
    pub fn policy_head(&mut self, trunk: Tensor, body: &Body, kind: &Architecture) -> Lowered {
        self.layer = "policy head".to_owned();
        let f = kind.activation;
        match kind.spec.policy {
            ChessPolicy::Dense => {
                let hidden = self.convolution(trunk, &body.policy, 1, None, f)?.output;
                let last = [&body.policy_matrix, &body.policy_bias];
                self.dense_over_planes(hidden, last, Some(moves::MOVES), Identity)
            }
            ChessPolicy::Convolutional => {
                let hidden = self.convolution(trunk, &body.policy_hidden, 3, None, f)?.output;
                Ok(self.convolution(hidden, &body.policy, 3, Some(moves::PLANES), Identity)?.output)
            }
            ChessPolicy::Attention => self.attention_policy(trunk, body, kind),
        }
    }

    /// A move's logit is the query of the square that it leaves times the key of the one that it
    /// reaches.
    fn attention_policy(&mut self, trunk: Tensor, body: &Body, kind: &Architecture) -> Lowered {
        let f = if kind.transformer.is_some() { kind.activation } else { Selu };
        let mut hidden = self.dense(trunk, [&body.policy_matrix, &body.policy_bias], None, f)?;
        let stack = Stack {
            heads: body.policy_encoder_heads as usize,
            branch_scale: 1.0,
            epsilon: NARROW_EPSILON,
            feed_forward: kind.transformer.map_or(Selu, |it| it.feed_forward),
            smolgen: kind.transformer.map_or(Identity, |it| it.smolgen),
            smolgen_matrix: &body.smolgen_matrix,
        };
        for encoder in &body.policy_encoders {
            hidden = self.encoder(hidden, encoder, &stack)?;
        }
        let shape @ [_, inputs] = [1, self.graph.channels(hidden)];
        let queries = self.linear([&body.query_matrix, &body.query_bias], shape, None)?;
        let dim = queries.bias.len();
        let keys = self.linear([&body.key_matrix, &body.key_bias], shape, Some(dim))?;

        // A promotion adds its own projection of the key and the knight's, which is the last. Both
        // steps are linear, so they are taken as one.
        let knight = PROMOTIONS.len();
        let pieces = self.linear([&body.promotion_matrix, &None], [1, dim], Some(knight + 1))?;
        let project = |key: &[f32]| {
            let weight =
                |channel, piece: usize| pieces.row(channel)[piece] + pieces.row(channel)[knight];
            let sum = |piece| key.iter().enumerate().map(|(c, x)| x * weight(c, piece)).sum();
            (0..knight).map(sum).collect::<Vec<f32>>()
        };
        let weights = (0..inputs).flat_map(|input| project(keys.row(input))).collect();
        let promotions = Linear { weights, bias: project(&keys.bias) };

        let all = Linear::joined(&[queries, keys, promotions]);
        let all = all.apply(&mut self.graph, hidden, Identity).output;
        Ok(self.graph.scores(all, dim))
    }

    pub fn value_head(&mut self, trunk: Tensor, body: &Body, kind: &Architecture) -> Lowered {
        self.layer = "value head".to_owned();
        let embedding = [&body.value_embedding_matrix, &body.value_embedding_bias];
        let hidden = [&body.value_hidden_matrix, &body.value_hidden_bias];
        let hidden = self.summary(trunk, &body.value, [embedding, hidden], kind)?;
        let (outputs, last) = if kind.spec.wdl { (3, Identity) } else { (1, Tanh) };
        self.dense(hidden, [&body.value_matrix, &body.value_bias], Some(outputs), last)
    }

    pub fn moves_left_head(&mut self, trunk: Tensor, body: &Body, kind: &Architecture) -> Lowered {
        self.layer = "moves-left head".to_owned();
        let embedding = [&body.moves_left_embedding_matrix, &body.moves_left_embedding_bias];
        let hidden = [&body.moves_left_hidden_matrix, &body.moves_left_hidden_bias];
        let hidden = self.summary(trunk, &body.moves_left, [embedding, hidden], kind)?;
        self.dense(hidden, [&body.moves_left_matrix, &body.moves_left_bias], Some(1), Relu)
    }

    /// A few channels for each square, from a transformer's embedding or else from `planes`, and
    /// then a layer over all of them.
    fn summary(
        &mut self,
        trunk: Tensor,
        planes: &Option<Convolution>,
        [embedding, hidden]: [Pair; 2],
        kind: &Architecture,
    ) -> Lowered {
        let f = kind.activation;
        if kind.transformer.is_some() {
            let squares = self.dense(trunk, embedding, None, f)?;
            let flat = self.graph.flatten(squares);
            self.dense(flat, hidden, None, f)
        } else {
            let planes = self.convolution(trunk, planes, 1, None, f)?.output;
            self.dense_over_planes(planes, hidden, None, f)
        }
    }
}
