//! The fields of lc0's protocol buffer that the engine uses.

use prost::Message;
use prost::bytes::Bytes;

#[derive(Message)]
pub struct File {
    #[prost(message, optional, tag = "4")]
    pub format: Option<Format>,
    #[prost(bytes = "bytes", optional, tag = "10")]
    pub body: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "11")]
    pub onnx: Option<Bytes>,
}

#[derive(Message)]
pub struct Format {
    #[prost(message, optional, tag = "2")]
    pub kinds: Option<Kinds>,
}

#[derive(Message)]
pub struct Kinds {
    #[prost(uint32, tag = "1")]
    pub input: u32,
    #[prost(uint32, tag = "3")]
    pub structure: u32,
    #[prost(uint32, tag = "4")]
    pub policy: u32,
    #[prost(uint32, tag = "5")]
    pub value: u32,
    #[prost(uint32, tag = "6")]
    pub moves_left: u32,
    #[prost(uint32, tag = "7")]
    pub activation: u32,
    #[prost(uint32, tag = "8")]
    pub smolgen_activation: u32,
    #[prost(uint32, tag = "9")]
    pub feed_forward_activation: u32,
    #[prost(uint32, tag = "10")]
    pub embedding: u32,
}

/// The blocks of a [`Body`], counted without being stored: a file of millions of empty ones
/// would otherwise grow into gigabytes of structs.
#[derive(Message)]
pub struct Census {
    #[prost(message, repeated, tag = "2")]
    pub blocks: Vec<()>,
    #[prost(message, repeated, tag = "27")]
    pub encoders: Vec<()>,
    #[prost(message, repeated, tag = "21")]
    pub policy_encoders: Vec<()>,
    #[prost(message, optional, tag = "45")]
    pub policy_heads: Option<HeadsCensus>,
}

#[derive(Message)]
pub struct HeadsCensus {
    #[prost(message, optional, tag = "3")]
    pub main: Option<HeadCensus>,
}

#[derive(Message)]
pub struct HeadCensus {
    #[prost(message, repeated, tag = "8")]
    pub encoders: Vec<()>,
}

impl Census {
    pub fn total(self) -> usize {
        let head = self.policy_heads.and_then(|heads| heads.main).unwrap_or_default();
        [self.blocks, self.encoders, self.policy_encoders, head.encoders].iter().map(Vec::len).sum()
    }
}

#[derive(Message)]
pub struct Body {
    #[prost(message, repeated, tag = "2")]
    pub blocks: Vec<Block>,
    #[prost(message, optional, tag = "1")]
    pub stem: Option<Convolution>,
    #[prost(message, optional, tag = "11")]
    pub policy_hidden: Option<Convolution>,
    #[prost(message, optional, tag = "3")]
    pub policy: Option<Convolution>,
    #[prost(message, optional, tag = "4")]
    pub policy_matrix: Option<Values>,
    #[prost(message, optional, tag = "5")]
    pub policy_bias: Option<Values>,
    #[prost(message, optional, tag = "6")]
    pub value: Option<Convolution>,
    #[prost(message, optional, tag = "7")]
    pub value_hidden_matrix: Option<Values>,
    #[prost(message, optional, tag = "8")]
    pub value_hidden_bias: Option<Values>,
    #[prost(message, optional, tag = "9")]
    pub value_matrix: Option<Values>,
    #[prost(message, optional, tag = "10")]
    pub value_bias: Option<Values>,
    #[prost(message, optional, tag = "12")]
    pub moves_left: Option<Convolution>,
    #[prost(message, optional, tag = "13")]
    pub moves_left_hidden_matrix: Option<Values>,
    #[prost(message, optional, tag = "14")]
    pub moves_left_hidden_bias: Option<Values>,
    #[prost(message, optional, tag = "15")]
    pub moves_left_matrix: Option<Values>,
    #[prost(message, optional, tag = "16")]
    pub moves_left_bias: Option<Values>,

    // Attention policy heads.
    #[prost(message, repeated, tag = "21")]
    pub policy_encoders: Vec<Encoder>,
    #[prost(uint32, tag = "24")]
    pub policy_encoder_heads: u32,
    #[prost(message, optional, tag = "17")]
    pub query_matrix: Option<Values>,
    #[prost(message, optional, tag = "18")]
    pub query_bias: Option<Values>,
    #[prost(message, optional, tag = "19")]
    pub key_matrix: Option<Values>,
    #[prost(message, optional, tag = "20")]
    pub key_bias: Option<Values>,
    #[prost(message, optional, tag = "22")]
    pub promotion_matrix: Option<Values>,

    // Transformer bodies.
    #[prost(message, optional, tag = "37")]
    pub placement_matrix: Option<Values>,
    #[prost(message, optional, tag = "38")]
    pub placement_bias: Option<Values>,
    #[prost(message, optional, tag = "25")]
    pub embedding_matrix: Option<Values>,
    #[prost(message, optional, tag = "26")]
    pub embedding_bias: Option<Values>,
    #[prost(message, optional, tag = "39")]
    pub embedding_norm_scale: Option<Values>,
    #[prost(message, optional, tag = "40")]
    pub embedding_norm_bias: Option<Values>,
    #[prost(message, optional, tag = "33")]
    pub gate_scale: Option<Values>,
    #[prost(message, optional, tag = "34")]
    pub gate_bias: Option<Values>,
    #[prost(message, optional, tag = "41")]
    pub embedding_feed_forward: Option<FeedForward>,
    #[prost(message, optional, tag = "42")]
    pub embedding_last_norm_scale: Option<Values>,
    #[prost(message, optional, tag = "43")]
    pub embedding_last_norm_bias: Option<Values>,
    #[prost(message, repeated, tag = "27")]
    pub encoders: Vec<Encoder>,
    #[prost(uint32, tag = "28")]
    pub encoder_heads: u32,
    #[prost(message, optional, tag = "35")]
    pub smolgen_matrix: Option<Values>,
    #[prost(message, optional, tag = "29")]
    pub value_embedding_matrix: Option<Values>,
    #[prost(message, optional, tag = "30")]
    pub value_embedding_bias: Option<Values>,
    #[prost(message, optional, tag = "31")]
    pub moves_left_embedding_matrix: Option<Values>,
    #[prost(message, optional, tag = "32")]
    pub moves_left_embedding_bias: Option<Values>,
    #[prost(message, optional, tag = "44")]
    pub value_heads: Option<ValueHeads>,
    #[prost(message, optional, tag = "45")]
    pub policy_heads: Option<PolicyHeads>,
}

impl Body {
    /// Of a network with several heads of a kind, puts those that lc0 plays with by default where
    /// other networks have their only ones.
    pub fn choose_heads(&mut self) {
        if let Some(heads) = self.policy_heads.take() {
            let main = heads.main.unwrap_or_default();
            let own = main.embedding_matrix.as_ref().is_some_and(|own| !own.bytes.is_empty());
            if own {
                (self.policy_matrix, self.policy_bias) =
                    (main.embedding_matrix, main.embedding_bias);
            } else if heads.embedding_matrix.is_some() {
                (self.policy_matrix, self.policy_bias) =
                    (heads.embedding_matrix, heads.embedding_bias);
            }
            (self.query_matrix, self.query_bias) = (main.query_matrix, main.query_bias);
            (self.key_matrix, self.key_bias) = (main.key_matrix, main.key_bias);
            (self.policy_encoders, self.policy_encoder_heads) = (main.encoders, main.encoder_heads);
            self.promotion_matrix = main.promotion_matrix;
        }
        if let Some(main) = self.value_heads.take().and_then(|heads| heads.main) {
            self.value_embedding_matrix = main.embedding_matrix;
            self.value_embedding_bias = main.embedding_bias;
            (self.value_hidden_matrix, self.value_hidden_bias) =
                (main.hidden_matrix, main.hidden_bias);
            (self.value_matrix, self.value_bias) = (main.last_matrix, main.last_bias);
        }
    }
}

#[derive(Message)]
pub struct PolicyHeads {
    #[prost(message, optional, tag = "1")]
    pub embedding_matrix: Option<Values>,
    #[prost(message, optional, tag = "2")]
    pub embedding_bias: Option<Values>,
    /// `vanilla`
    #[prost(message, optional, tag = "3")]
    pub main: Option<PolicyHead>,
}

#[derive(Message)]
pub struct PolicyHead {
    #[prost(message, optional, tag = "1")]
    pub embedding_matrix: Option<Values>,
    #[prost(message, optional, tag = "2")]
    pub embedding_bias: Option<Values>,
    #[prost(message, optional, tag = "3")]
    pub query_matrix: Option<Values>,
    #[prost(message, optional, tag = "4")]
    pub query_bias: Option<Values>,
    #[prost(message, optional, tag = "5")]
    pub key_matrix: Option<Values>,
    #[prost(message, optional, tag = "6")]
    pub key_bias: Option<Values>,
    #[prost(message, optional, tag = "7")]
    pub promotion_matrix: Option<Values>,
    #[prost(message, repeated, tag = "8")]
    pub encoders: Vec<Encoder>,
    #[prost(uint32, tag = "9")]
    pub encoder_heads: u32,
}

#[derive(Message)]
pub struct ValueHeads {
    /// `winner`
    #[prost(message, optional, tag = "1")]
    pub main: Option<ValueHead>,
}

#[derive(Message)]
pub struct ValueHead {
    #[prost(message, optional, tag = "1")]
    pub embedding_matrix: Option<Values>,
    #[prost(message, optional, tag = "2")]
    pub embedding_bias: Option<Values>,
    #[prost(message, optional, tag = "3")]
    pub hidden_matrix: Option<Values>,
    #[prost(message, optional, tag = "4")]
    pub hidden_bias: Option<Values>,
    #[prost(message, optional, tag = "5")]
    pub last_matrix: Option<Values>,
    #[prost(message, optional, tag = "6")]
    pub last_bias: Option<Values>,
}

#[derive(Message)]
pub struct Encoder {
    #[prost(message, optional, tag = "1")]
    pub attention: Option<Attention>,
    #[prost(message, optional, tag = "2")]
    pub first_norm_scale: Option<Values>,
    #[prost(message, optional, tag = "3")]
    pub first_norm_bias: Option<Values>,
    #[prost(message, optional, tag = "4")]
    pub feed_forward: Option<FeedForward>,
    #[prost(message, optional, tag = "5")]
    pub second_norm_scale: Option<Values>,
    #[prost(message, optional, tag = "6")]
    pub second_norm_bias: Option<Values>,
}

#[derive(Message)]
pub struct Attention {
    #[prost(message, optional, tag = "1")]
    pub query_matrix: Option<Values>,
    #[prost(message, optional, tag = "2")]
    pub query_bias: Option<Values>,
    #[prost(message, optional, tag = "3")]
    pub key_matrix: Option<Values>,
    #[prost(message, optional, tag = "4")]
    pub key_bias: Option<Values>,
    #[prost(message, optional, tag = "5")]
    pub value_matrix: Option<Values>,
    #[prost(message, optional, tag = "6")]
    pub value_bias: Option<Values>,
    #[prost(message, optional, tag = "7")]
    pub last_matrix: Option<Values>,
    #[prost(message, optional, tag = "8")]
    pub last_bias: Option<Values>,
    #[prost(message, optional, tag = "9")]
    pub smolgen: Option<Smolgen>,
    /// Relative position encodings, which lc0 itself does not run.
    #[prost(message, optional, tag = "10")]
    pub relative_queries: Option<()>,
    #[prost(message, optional, tag = "11")]
    pub relative_keys: Option<()>,
    #[prost(message, optional, tag = "12")]
    pub relative_values: Option<()>,
}

/// What makes the biases of an encoder's attention from the whole board.
#[derive(Message)]
pub struct Smolgen {
    #[prost(message, optional, tag = "1")]
    pub compression: Option<Values>,
    #[prost(message, optional, tag = "2")]
    pub first_matrix: Option<Values>,
    #[prost(message, optional, tag = "3")]
    pub first_bias: Option<Values>,
    #[prost(message, optional, tag = "4")]
    pub first_norm_scale: Option<Values>,
    #[prost(message, optional, tag = "5")]
    pub first_norm_bias: Option<Values>,
    #[prost(message, optional, tag = "6")]
    pub second_matrix: Option<Values>,
    #[prost(message, optional, tag = "7")]
    pub second_bias: Option<Values>,
    #[prost(message, optional, tag = "8")]
    pub second_norm_scale: Option<Values>,
    #[prost(message, optional, tag = "9")]
    pub second_norm_bias: Option<Values>,
}

#[derive(Message)]
pub struct FeedForward {
    #[prost(message, optional, tag = "1")]
    pub first_matrix: Option<Values>,
    #[prost(message, optional, tag = "2")]
    pub first_bias: Option<Values>,
    #[prost(message, optional, tag = "3")]
    pub second_matrix: Option<Values>,
    #[prost(message, optional, tag = "4")]
    pub second_bias: Option<Values>,
}

#[derive(Message)]
pub struct Block {
    #[prost(message, optional, tag = "1")]
    pub first: Option<Convolution>,
    #[prost(message, optional, tag = "2")]
    pub second: Option<Convolution>,
    #[prost(message, optional, tag = "3")]
    pub excitation: Option<Excitation>,
}

#[derive(Message)]
pub struct Convolution {
    /// `[output][input][y][x]`
    #[prost(message, optional, tag = "1")]
    pub filter: Option<Values>,
    #[prost(message, optional, tag = "2")]
    pub bias: Option<Values>,
    #[prost(message, optional, tag = "3")]
    pub norm_mean: Option<Values>,
    #[prost(message, optional, tag = "4")]
    pub norm_variance: Option<Values>,
    #[prost(message, optional, tag = "5")]
    pub norm_scale: Option<Values>,
    #[prost(message, optional, tag = "6")]
    pub norm_bias: Option<Values>,
}

#[derive(Message)]
pub struct Excitation {
    #[prost(message, optional, tag = "1")]
    pub hidden_matrix: Option<Values>,
    #[prost(message, optional, tag = "2")]
    pub hidden_bias: Option<Values>,
    #[prost(message, optional, tag = "3")]
    pub gate_matrix: Option<Values>,
    #[prost(message, optional, tag = "4")]
    pub gate_bias: Option<Values>,
}

#[derive(Message)]
pub struct Values {
    #[prost(float, tag = "1")]
    pub least: f32,
    #[prost(float, tag = "2")]
    pub most: f32,
    #[prost(bytes = "bytes", tag = "3")]
    pub bytes: Bytes,
    /// 0 or 1: 16-bit steps from `least` to `most`. 2: half floats. 3: bfloat16. 4: floats.
    #[prost(uint32, tag = "4")]
    pub encoding: u32,
}
