//! Decoding lc0's layers into the graph.

use half::{bf16, f16};

use super::wire::{Convolution, Values};
use crate::formats::weights::{Tally, conv_then, merge_batch_norm};
use crate::formats::{Cause, limits};
use crate::graph::{Activation, Affine, Conv, Graph, Tensor};

pub const SQUARES: usize = 64;

pub type Lowered = Result<Tensor, Cause>;

/// A layer's matrix and biases, or a norm's scales and biases.
pub type Pair<'a> = [&'a Option<Values>; 2];

/// A fully connected layer.
pub struct Linear {
    /// `[input][output]`
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

impl Linear {
    /// One layer with the outputs of all these, which take the same inputs.
    pub fn joined(layers: &[Self]) -> Self {
        let inputs = layers[0].weights.len() / layers[0].bias.len();
        let mut weights = Vec::with_capacity(layers.iter().map(|layer| layer.weights.len()).sum());
        for input in 0..inputs {
            layers.iter().for_each(|layer| weights.extend_from_slice(layer.row(input)));
        }
        Self { weights, bias: layers.iter().flat_map(|layer| layer.bias.clone()).collect() }
    }

    pub fn row(&self, input: usize) -> &[f32] {
        &self.weights[input * self.bias.len()..][..self.bias.len()]
    }

    /// Adds it to the graph, for each row of `input`.
    pub fn apply(self, graph: &mut Graph, input: Tensor, activation: Activation) -> &mut Conv {
        let conv = graph.conv(input, 1, self.weights);
        (conv.bias, conv.activation) = (self.bias, activation);
        conv
    }
}

pub struct Lowering {
    pub graph: Graph,
    pub tally: Tally,
    /// How many of the values were means and variances, or were decoded more than once.
    pub uncounted: u64,
    pub has_smolgen: bool,
    /// The part of the network being read, for errors.
    pub layer: String,
}

impl Lowering {
    pub fn damaged(&self, problem: String) -> Cause {
        Cause::Damaged(format!("layer {}: {problem}", self.layer))
    }

    pub fn required<'a, T>(&self, part: &'a Option<T>) -> Result<&'a T, Cause> {
        part.as_ref().ok_or_else(|| self.damaged("it is missing".to_owned()))
    }

    /// Absent values are empty.
    fn floats(&mut self, values: &Option<Values>) -> Result<Vec<f32>, Cause> {
        let Some(Values { least, most, bytes, encoding }) = values else { return Ok(Vec::new()) };
        let width = if *encoding == 4 { 4 } else { 2 };
        if bytes.len() % width != 0 {
            return Err(self.damaged("its last weight is incomplete".to_owned()));
        }
        let mut floats = self.tally.reserve(&self.layer, &[bytes.len() / width])?;
        let shorts = bytes.as_chunks().0.iter().map(|&pair| u16::from_le_bytes(pair));
        match encoding {
            0 | 1 => floats.extend(shorts.map(|step| {
                let share = f32::from(step) / f32::from(u16::MAX);
                least * (1.0 - share) + most * share
            })),
            2 => floats.extend(shorts.map(|bits| f16::from_bits(bits).to_f32())),
            3 => floats.extend(shorts.map(|bits| bf16::from_bits(bits).to_f32())),
            4 => floats.extend(bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word))),
            _ => return Err(Cause::Unsupported(format!("lc0's weight encoding {encoding} is"))),
        }
        self.tally.record(&self.layer, &floats)?;
        Ok(floats)
    }

    /// One value for each channel, or `absent` for each if the file has none.
    pub fn vector(
        &mut self,
        values: &Option<Values>,
        n: usize,
        absent: f32,
    ) -> Result<Vec<f32>, Cause> {
        match self.floats(values)? {
            floats if floats.is_empty() => Ok(vec![absent; n]),
            floats if floats.len() == n => Ok(floats),
            floats => {
                Err(self.damaged(format!("wrong dimension: {} values, not {n}", floats.len())))
            }
        }
    }

    /// Turns `[output][input][tap]` into `[tap][input][output]`, and counts the outputs.
    fn filter(
        &mut self,
        values: &Option<Values>,
        [taps, inputs]: [usize; 2],
        expected: Option<usize>,
    ) -> Result<(Vec<f32>, usize), Cause> {
        let floats = self.floats(values)?;
        let outputs = expected.unwrap_or(floats.len() / (taps * inputs));
        if !(1..=limits::LC0_CHANNELS).contains(&outputs)
            || floats.len() as u64 != (taps * inputs) as u64 * outputs as u64
        {
            return Err(self.damaged(format!(
                "wrong dimension: {} weights do not make {outputs} outputs from {inputs} channels",
                floats.len()
            )));
        }
        // A few outputs at a time, whose rows stay in the cache.
        let (mut weights, depth) = (vec![0.0; floats.len()], taps * inputs);
        for (first, rows) in (0..).step_by(16).zip(floats.chunks(16 * depth)) {
            for from in 0..depth {
                let to = &mut weights[(from % taps * inputs + from / taps) * outputs + first..];
                to.iter_mut().zip(rows[from..].iter().step_by(depth)).for_each(|(to, x)| *to = *x);
            }
        }
        Ok((weights, outputs))
    }

    pub fn convolution(
        &mut self,
        input: Tensor,
        layer: &Option<Convolution>,
        size: usize,
        outputs: Option<usize>,
        activation: Activation,
    ) -> Result<&mut Conv, Cause> {
        let layer = self.required(layer)?;
        let shape = [size * size, self.graph.channels(input)];
        let (weights, outputs) = self.filter(&layer.filter, shape, outputs)?;
        let bias = self.vector(&layer.bias, outputs, 0.0)?;
        let norm = if layer.norm_mean.as_ref().is_some_and(|mean| !mean.bytes.is_empty()) {
            let mut mean = self.vector(&layer.norm_mean, outputs, 0.0)?;
            mean.iter_mut().zip(bias).for_each(|(mean, bias)| *mean -= bias);
            let before = self.tally.count;
            let variance = self.vector(&layer.norm_variance, outputs, 1.0)?;
            self.uncounted += outputs as u64 + self.tally.count - before;
            let scale = self.vector(&layer.norm_scale, outputs, 1.0)?;
            let bias = self.vector(&layer.norm_bias, outputs, 0.0)?;
            let norm = Affine { scale, bias, activation };
            merge_batch_norm(&self.layer, norm, &mean, &variance, 1e-5)?
        } else {
            Affine { scale: vec![1.0; outputs], bias, activation }
        };
        Ok(conv_then(&mut self.graph, input, size, weights, norm))
    }

    pub fn linear(
        &mut self,
        [matrix, bias]: Pair,
        shape: [usize; 2],
        outputs: Option<usize>,
    ) -> Result<Linear, Cause> {
        let (weights, outputs) = self.filter(matrix, shape, outputs)?;
        Ok(Linear { weights, bias: self.vector(bias, outputs, 0.0)? })
    }

    /// A fully connected layer for each row of `input`.
    pub fn dense(
        &mut self,
        input: Tensor,
        layer: Pair,
        outputs: Option<usize>,
        activation: Activation,
    ) -> Lowered {
        let layer = self.linear(layer, [1, self.graph.channels(input)], outputs)?;
        Ok(layer.apply(&mut self.graph, input, activation).output)
    }

    /// A fully connected layer over a convolution's whole board, which lc0 orders by channel and
    /// then by point.
    pub fn dense_over_planes(
        &mut self,
        input: Tensor,
        layer: Pair,
        outputs: Option<usize>,
        activation: Activation,
    ) -> Lowered {
        let layer = self.linear(layer, [SQUARES, self.graph.channels(input)], outputs)?;
        let flat = self.graph.flatten(input);
        Ok(layer.apply(&mut self.graph, flat, activation).output)
    }

    pub fn layer_norm(&mut self, input: Tensor, [scale, bias]: Pair, epsilon: f32) -> Lowered {
        let channels = self.graph.channels(input);
        let (scale, bias) = (self.vector(scale, channels, 1.0)?, self.vector(bias, channels, 0.0)?);
        let affine = Affine { scale, bias, activation: Activation::Identity };
        Ok(self.graph.layer_norm(input, epsilon, affine))
    }
}
