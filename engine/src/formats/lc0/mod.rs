//! lc0's convolutional networks.

mod layers;
pub mod moves;
mod wire;

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use prost::Message;
use prost::bytes::Bytes;

use self::layers::Lowering;
use self::wire::{Block, Body, Kinds};
use super::packaging::Stream;
use super::weights::Tally;
use super::{Cause, ChessSpec, Network, Spec, limits};
use crate::graph::Activation::{self, Identity, Mish, Relu, Tanh};
use crate::graph::{Graph, Pooling, Size, Tensor};

/// The file holds no name, so the network takes that of `file`.
pub fn read(file: &str, stream: Stream<'_>) -> Result<Network, Cause> {
    let (kinds, body) = parse(stream)?;
    let spec = ChessSpec {
        input_format: kinds.input,
        convolutional_policy: kinds.policy == 2,
        wdl: kinds.value == 2,
    };
    let activation = if kinds.activation == 1 { Mish } else { Relu };
    let graph = Graph::new(Size::square(8), ChessSpec::PLANES, 0);
    let mut net = Lowering { graph, tally: Tally::default(), statistics: 0, layer: "input".into() };

    let mut trunk = net.convolution(Graph::SPATIAL, &body.stem, 3, None, activation)?.output;
    for (index, block) in body.blocks.iter().enumerate() {
        net.layer = format!("block {index}");
        trunk = net.block(trunk, block, activation)?;
    }
    let policy = net.policy_head(trunk, &body, &spec, activation)?;
    let value = net.value_head(trunk, &body, &spec, activation)?;
    net.graph.outputs = vec![policy, value];
    if kinds.moves_left == 1 {
        let moves_left = net.moves_left_head(trunk, &body, activation)?;
        net.graph.outputs.push(moves_left);
    }

    let excited = body.blocks.iter().any(|block| block.excitation.is_some());
    let description = format!(
        "{} {} blocks of {} channels, {} policy, {} value",
        body.blocks.len(),
        if excited { "squeeze-excitation" } else { "plain" },
        net.graph.channels(trunk),
        if spec.convolutional_policy { "convolutional" } else { "dense" },
        if spec.wdl { "win-draw-loss" } else { "scalar" },
    );
    let name = Path::new(file).file_name().and_then(|name| name.to_str()).unwrap_or(file);
    Ok(Network {
        name: name.trim_end_matches(".gz").trim_end_matches(".pb").to_owned(),
        format: "lc0",
        description,
        parameters: net.tally.count - net.statistics,
        digest: net.tally.digest,
        spec: Spec::Chess(spec),
        graph: Arc::new(net.graph),
    })
}

fn parse(stream: Stream<'_>) -> Result<(Kinds, Body), Cause> {
    let mut bytes = Vec::new();
    if stream.take(limits::LC0_BYTES + 1).read_to_end(&mut bytes)? as u64 > limits::LC0_BYTES {
        let limit = limits::LC0_BYTES >> 20;
        return Err(Cause::TooLarge(format!(
            "it passes the limit of {limit} MiB for lc0 networks"
        )));
    }
    let file: wire::File = decode(bytes.into())?;
    let kinds = supported(file.format.and_then(|format| format.kinds), file.onnx.is_some())?;
    let body = file.body.ok_or_else(|| Cause::cut_short("it holds no weights"))?;
    if decode::<wire::Census>(body.clone())?.blocks.len() > limits::BLOCKS {
        return Err(Cause::TooLarge(format!("it passes the limit of {} blocks", limits::BLOCKS)));
    }
    let body: Body = decode(body)?;
    if body.encoder.is_some() {
        return Err(Cause::Unsupported(ATTENTION.to_owned()));
    }
    Ok((kinds, body))
}

fn decode<M: Message + Default>(bytes: Bytes) -> Result<M, Cause> {
    M::decode(bytes).map_err(|error| {
        Cause::Damaged(format!("this lc0 network is cut short or corrupt ({error})"))
    })
}

const ATTENTION: &str = "lc0's attention networks are";

/// The kinds, with the defaults of the files that were written before each field existed.
fn supported(kinds: Option<Kinds>, onnx: bool) -> Result<Kinds, Cause> {
    let mut kinds = kinds.unwrap_or(Kinds { input: 1, structure: 1, ..Kinds::default() });
    if matches!(kinds.structure, 1 | 2) {
        (kinds.policy, kinds.value) = (1, 1);
    }
    let Kinds { input, structure, policy, value, moves_left, activation } = kinds;
    Err(Cause::Unsupported(match () {
        () if onnx || structure == 5 => "lc0's ONNX networks are".to_owned(),
        () if matches!(structure, 6 | 7 | 134) => ATTENTION.to_owned(),
        () if policy == 3 => "lc0's networks with an attention policy head are".to_owned(),
        () if !matches!(structure, 1..=4) => format!("lc0's network structure {structure} is"),
        () if !matches!(input, 1..=5 | 132 | 133) => format!("lc0's input format {input} is"),
        () if !matches!(policy, 1 | 2) => format!("lc0's policy format {policy} is"),
        () if !matches!(value, 1 | 2) => format!("lc0's value format {value} is"),
        () if moves_left > 1 => format!("lc0's moves-left format {moves_left} is"),
        () if activation > 1 => format!("lc0's default activation {activation} is"),
        () => return Ok(kinds),
    }))
}

type Lowered = Result<Tensor, Cause>;

impl Lowering {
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

    fn policy_head(
        &mut self,
        trunk: Tensor,
        body: &Body,
        spec: &ChessSpec,
        f: Activation,
    ) -> Lowered {
        self.layer = "policy head".to_owned();
        if spec.convolutional_policy {
            let hidden = self.convolution(trunk, &body.policy_hidden, 3, None, f)?.output;
            Ok(self.convolution(hidden, &body.policy, 3, Some(moves::PLANES), Identity)?.output)
        } else {
            let hidden = self.convolution(trunk, &body.policy, 1, None, f)?.output;
            let last = [&body.policy_matrix, &body.policy_bias];
            self.dense(hidden, last, Some(moves::MOVES), Identity)
        }
    }

    fn value_head(
        &mut self,
        trunk: Tensor,
        body: &Body,
        spec: &ChessSpec,
        f: Activation,
    ) -> Lowered {
        self.layer = "value head".to_owned();
        let planes = self.convolution(trunk, &body.value, 1, None, f)?.output;
        let hidden = [&body.value_hidden_matrix, &body.value_hidden_bias];
        let hidden = self.dense(planes, hidden, None, f)?;
        let (outputs, last) = if spec.wdl { (3, Identity) } else { (1, Tanh) };
        self.dense(hidden, [&body.value_matrix, &body.value_bias], Some(outputs), last)
    }

    fn moves_left_head(&mut self, trunk: Tensor, body: &Body, f: Activation) -> Lowered {
        self.layer = "moves-left head".to_owned();
        let planes = self.convolution(trunk, &body.moves_left, 1, None, f)?.output;
        let hidden = [&body.moves_left_hidden_matrix, &body.moves_left_hidden_bias];
        let hidden = self.dense(planes, hidden, None, f)?;
        self.dense(hidden, [&body.moves_left_matrix, &body.moves_left_bias], Some(1), Relu)
    }
}
