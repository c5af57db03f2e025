//! Networks in KataGo's format.

use std::fmt::Display;
use std::io::Write;
use std::ops::Range;

use super::Random;

#[derive(Clone, Debug)]
pub enum Block {
    Plain,
    Pooling,
    Bottleneck(Vec<Block>),
    Attention { heads: usize, kv_heads: usize, key_dim: usize, value_dim: usize, rope: Rope },
    FeedForward,
}

#[derive(Clone, Copy, Debug)]
pub enum Rope {
    None,
    Fixed,
    Learned,
}

/// The norm at the end of the trunk. The RMS ones need version 15.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tip {
    Batch,
    RmsByPoint,
    RmsByBoard,
}

#[derive(Clone, Debug)]
pub struct Recipe {
    pub seed: u64,
    pub version: u32,
    pub channels: usize,
    pub blocks: Vec<Block>,
    /// `RELU`, `MISH`, `SILU` or `IDENTITY`. Versions before 11 have only the first.
    pub activation: &'static str,
    pub tip: Tip,
    /// Whether a version 17 policy head has the two action values.
    pub action_values: bool,
    /// Whether it has a human-SL network's encoder, which needs version 15.
    pub is_human: bool,
    pub text: bool,
}

pub struct Generated {
    pub bytes: Vec<u8>,
    /// Where each block of weights is in `bytes`.
    pub spans: Vec<Range<usize>>,
    pub weights: Vec<f32>,
}

impl Generated {
    /// What `Network::digest` must be.
    pub fn digest(&self) -> u64 {
        let step =
            |hash: u64, x: &f32| (hash ^ u64::from(x.to_bits())).wrapping_mul(0x100_0000_01b3);
        self.weights.iter().fold(0xcbf2_9ce4_8422_2325, step)
    }
}

impl Recipe {
    /// Every convolutional kind of block. With version 15, it is the embedded network.
    pub fn convolutional(version: u32) -> Self {
        let inner = vec![Block::Plain, Block::Pooling];
        Self {
            seed: version.into(),
            version,
            channels: 16,
            blocks: vec![Block::Plain, Block::Pooling, Block::Bottleneck(inner)],
            activation: "MISH",
            tip: Tip::Batch,
            action_values: false,
            is_human: false,
            text: false,
        }
    }

    /// Attention with each kind of rotation and grouping, alone and inside a bottleneck.
    pub fn transformer(version: u32) -> Self {
        let attention = |heads, kv_heads, key_dim, value_dim, rope| Block::Attention {
            heads,
            kv_heads,
            key_dim,
            value_dim,
            rope,
        };
        let inner = vec![attention(2, 2, 8, 8, Rope::Fixed), Block::FeedForward];
        let blocks = vec![
            attention(4, 2, 6, 5, Rope::Learned),
            Block::FeedForward,
            Block::Bottleneck(inner),
            attention(3, 1, 4, 4, Rope::None),
            Block::Pooling,
        ];
        Self { blocks, ..Self::convolutional(version) }
    }

    pub fn generate(&self) -> Generated {
        let out = Generated { bytes: Vec::new(), spans: Vec::new(), weights: Vec::new() };
        let mut writer = Writer { recipe: self, random: Random(self.seed), layers: 0, out };
        writer.header();
        writer.trunk();
        writer.policy_head();
        writer.value_head();
        writer.out
    }
}

struct Writer<'a> {
    recipe: &'a Recipe,
    random: Random,
    layers: usize,
    out: Generated,
}

impl Writer<'_> {
    fn lines(&mut self, words: &[impl Display]) {
        words.iter().for_each(|word| writeln!(self.out.bytes, "{word}").unwrap());
    }

    fn layer(&mut self, kind: &str, numbers: &[usize]) {
        self.layers += 1;
        self.lines(&[format!("{kind}{}", self.layers)]);
        self.lines(numbers);
    }

    fn floats(&mut self, count: usize, centre: f32, spread: f32) {
        let floats: Vec<f32> = (0..count).map(|_| self.random.around(centre, spread)).collect();
        let bytes = &mut self.out.bytes;
        bytes.extend(if self.recipe.text { "" } else { "@BIN@" }.bytes());
        let start = bytes.len();
        for float in &floats {
            if self.recipe.text {
                write!(bytes, "{float} ").unwrap();
            } else {
                bytes.extend(float.to_le_bytes());
            }
        }
        self.out.spans.push(start..bytes.len());
        bytes.push(b'\n');
        self.out.weights.extend(floats);
    }

    /// With a `gain` of 1, outputs vary as much as inputs.
    fn convolution(&mut self, size: usize, inputs: usize, outputs: usize, gain: f32) {
        self.layer("conv", &[size, size, inputs, outputs, 1, 1]);
        let fan_in = size * size * inputs;
        self.floats(fan_in * outputs, 0.0, gain * (3.0 / fan_in as f32).sqrt());
    }

    fn matrix(&mut self, inputs: usize, outputs: usize, gain: f32) {
        self.layer("matrix", &[inputs, outputs]);
        self.floats(inputs * outputs, 0.0, gain * (3.0 / inputs as f32).sqrt());
    }

    fn dense(&mut self, inputs: usize, outputs: usize, gain: f32) {
        self.matrix(inputs, outputs, gain);
        self.layer("bias", &[outputs]);
        self.floats(outputs, 0.0, 0.2);
    }

    fn activation(&mut self) {
        self.layer("activation", &[]);
        if self.recipe.version >= 11 {
            self.lines(&[format!("ACTIVATION_{}", self.recipe.activation)]);
        }
    }

    fn norm(&mut self, channels: usize) {
        self.layer("norm", &[channels]);
        let (scale, bias) = (!self.layers.is_multiple_of(3), !self.layers.is_multiple_of(5));
        self.lines(&[0.001, f64::from(scale), f64::from(bias)]);
        self.floats(channels, 0.0, 0.2);
        self.floats(channels, 1.0, 0.4);
        if scale {
            self.floats(channels, 1.0, 0.3);
        }
        if bias {
            self.floats(channels, 0.0, 0.2);
        }
        self.activation();
    }

    fn transformer_norm(&mut self, channels: usize) {
        self.layer("rms", &[channels]);
        self.lines(&["1e-06"]);
        self.floats(channels, 1.0, 0.3);
    }

    fn header(&mut self) {
        let Recipe { version, seed, .. } = *self.recipe;
        self.lines(&[format!("clforge-v{version}-s{seed}")]);
        self.lines(&[version, 22, 19]);
        if version >= 13 {
            // All different, so that a reader that confuses two of them is caught.
            self.lines(&[18.0, 21.0, 17.0, 23.0, 45.0, 0.3, 120.0]);
        }
        if version >= 15 {
            self.lines(&[u8::from(self.recipe.is_human), 0, 0, 0, 0, 0, 0, 0]);
        }
    }

    fn trunk(&mut self) {
        let Recipe { version, channels, tip, ref blocks, .. } = *self.recipe;
        self.layer("trunk", &[blocks.len(), channels, channels, channels, channels, channels]);
        if version >= 15 {
            self.lines(&[u8::from(tip != Tip::Batch), 0, 0, 0, 0, 0]);
        }
        self.convolution(5, 22, channels, 2.5);
        self.matrix(19, channels, 1.0);
        if self.recipe.is_human {
            self.layer("encoder", &[192]);
            for (inputs, outputs) in [(192, 24), (24, 20)] {
                self.dense(inputs, outputs, 2.0);
                self.activation();
            }
            self.matrix(20, channels, 2.0);
        }
        self.blocks(blocks, channels);
        if tip == Tip::Batch {
            return self.norm(channels);
        }
        self.layer("rms", &[channels]);
        self.lines(&[0.0001, f64::from(tip == Tip::RmsByBoard), 0.0]);
        self.floats(channels, 1.0, 0.3);
        self.floats(channels, 0.0, 0.2);
        self.activation();
    }

    fn blocks(&mut self, blocks: &[Block], channels: usize) {
        let half = channels.div_ceil(2);
        for block in blocks {
            match *block {
                Block::Plain => {
                    self.layer("ordinary_block\nblock", &[]);
                    for gain in [1.4, 0.7] {
                        self.norm(channels);
                        self.convolution(3, channels, channels, gain);
                    }
                }
                Block::Pooling => {
                    self.layer("gpool_block\nblock", &[]);
                    self.norm(channels);
                    self.pooling_pair(3, channels, half + 2, half);
                    self.convolution(3, half + 2, channels, 0.7);
                }
                Block::Bottleneck(ref inner) => {
                    self.layer("nested_bottleneck_block\nblock", &[inner.len()]);
                    self.norm(channels);
                    self.convolution(1, channels, half, 1.4);
                    self.blocks(inner, half);
                    self.norm(half);
                    self.convolution(1, half, channels, 0.7);
                }
                Block::Attention { heads, kv_heads, key_dim, value_dim, rope } => {
                    self.attention(channels, [heads, kv_heads, key_dim, value_dim], rope);
                }
                Block::FeedForward => {
                    self.layer("transformer_ffn_block\nblock", &[channels, 3 * half, 1]);
                    self.transformer_norm(channels);
                    self.matrix(channels, 3 * half, 1.0);
                    self.matrix(channels, 3 * half, 1.0);
                    self.matrix(3 * half, channels, 1.0);
                }
            }
        }
    }

    fn pooling_pair(&mut self, size: usize, inputs: usize, regular: usize, pooled: usize) {
        self.convolution(size, inputs, regular, 1.4);
        self.convolution(size, inputs, pooled, 1.0);
        self.norm(pooled);
        self.matrix(3 * pooled, regular, 0.4);
        self.norm(regular);
    }

    fn attention(&mut self, channels: usize, dimensions: [usize; 4], rope: Rope) {
        let [heads, kv_heads, key_dim, value_dim] = dimensions;
        self.layer("transformer_attention_block\nblock", &dimensions);
        let flags = [!matches!(rope, Rope::None), matches!(rope, Rope::Learned)];
        self.lines(&flags.map(u8::from));
        self.transformer_norm(channels);
        self.matrix(channels, heads * key_dim, 1.6);
        self.matrix(channels, kv_heads * key_dim, 1.6);
        self.matrix(channels, kv_heads * value_dim, 1.0);
        self.matrix(heads * value_dim, channels, 1.0);
        match rope {
            Rope::None => {}
            Rope::Fixed => self.layer("theta", &[100]),
            Rope::Learned => {
                self.layer("frequencies", &[kv_heads, key_dim / 2, 2]);
                self.floats(kv_heads * key_dim, 0.0, 1.0);
            }
        }
    }

    fn policy_head(&mut self) {
        let Recipe { version, channels, action_values, .. } = *self.recipe;
        let policies = match version {
            ..12 => 1,
            16 => 4,
            17.. if action_values => 4,
            _ => 2,
        };
        let options = [policies, 0, 0, 0];
        self.layer("policy", if version >= 17 { &options } else { &[] });
        self.pooling_pair(1, channels, 8, 6);
        self.convolution(1, 8, policies, 1.2);
        if version >= 15 {
            self.dense(18, 8, 0.5);
            self.activation();
        }
        self.matrix(if version >= 15 { 8 } else { 18 }, policies, 0.5);
    }

    fn value_head(&mut self) {
        let Recipe { version, channels, .. } = *self.recipe;
        self.layer("value", if version >= 17 { &[0; 3] } else { &[] });
        self.convolution(1, channels, 10, 1.2);
        self.norm(10);
        self.dense(30, 12, 2.0);
        self.activation();
        self.dense(12, 3, 1.0);
        self.dense(12, if version >= 9 { 6 } else { 4 }, 0.7);
        self.convolution(1, 10, 1, 0.7);
    }
}
