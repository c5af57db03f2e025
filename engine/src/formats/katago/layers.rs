//! The single layers of a KataGo file.

use super::Reader;
use crate::formats::weights::{conv_then, merge_batch_norm, scale_outputs};
use crate::formats::{Cause, limits};
use crate::graph::{Activation, Affine, Conv, Pooling, Tensor};

/// A convolution or a matrix that is not in the graph yet.
pub struct Filter {
    pub size: usize,
    pub outputs: usize,
    /// `[size][size][input][output]`, in the file as in the graph.
    pub weights: Vec<f32>,
}

impl Filter {
    /// One matrix with the outputs of all of `parts`, so that one product computes them.
    pub fn side_by_side(parts: &[Self]) -> Self {
        let outputs = parts.iter().map(|part| part.outputs).sum();
        let inputs = parts[0].weights.len() / parts[0].outputs;
        let mut weights = Vec::with_capacity(inputs * outputs);
        for input in 0..inputs {
            for part in parts {
                weights.extend_from_slice(&part.weights[input * part.outputs..][..part.outputs]);
            }
        }
        Self { size: 1, outputs, weights }
    }
}

impl Reader<'_> {
    pub fn convolution(&mut self, inputs: usize, outputs: Option<usize>) -> Result<Filter, Cause> {
        let tokens = &mut self.tokens;
        tokens.name()?;
        let size = tokens.integer("the filter's height", 1..=limits::FILTER_SIZE)?;
        let width = tokens.integer("the filter's width", 1..=limits::FILTER_SIZE)?;
        tokens.channels(Some(inputs))?;
        let outputs = tokens.channels(outputs)?;
        let dilation: [i64; 2] = [tokens.number("a dilation")?, tokens.number("a dilation")?];
        if size % 2 == 0 || width % 2 == 0 {
            return Err(tokens.damaged(format!("a {size}x{width} filter has no centre")));
        }
        if size != width || dilation != [1, 1] {
            let kind = format!("a dilated or oblong convolution (layer {}) is", tokens.layer());
            return Err(Cause::Unsupported(kind));
        }
        Ok(Filter { size, outputs, weights: tokens.floats(&[size, size, inputs, outputs])? })
    }

    pub fn matrix(&mut self, inputs: usize, outputs: Option<usize>) -> Result<Filter, Cause> {
        self.tokens.name()?;
        self.tokens.channels(Some(inputs))?;
        let outputs = self.tokens.channels(outputs)?;
        Ok(Filter { size: 1, outputs, weights: self.tokens.floats(&[inputs, outputs])? })
    }

    pub fn activation(&mut self) -> Result<Activation, Cause> {
        self.tokens.name()?;
        if self.version < 11 {
            return Ok(Activation::Relu);
        }
        match self.tokens.word()?.as_str() {
            "ACTIVATION_IDENTITY" => Ok(Activation::Identity),
            "ACTIVATION_RELU" => Ok(Activation::Relu),
            "ACTIVATION_MISH" => Ok(Activation::Mish),
            "ACTIVATION_SILU" => Ok(Activation::Silu),
            _ => Err(self.tokens.unexpected("an identity, ReLU, Mish or SiLU activation")),
        }
    }

    /// The name, channel count and epsilon that open every kind of norm.
    pub fn norm_header(&mut self, channels: usize) -> Result<f32, Cause> {
        self.tokens.name()?;
        self.tokens.channels(Some(channels))?;
        Ok(self.tokens.positive("epsilon")? as f32)
    }

    /// A batch norm and the activation after it.
    pub fn batch_norm(&mut self, channels: usize) -> Result<Affine, Cause> {
        let epsilon = self.norm_header(channels)?;
        let tokens = &mut self.tokens;
        let (has_scale, has_bias) = (tokens.flag()?, tokens.flag()?);
        let (mean, variance) = (tokens.floats(&[channels])?, tokens.floats(&[channels])?);
        self.statistics += 2 * channels as u64;
        let scale = if has_scale { tokens.floats(&[channels])? } else { vec![1.0; channels] };
        let bias = if has_bias { tokens.floats(&[channels])? } else { vec![0.0; channels] };
        let norm = Affine { scale, bias, activation: Activation::Identity };
        let norm = merge_batch_norm(tokens.layer(), norm, &mean, &variance, epsilon)?;
        Ok(Affine { activation: self.activation()?, ..norm })
    }

    pub fn apply(&mut self, input: Tensor, filter: Filter) -> &mut Conv {
        self.graph.conv(input, filter.size, filter.weights)
    }

    /// Reads a convolution and the norm after it, and applies them.
    pub fn normed_convolution(&mut self, input: Tensor) -> Result<Tensor, Cause> {
        let filter = self.convolution(self.graph.channels(input), None)?;
        let norm = self.batch_norm(filter.outputs)?;
        Ok(conv_then(&mut self.graph, input, filter.size, filter.weights, norm).output)
    }

    /// Reads a matrix and its bias, and applies them. A hidden layer, whose `outputs` are the
    /// file's choice, has an activation too.
    pub fn dense(&mut self, input: Tensor, outputs: Option<usize>) -> Result<Tensor, Cause> {
        let matrix = self.matrix(self.graph.channels(input), outputs)?;
        self.biased(input, matrix, outputs.is_none())
    }

    /// Reads the bias of `matrix`, and the activation of a hidden layer, and applies them.
    pub fn biased(
        &mut self,
        input: Tensor,
        matrix: Filter,
        is_hidden: bool,
    ) -> Result<Tensor, Cause> {
        self.tokens.name()?;
        self.tokens.channels(Some(matrix.outputs))?;
        let bias = self.tokens.floats(&[matrix.outputs])?;
        let activation = if is_hidden { self.activation()? } else { Activation::Identity };
        let conv = self.apply(input, matrix);
        (conv.bias, conv.activation) = (bias, activation);
        Ok(conv.output)
    }

    /// Two convolutions of `input`, one of which is pooled into a bias for the other, then a norm.
    /// Returns the result and the pooled statistics.
    pub fn pooling_pair(&mut self, input: Tensor) -> Result<(Tensor, Tensor), Cause> {
        let regular = self.convolution(self.graph.channels(input), None)?;
        let features = self.normed_convolution(input)?;
        let pooled = self.graph.pool(features, Pooling::MeanAndMax);
        let mut to_bias = self.matrix(self.graph.channels(pooled), Some(regular.outputs))?;
        let norm = self.batch_norm(regular.outputs)?;
        scale_outputs(&mut to_bias.weights, &norm.scale);
        let bias = self.apply(pooled, to_bias).output;
        let conv = conv_then(&mut self.graph, input, regular.size, regular.weights, norm);
        conv.sample_bias = Some(bias);
        Ok((conv.output, pooled))
    }
}
