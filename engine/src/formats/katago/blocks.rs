//! The residual blocks of a KataGo trunk. Each ends in a convolution that adds the trunk back.

use super::Reader;
use super::layers::Filter;
use crate::formats::{Cause, limits};
use crate::graph::{Activation, Affine, Tensor};

impl Reader<'_> {
    pub fn blocks(
        &mut self,
        mut trunk: Tensor,
        count: usize,
        depth: usize,
    ) -> Result<Tensor, Cause> {
        self.blocks += count;
        if self.blocks > limits::BLOCKS || depth > limits::NESTING {
            return Err(Cause::TooLarge(format!(
                "it passes the limit of {} blocks, nested {} deep",
                limits::BLOCKS,
                limits::NESTING
            )));
        }
        for _ in 0..count {
            let (kind, read): (_, fn(&mut Self, Tensor, usize) -> _) =
                match self.tokens.word()?.as_str() {
                    "ordinary_block" => ("plain", Self::plain),
                    "gpool_block" => ("global pooling", Self::pooling),
                    "nested_bottleneck_block" => ("nested bottleneck", Self::bottleneck),
                    "transformer_attention_block" => ("attention", Self::attention),
                    "transformer_ffn_block" => ("feed-forward", Self::feed_forward),
                    _ => return Err(self.tokens.unexpected("a known kind of block")),
                };
            if !self.kinds.contains(&kind) {
                self.kinds.push(kind);
            }
            self.tokens.name()?;
            let (branch, last) = read(self, trunk, depth)?;
            let conv = self.apply(branch, last);
            conv.residual = Some(trunk);
            trunk = conv.output;
        }
        Ok(trunk)
    }

    /// Reads a norm of the trunk, which the convolution that wrote the trunk then computes.
    pub fn pre_activation(&mut self, trunk: Tensor) -> Result<Tensor, Cause> {
        let norm = self.batch_norm(self.graph.channels(trunk))?;
        Ok(self.graph.second_output(trunk, norm))
    }

    fn last_convolution(&mut self, branch: Tensor, trunk: Tensor) -> Branch {
        let outputs = Some(self.graph.channels(trunk));
        Ok((branch, self.convolution(self.graph.channels(branch), outputs)?))
    }

    fn last_matrix(&mut self, branch: Tensor, trunk: Tensor) -> Branch {
        Ok((branch, self.matrix(self.graph.channels(branch), Some(self.graph.channels(trunk)))?))
    }

    fn plain(&mut self, trunk: Tensor, _depth: usize) -> Branch {
        let input = self.pre_activation(trunk)?;
        let middle = self.normed_convolution(input)?;
        self.last_convolution(middle, trunk)
    }

    fn pooling(&mut self, trunk: Tensor, _depth: usize) -> Branch {
        let input = self.pre_activation(trunk)?;
        let (middle, _) = self.pooling_pair(input)?;
        self.last_convolution(middle, trunk)
    }

    fn bottleneck(&mut self, trunk: Tensor, depth: usize) -> Branch {
        let count = self.tokens.integer("the number of blocks", 1..=limits::BLOCKS)?;
        let input = self.pre_activation(trunk)?;
        let narrowing = self.convolution(self.graph.channels(trunk), None)?;
        let inner = self.apply(input, narrowing).output;
        let inner = self.blocks(inner, count, depth + 1)?;
        let inner = self.pre_activation(inner)?;
        self.last_convolution(inner, trunk)
    }

    fn transformer_norm(&mut self, trunk: Tensor) -> Result<Tensor, Cause> {
        let channels = self.graph.channels(trunk);
        let epsilon = self.norm_header(channels)?;
        let scale = self.tokens.floats(&[channels])?;
        let affine = Affine { scale, bias: vec![0.0; channels], activation: Activation::Identity };
        Ok(self.graph.rms_norm(trunk, epsilon, false, affine))
    }

    fn attention(&mut self, trunk: Tensor, _depth: usize) -> Branch {
        let tokens = &mut self.tokens;
        let [heads, kv_heads] = [tokens.channels(None)?, tokens.channels(None)?];
        let [key_dim, value_dim] = [tokens.channels(None)?, tokens.channels(None)?];
        let (rotary, learned) = (tokens.flag()?, tokens.flag()?);
        if heads % kv_heads != 0 || (rotary && key_dim % 2 != 0) {
            return Err(tokens.damaged(format!(
                "wrong dimension: {heads} heads of {key_dim} channels in {kv_heads} groups"
            )));
        }
        let input = self.transformer_norm(trunk)?;
        let channels = self.graph.channels(trunk);
        let projections = Filter::side_by_side(&[
            self.matrix(channels, Some(heads * key_dim))?,
            self.matrix(channels, Some(kv_heads * key_dim))?,
            self.matrix(channels, Some(kv_heads * value_dim))?,
        ]);
        let projected = self.apply(input, projections).output;
        let last = self.matrix(heads * value_dim, Some(channels))?;
        let rope = match (rotary, learned) {
            (false, _) => Vec::new(),
            (true, true) => self.learned_rope(kv_heads, key_dim / 2)?,
            (true, false) => self.fixed_rope(key_dim / 2)?.repeat(kv_heads),
        };
        Ok((self.graph.attention(projected, [heads, kv_heads], [key_dim, value_dim], rope), last))
    }

    fn learned_rope(&mut self, kv_heads: usize, pairs: usize) -> Result<Vec<[f32; 2]>, Cause> {
        self.tokens.name()?;
        let dimensions = [kv_heads, pairs, 2];
        for dimension in dimensions {
            self.tokens.channels(Some(dimension))?;
        }
        Ok(self.tokens.floats(&dimensions)?.as_chunks().0.to_vec())
    }

    /// Half of the pairs turn with the row and the rest with the column, each ever more slowly.
    fn fixed_rope(&mut self, pairs: usize) -> Result<Vec<[f32; 2]>, Cause> {
        self.tokens.name()?;
        let theta = self.tokens.positive("theta")? as f32;
        let frequency = |index: usize| theta.powf(-2.0 * index as f32 / pairs as f32);
        let rows = (0..pairs / 2).map(|index| [0.0, frequency(index)]);
        Ok(rows.chain((0..pairs.div_ceil(2)).map(|index| [frequency(index), 0.0])).collect())
    }

    fn feed_forward(&mut self, trunk: Tensor, _depth: usize) -> Branch {
        let channels = self.tokens.channels(Some(self.graph.channels(trunk)))?;
        let hidden = Some(self.tokens.channels(None)?);
        if !self.tokens.flag()? {
            // The file does not say which activation it would use, and KataGo refuses it too.
            return Err(Cause::Unsupported("a feed-forward block without SwiGLU is".to_owned()));
        }
        let input = self.transformer_norm(trunk)?;
        let both = [self.matrix(channels, hidden)?, self.matrix(channels, hidden)?];
        let both = self.apply(input, Filter::side_by_side(&both)).output;
        let gated = self.graph.swiglu(both);
        self.last_matrix(gated, trunk)
    }
}

/// What a block has computed, and the filter that takes it back to the trunk's width.
type Branch = Result<(Tensor, Filter), Cause>;
