//! What a file says about its architecture, with the defaults of the files that were written
//! before each field existed.

use super::wire::{Body, Kinds};
use crate::formats::{Cause, ChessPolicy, ChessSpec};
use crate::graph::Activation::{self, Identity, Mish, Relu, Selu, Silu, SquaredRelu, Tanh};

pub struct Architecture {
    pub spec: ChessSpec,
    pub moves_left: bool,
    pub activation: Activation,
    /// `None` for a body of residual blocks.
    pub transformer: Option<Transformer>,
}

#[derive(Clone, Copy)]
pub struct Transformer {
    /// Whether a square learns of the others through a layer over all the pieces, as from BT3 on,
    /// and not through a fixed map of the moves between squares.
    pub dense_embedding: bool,
    pub smolgen: Activation,
    pub feed_forward: Activation,
}

fn unsupported<T>(what: &str, number: u32) -> Result<T, Cause> {
    Err(Cause::Unsupported(format!("lc0's {what} {number} is")))
}

impl Architecture {
    pub fn of(kinds: Option<Kinds>, body: &Body) -> Result<Self, Cause> {
        let mut kinds = kinds.unwrap_or(Kinds { input: 1, structure: 1, ..Kinds::default() });
        let is_transformer = match kinds.structure {
            1 | 2 => {
                (kinds.policy, kinds.value) = (1, 1);
                false
            }
            // The first transformers were marked as squeeze-excitation networks.
            4 if !body.encoders.is_empty() => {
                if body.smolgen_matrix.is_some() {
                    (kinds.smolgen_activation, kinds.feed_forward_activation) = (7, 8);
                }
                true
            }
            3 | 4 => false,
            6 | 7 | 134 => true,
            other => return unsupported("network structure", other),
        };
        let activation = match kinds.activation {
            0 => Relu,
            1 => Mish,
            other => return unsupported("default activation", other),
        };
        let policy = match kinds.policy {
            1 if !is_transformer => ChessPolicy::Dense,
            2 if !is_transformer => ChessPolicy::Convolutional,
            3 => ChessPolicy::Attention,
            other if is_transformer => return unsupported("transformer with policy format", other),
            other => return unsupported("policy format", other),
        };
        let Kinds { input, value, moves_left, .. } = kinds;
        match () {
            () if !matches!(input, 1..=5 | 132 | 133) => unsupported("input format", input),
            () if !matches!(value, 1 | 2) => unsupported("value format", value),
            () if moves_left > 1 => unsupported("moves-left format", moves_left),
            () => Ok(Self {
                spec: ChessSpec { input_format: input, policy, wdl: value == 2 },
                moves_left: moves_left == 1,
                activation,
                transformer: (is_transformer.then(|| Transformer::of(&kinds, body, activation)))
                    .transpose()?,
            }),
        }
    }
}

impl Transformer {
    fn of(kinds: &Kinds, body: &Body, default: Activation) -> Result<Self, Cause> {
        if !body.blocks.is_empty() {
            return Err(Cause::Unsupported("lc0's transformers with residual blocks are".into()));
        }
        if kinds.embedding > 2 {
            return unsupported("input embedding", kinds.embedding);
        }
        let activation = |number| match number {
            0 => Ok(default),
            1 => Ok(Mish),
            2 => Ok(Relu),
            3 => Ok(Identity),
            4 => Ok(Tanh),
            6 => Ok(Selu),
            7 => Ok(Silu),
            8 => Ok(SquaredRelu),
            other => unsupported("activation", other),
        };
        // The first networks with several heads did not say so, nor name their embedding.
        let is_unmarked = matches!(kinds.structure, 4 | 6)
            && body.policy_heads.is_some()
            && body.value_heads.is_some();
        Ok(Self {
            dense_embedding: kinds.embedding == 2 || is_unmarked,
            smolgen: activation(kinds.smolgen_activation)?,
            feed_forward: activation(kinds.feed_forward_activation)?,
        })
    }
}
