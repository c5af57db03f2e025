//! KataGo's networks, model versions 8 to 17, binary or text. They are lowered as they stream by.

mod blocks;
mod layers;
mod tokens;

use std::sync::Arc;

use self::layers::Filter;
use self::tokens::Tokens;
use super::packaging::Stream;
use super::{Cause, GoSpec, Multipliers, Network, Spec, limits};
use crate::graph::{Affine, Graph, Pooling, Size, Tensor};

pub fn read(stream: Stream<'_>) -> Result<Network, Cause> {
    let mut reader = Reader {
        tokens: Tokens::new(stream),
        graph: Graph::new(Size::square(19), GoSpec::SPATIAL_FEATURES, GoSpec::GLOBAL_FEATURES),
        version: 0,
        blocks: 0,
        kinds: Vec::new(),
        statistics: 0,
    };
    let (name, spec, shape) = reader.network().map_err(|cause| reader.tokens.diagnose(cause))?;
    let Reader { tokens, graph, version, kinds, statistics, .. } = reader;
    let encoding = if tokens.binary { "binary" } else { "text" };
    let human = if spec.is_human { ", human-SL" } else { "" };
    Ok(Network {
        name,
        format: "katago",
        description: format!(
            "version {version}, {encoding}{human}, {shape} ({})",
            kinds.join(", ")
        ),
        parameters: tokens.tally.count - statistics,
        digest: tokens.tally.digest,
        spec: Spec::Go(spec),
        graph: Arc::new(graph),
    })
}

struct Reader<'a> {
    tokens: Tokens<'a>,
    graph: Graph,
    version: u32,
    /// How many blocks have been announced, and the kinds that were met.
    blocks: usize,
    kinds: Vec<&'static str>,
    /// How many of the values were means and variances.
    statistics: u64,
}

impl Reader<'_> {
    fn network(&mut self) -> Result<(String, GoSpec, String), Cause> {
        let name = self.tokens.word()?;
        let mut spec = self.header()?;
        let (trunk, blocks) = self.trunk(spec.is_human)?;
        let policy = self.policy_head(trunk)?;
        let value = self.value_head(trunk)?;
        self.tokens.finish()?;
        spec.policy_channels = self.graph.channels(policy[0]);
        self.graph.outputs = [&policy[..], &value[..]].concat();
        Ok((name, spec, format!("{blocks} blocks of {} channels", self.graph.channels(trunk))))
    }

    fn header(&mut self) -> Result<GoSpec, Cause> {
        let tokens = &mut self.tokens;
        let version: i64 = tokens.number("the model version")?;
        if !(8..=17).contains(&version) {
            let age = if version < 8 { "older" } else { "newer" };
            let kind = format!("KataGo model version {version}, {age} than versions 8 to 17, is");
            return Err(Cause::Unsupported(kind));
        }
        self.version = version as u32;
        tokens.channels(Some(GoSpec::SPATIAL_FEATURES))?;
        tokens.channels(Some(GoSpec::GLOBAL_FEATURES))?;

        let mut scales = [20.0, 20.0, 20.0, 20.0, 40.0, 0.25, 30.0];
        if version >= 13 {
            for scale in &mut scales {
                *scale = tokens.positive("a multiplier")?;
            }
        }
        let multipliers = Multipliers {
            score_mean: scales[1],
            score_stdev: scales[2],
            lead: scales[3],
            variance_time: scales[4],
            shortterm_value_error: scales[5],
            shortterm_score_error: scales[6],
        };

        let (mut pass_alive_with_suicide, mut is_human) = (false, false);
        if version >= 15 {
            is_human = match tokens.number::<i64>("the metadata encoder's version")? {
                version @ (0 | 1) => version == 1,
                version => {
                    return Err(Cause::Unsupported(format!(
                        "version {version} of the human-SL inputs is"
                    )));
                }
            };
            pass_alive_with_suicide = tokens.flag()?;
            tokens.reserved(6)?;
        }
        Ok(GoSpec {
            version: self.version,
            policy_channels: 1,
            pass_alive_with_suicide,
            is_human,
            multipliers,
        })
    }

    /// The trunk's last tensor, and the number of its outer blocks.
    fn trunk(&mut self, is_human: bool) -> Result<(Tensor, usize), Cause> {
        self.tokens.name()?;
        let blocks = self.tokens.integer("the number of blocks", 1..=limits::BLOCKS)?;
        let channels = self.tokens.channels(None)?;
        // The widths inside the blocks, which each block states again.
        for _ in 0..4 {
            self.tokens.number::<i64>("a channel count")?;
        }
        let mut rms_tip = false;
        if self.version >= 15 {
            rms_tip = self.tokens.flag()?;
            self.tokens.reserved(5)?;
        }

        let spatial = self.convolution(GoSpec::SPATIAL_FEATURES, Some(channels))?;
        let global = self.matrix(GoSpec::GLOBAL_FEATURES, Some(channels))?;
        let global = match is_human {
            true => self.with_profile(global)?,
            false => self.apply(Graph::GLOBAL, global).output,
        };
        let first = self.apply(Graph::SPATIAL, spatial);
        first.sample_bias = Some(global);
        let first = first.output;

        let trunk = self.blocks(first, blocks, 0)?;
        Ok((if rms_tip { self.rms_tip(trunk)? } else { self.pre_activation(trunk)? }, blocks))
    }

    /// The first bias of a human-SL network: that of the `global` features, and the encoder's of
    /// the profile. They share one input, of which each has zero weights for the other's part.
    fn with_profile(&mut self, mut global: Filter) -> Result<Tensor, Cause> {
        let all = GoSpec::GLOBAL_FEATURES + GoSpec::PROFILE_FEATURES;
        self.graph = Graph::new(self.graph.board, GoSpec::SPATIAL_FEATURES, all);
        self.tokens.name()?;
        self.tokens.channels(Some(GoSpec::PROFILE_FEATURES))?;
        let mut first = self.matrix(GoSpec::PROFILE_FEATURES, None)?;
        first.weights.splice(..0, vec![0.0; GoSpec::GLOBAL_FEATURES * first.outputs]);
        let hidden = self.biased(Graph::GLOBAL, first, true)?;
        let hidden = self.dense(hidden, None)?;
        let last = self.matrix(self.graph.channels(hidden), Some(global.outputs))?;
        let encoded = self.apply(hidden, last).output;
        global.weights.resize(all * global.outputs, 0.0);
        let sum = self.apply(Graph::GLOBAL, global);
        sum.residual = Some(encoded);
        Ok(sum.output)
    }

    fn rms_tip(&mut self, trunk: Tensor) -> Result<Tensor, Cause> {
        let channels = self.graph.channels(trunk);
        let epsilon = self.norm_header(channels)?;
        let whole_board = self.tokens.flag()?;
        if self.tokens.number::<i64>("a group size")? != 0 {
            return Err(Cause::Unsupported("an RMS norm over groups of channels is".to_owned()));
        }
        let (scale, bias) = (self.tokens.floats(&[channels])?, self.tokens.floats(&[channels])?);
        let affine = Affine { scale, bias, activation: self.activation()? };
        Ok(self.graph.rms_norm(trunk, epsilon, whole_board, affine))
    }

    fn policy_head(&mut self, trunk: Tensor) -> Result<[Tensor; 2], Cause> {
        self.tokens.name()?;
        let channels = Some(match self.version {
            ..12 => 1,
            12..16 => 2,
            16 => 4,
            _ => {
                let channels = self.tokens.integer("the number of policies", 2..=4)?;
                if channels == 3 {
                    let cause = "its policy head has 3 channels, and version 17 has 2 or 4";
                    return Err(Cause::Damaged(cause.to_owned()));
                }
                self.tokens.reserved(3)?;
                channels
            }
        });
        let (features, mut pooled) = self.pooling_pair(trunk)?;
        let points = self.convolution(self.graph.channels(features), channels)?;
        let points = self.apply(features, points).output;
        if self.version >= 15 {
            pooled = self.dense(pooled, None)?;
        }
        let pass = self.matrix(self.graph.channels(pooled), channels)?;
        Ok([points, self.apply(pooled, pass).output])
    }

    fn value_head(&mut self, trunk: Tensor) -> Result<[Tensor; 3], Cause> {
        self.tokens.name()?;
        if self.version >= 17 {
            self.tokens.reserved(3)?;
        }
        let features = self.normed_convolution(trunk)?;
        let pooled = self.graph.pool(features, Pooling::MeanBySize);
        let hidden = self.dense(pooled, None)?;
        let value = self.dense(hidden, Some(3))?;
        let score = self.dense(hidden, Some(if self.version >= 9 { 6 } else { 4 }))?;
        let ownership = self.convolution(self.graph.channels(features), Some(1))?;
        Ok([value, score, self.apply(features, ownership).output])
    }
}
