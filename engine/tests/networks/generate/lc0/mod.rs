//! Networks in lc0's format, a protocol buffer. The numbers are those of its fields.

mod attention;

use self::attention::{POLICY, SINGLE};
use super::Random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Encoding {
    /// 16-bit steps between two bounds, as in every published network.
    Linear = 1,
    Half = 2,
    Brain = 3,
    Single = 4,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy {
    Dense,
    Convolutional,
    Attention { encoders: usize },
}

/// What takes the place of the residual blocks.
#[derive(Clone, Copy, Debug)]
pub struct Transformer {
    /// lc0's number for it. The first transformers have 4, like squeeze-excitation networks.
    pub structure: u64,
    pub smolgen: bool,
    pub gates: bool,
    /// As from BT3 on: the dense embedding, and several heads of each kind.
    pub late: bool,
    /// lc0's numbers for those of smolgen and of the feed-forward layers.
    pub activations: [u64; 2],
}

impl Transformer {
    pub const T1: Self =
        Self { structure: 6, smolgen: true, gates: true, late: false, activations: [7, 8] };
    pub const BT4: Self = Self { structure: 7, late: true, activations: [7, 0], ..Self::T1 };
}

#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub channels: usize,
    pub excitation: bool,
    pub transformer: Option<Transformer>,
    pub policy: Policy,
    pub wdl: bool,
    pub moves_left: bool,
    pub mish: bool,
    /// Whether convolutions keep their batch norms, or have them folded into a bias.
    pub norms: bool,
    /// The first files state no heads, and their norms have no scale.
    pub early: bool,
    pub input_format: u64,
    pub encoding: Encoding,
}

impl Recipe {
    pub const MODERN: Self = Self {
        channels: 8,
        excitation: true,
        transformer: None,
        policy: Policy::Convolutional,
        wdl: true,
        moves_left: true,
        mish: false,
        norms: true,
        early: false,
        input_format: 1,
        encoding: Encoding::Linear,
    };

    pub const fn transformer(body: Transformer) -> Self {
        let policy = Policy::Attention { encoders: 0 };
        Self { channels: 12, transformer: Some(body), policy, mish: true, ..Self::MODERN }
    }

    pub fn generate(self) -> Vec<u8> {
        self.generate_with(&[])
    }

    /// With more fields at the end of the weights.
    pub fn generate_with(self, more: &[Vec<u8>]) -> Vec<u8> {
        let mut writer = Writer { recipe: self, random: Random(7) };
        let policy = match self.policy {
            Policy::Dense => 1,
            Policy::Convolutional => 2,
            Policy::Attention { .. } => 3,
        };
        let mut kinds = vec![
            number(1, self.input_format),
            number(2, 1 + u64::from(self.wdl)),
            number(3, self.transformer.map_or(3 + u64::from(self.excitation), |it| it.structure)),
            number(4, policy),
            number(5, 1 + u64::from(self.wdl)),
            number(6, self.moves_left.into()),
            number(7, self.mish.into()),
        ];
        if let Some(Transformer { structure, late, activations, .. }) = self.transformer {
            kinds.extend([number(8, activations[0]), number(9, activations[1])]);
            kinds.extend((late && structure != 6).then(|| number(10, 2)));
        }
        let kinds = if self.early { Vec::new() } else { message(2, &kinds) };
        let version = message(3, &[number(1, 0), number(2, 21)]);
        let body = message(10, &[writer.body().concat(), more.concat()]);
        [fixed(1, 0x1c0), version, message(4, &[number(1, 1), kinds]), body].concat()
    }
}

fn varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

pub fn number(field: u64, value: u64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

pub fn fixed(field: u64, bits: u32) -> Vec<u8> {
    [varint(field << 3 | 5), bits.to_le_bytes().to_vec()].concat()
}

pub fn message(field: u64, parts: &[Vec<u8>]) -> Vec<u8> {
    let body = parts.concat();
    [varint(field << 3 | 2), varint(body.len() as u64), body].concat()
}

struct Writer {
    recipe: Recipe,
    random: Random,
}

impl Writer {
    /// Each value has at most 8 significant bits, and the steps of the linear encoding are a power
    /// of two, so that every encoding holds the same network.
    fn values(&mut self, field: u64, count: usize, centre: f32, spread: f32) -> Vec<u8> {
        let reach = (centre.abs() + 2.0 * spread).log2().ceil().exp2();
        let (least, most) = (-reach, reach - reach / 32768.0);
        let mut bytes = Vec::new();
        for _ in 0..count {
            let value = (self.random.around(centre, spread) * 1024.0).round() / 1024.0;
            let value = half::bf16::from_f32(value).to_f32();
            let step = ((value - least) / (most - least) * 65535.0).round() as u16;
            match self.recipe.encoding {
                Encoding::Linear => bytes.extend(step.to_le_bytes()),
                Encoding::Half => bytes.extend(half::f16::from_f32(value).to_le_bytes()),
                Encoding::Brain => bytes.extend(half::bf16::from_f32(value).to_le_bytes()),
                Encoding::Single => bytes.extend(value.to_le_bytes()),
            }
        }
        let mut parts =
            vec![fixed(1, least.to_bits()), fixed(2, most.to_bits()), message(3, &[bytes])];
        if self.recipe.encoding != Encoding::Linear {
            parts.push(number(4, self.recipe.encoding as u64));
        }
        message(field, &parts)
    }

    /// Weights in `field` and biases in the next. With a `gain` of 1, outputs vary as much as inputs.
    fn dense(&mut self, field: u64, inputs: usize, outputs: usize, gain: f32) -> Vec<u8> {
        let weights =
            self.values(field, inputs * outputs, 0.0, gain * (3.0 / inputs as f32).sqrt());
        [weights, self.values(field + 1, outputs, 0.1, 0.2)].concat()
    }

    /// `inputs` counts each tap of the filter.
    fn convolution(&mut self, field: u64, inputs: usize, outputs: usize, gain: f32) -> Vec<u8> {
        let mut parts = vec![self.dense(1, inputs, outputs, gain)];
        if self.recipe.norms {
            let norm = [(3, 0.0), (4, 1.0), (5, 1.0), (6, 0.0)];
            for &(field, centre) in &norm[..if self.recipe.early { 2 } else { 4 }] {
                parts.push(self.values(field, outputs, centre, 0.2));
            }
        }
        message(field, &parts)
    }

    fn body(&mut self) -> Vec<Vec<u8>> {
        let Recipe { channels, .. } = self.recipe;
        if let Some(transformer) = self.recipe.transformer {
            return self.transformer(transformer);
        }
        let mut parts = vec![self.convolution(1, 9 * 112, channels, 2.0)];
        for _ in 0..2 {
            let mut block =
                [1, 2].map(|field| self.convolution(field, 9 * channels, channels, 1.0)).to_vec();
            if self.recipe.excitation {
                block.push(message(
                    3,
                    &[self.dense(1, channels, 4, 1.0), self.dense(3, 4, 2 * channels, 0.7)],
                ));
            }
            parts.push(message(2, &block));
        }
        if let Policy::Attention { .. } = self.recipe.policy {
            parts.extend([self.dense(4, channels, POLICY, 1.0), self.attention_policy(SINGLE)]);
        } else if self.recipe.policy == Policy::Convolutional {
            parts.push(self.convolution(11, 9 * channels, channels, 1.0));
            parts.push(self.convolution(3, 9 * channels, 80, 1.2));
        } else {
            parts.extend([self.convolution(3, channels, 3, 1.2), self.dense(4, 3 * 64, 1858, 1.2)]);
        }
        parts.extend([self.convolution(6, channels, 4, 1.2), self.dense(7, 4 * 64, 12, 1.2)]);
        parts.push(self.dense(9, 12, if self.recipe.wdl { 3 } else { 1 }, 0.8));
        if self.recipe.moves_left {
            parts.extend([self.convolution(12, channels, 2, 1.2), self.dense(13, 2 * 64, 8, 1.2)]);
            parts.extend([self.values(15, 8, 1.0, 0.5), self.values(16, 1, 1.0, 0.5)]);
        }
        parts
    }
}
