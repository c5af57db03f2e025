//! Decoding lc0's layers into the graph.

use half::{bf16, f16};

use super::wire::{Convolution, Values};
use crate::formats::weights::{Tally, conv_then, merge_batch_norm};
use crate::formats::{Cause, limits};
use crate::graph::{Activation, Affine, Conv, Graph, Tensor};

pub struct Lowering {
    pub graph: Graph,
    pub tally: Tally,
    /// How many of the values were means and variances.
    pub statistics: u64,
    /// The part of the network being read, for errors.
    pub layer: String,
}

impl Lowering {
    fn damaged(&self, problem: String) -> Cause {
        Cause::Damaged(format!("layer {}: {problem}", self.layer))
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
    fn vector(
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
        if !(1..=2 * limits::CHANNELS).contains(&outputs)
            || floats.len() as u64 != (taps * inputs) as u64 * outputs as u64
        {
            return Err(self.damaged(format!(
                "wrong dimension: {} weights do not make {outputs} outputs from {inputs} channels",
                floats.len()
            )));
        }
        let mut weights = Vec::with_capacity(floats.len());
        for tap in 0..taps {
            for input in 0..inputs {
                weights.extend(floats[input * taps + tap..].iter().step_by(taps * inputs));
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
        let layer = layer.as_ref().ok_or_else(|| self.damaged("it is missing".to_owned()))?;
        let shape = [size * size, self.graph.channels(input)];
        let (weights, outputs) = self.filter(&layer.filter, shape, outputs)?;
        let bias = self.vector(&layer.bias, outputs, 0.0)?;
        let norm = if layer.norm_mean.as_ref().is_some_and(|mean| !mean.bytes.is_empty()) {
            let mut mean = self.vector(&layer.norm_mean, outputs, 0.0)?;
            mean.iter_mut().zip(bias).for_each(|(mean, bias)| *mean -= bias);
            let before = self.tally.count;
            let variance = self.vector(&layer.norm_variance, outputs, 1.0)?;
            self.statistics += outputs as u64 + self.tally.count - before;
            let scale = self.vector(&layer.norm_scale, outputs, 1.0)?;
            let bias = self.vector(&layer.norm_bias, outputs, 0.0)?;
            let norm = Affine { scale, bias, activation };
            merge_batch_norm(&self.layer, norm, &mean, &variance, 1e-5)?
        } else {
            Affine { scale: vec![1.0; outputs], bias, activation }
        };
        Ok(conv_then(&mut self.graph, input, size, weights, norm))
    }

    /// A fully connected layer. Over a board, lc0 orders its inputs by channel and then by point.
    pub fn dense(
        &mut self,
        input: Tensor,
        [matrix, bias]: [&Option<Values>; 2],
        outputs: Option<usize>,
        activation: Activation,
    ) -> Result<Tensor, Cause> {
        let points = self.graph.shape(input).rows(self.graph.board);
        let (weights, outputs) =
            self.filter(matrix, [points, self.graph.channels(input)], outputs)?;
        let bias = self.vector(bias, outputs, 0.0)?;
        let input = if points > 1 { self.graph.flatten(input) } else { input };
        let conv = self.graph.conv(input, 1, weights);
        (conv.bias, conv.activation) = (bias, activation);
        Ok(conv.output)
    }
}
