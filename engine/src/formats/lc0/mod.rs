//! lc0's networks.

mod heads;
mod kinds;
mod layers;
pub mod moves;
mod transformer;
mod wire;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use prost::Message;
use prost::bytes::Bytes;

use self::kinds::Architecture;
use self::layers::{Lowered, Lowering};
use self::wire::{Block, Body};
use super::packaging::Stream;
use super::weights::Tally;
use super::{Cause, ChessPolicy, ChessSpec, Network, Spec, limits};
use crate::graph::Activation::{self, Identity};
use crate::graph::{Graph, Pooling, Size, Tensor};

/// The file holds no name, so the network takes that of `file`.
pub fn read(file: &str, stream: Stream<'_>) -> Result<Network, Cause> {
    let (kind, body) = parse(stream)?;
    let mut net = Lowering {
        graph: Graph::new(Size::square(8), ChessSpec::PLANES, 0),
        tally: Tally::default(),
        uncounted: 0,
        has_smolgen: false,
        layer: "input".to_owned(),
    };
    let trunk = match kind.transformer {
        Some(transformer) => net.transformer(&body, transformer, kind.activation)?,
        None => net.tower(&body, kind.activation)?,
    };
    let policy = net.policy_head(trunk, &body, &kind)?;
    let value = net.value_head(trunk, &body, &kind)?;
    net.graph.outputs = vec![policy, value];
    if kind.moves_left {
        let moves_left = net.moves_left_head(trunk, &body, &kind)?;
        net.graph.outputs.push(moves_left);
    }

    let excited = body.blocks.iter().any(|block| block.excitation.is_some());
    let (blocks, block) = match kind.transformer {
        Some(_) if net.has_smolgen => (body.encoders.len(), "smolgen transformer"),
        Some(_) => (body.encoders.len(), "transformer"),
        None => (body.blocks.len(), if excited { "squeeze-excitation" } else { "plain" }),
    };
    let description = format!(
        "{blocks} {block} blocks of {} channels, {} policy, {} value",
        net.graph.channels(trunk),
        match kind.spec.policy {
            ChessPolicy::Dense => "dense",
            ChessPolicy::Convolutional => "convolutional",
            ChessPolicy::Attention => "attention",
        },
        if kind.spec.wdl { "win-draw-loss" } else { "scalar" },
    );
    let name = Path::new(file).file_name().and_then(|name| name.to_str()).unwrap_or(file);
    Ok(Network {
        name: name.trim_end_matches(".gz").trim_end_matches(".pb").to_owned(),
        format: "lc0",
        description,
        parameters: net.tally.count - net.uncounted,
        digest: net.tally.digest,
        spec: Spec::Chess(kind.spec),
        graph: Arc::new(net.graph),
    })
}

fn parse(stream: Stream<'_>) -> Result<(Architecture, Body), Cause> {
    let mut bytes = Vec::new();
    if stream.take(limits::LC0_BYTES + 1).read_to_end(&mut bytes)? as u64 > limits::LC0_BYTES {
        let limit = limits::LC0_BYTES >> 20;
        return Err(Cause::TooLarge(format!(
            "it passes the limit of {limit} MiB for lc0 networks"
        )));
    }
    let file: wire::File = decode(bytes.into())?;
    let kinds = file.format.and_then(|format| format.kinds);
    if file.onnx.is_some() || kinds.as_ref().is_some_and(|kinds| kinds.structure == 5) {
        return Err(Cause::Unsupported("lc0's ONNX networks are".to_owned()));
    }
    let body = file.body.ok_or_else(|| Cause::cut_short("it holds no weights"))?;
    if decode::<wire::Census>(body.clone())?.total() > limits::BLOCKS {
        return Err(Cause::TooLarge(format!("it passes the limit of {} blocks", limits::BLOCKS)));
    }
    let mut body: Body = decode(body)?;
    let architecture = Architecture::of(kinds, &body)?;
    body.choose_heads();
    Ok((architecture, body))
}

fn decode<M: Message + Default>(bytes: Bytes) -> Result<M, Cause> {
    M::decode(bytes).map_err(|error| {
        Cause::Damaged(format!("this lc0 network is cut short or corrupt ({error})"))
    })
}

impl Lowering {
    /// A body of residual blocks.
    fn tower(&mut self, body: &Body, activation: Activation) -> Lowered {
        let mut trunk = self.convolution(Graph::SPATIAL, &body.stem, 3, None, activation)?.output;
        for (index, block) in body.blocks.iter().enumerate() {
            self.layer = format!("block {index}");
            trunk = self.block(trunk, block, activation)?;
        }
        Ok(trunk)
    }

    fn block(&mut self, trunk: Tensor, block: &Block, activation: Activation) -> Lowered {
        let channels = self.graph.channels(trunk);
        let middle = self.convolution(trunk, &block.first, 3, Some(channels), activation)?.output;
        let last = self.convolution(middle, &block.second, 3, Some(channels), Identity)?;
        let Some(unit) = &block.excitation else {
            (last.residual, last.activation) = (Some(trunk), activation);
            return Ok(last.output);
        };
        let last = last.output;
        let pooled = self.graph.pool(last, Pooling::Mean);
        let hidden =
            self.dense(pooled, [&unit.hidden_matrix, &unit.hidden_bias], None, activation)?;
        let gates = [&unit.gate_matrix, &unit.gate_bias];
        let gates = self.dense(hidden, gates, Some(2 * channels), Identity)?;
        Ok(self.graph.excite(last, gates, trunk, activation))
    }
}
