//! The fields of lc0's protocol buffer that a convolutional network uses.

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
}

/// The residual blocks of a [`Body`], counted without being stored: a file of millions of empty
/// ones would otherwise grow into gigabytes of structs.
#[derive(Message)]
pub struct Census {
    #[prost(message, repeated, tag = "2")]
    pub blocks: Vec<()>,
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
    /// The last of the attention layers, if there are any.
    #[prost(bytes = "bytes", optional, tag = "27")]
    pub encoder: Option<Bytes>,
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
