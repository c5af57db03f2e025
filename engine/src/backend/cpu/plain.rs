//! Each op exactly as the graph defines it, with no tricks: the reference for every kernel.

use crate::backend::{Logits, Sample};
use crate::graph::{Activation, Affine, Attention, Conv, Graph, Op, Pooling, Size};

/// Evaluates one sample.
pub fn run(graph: &Graph, sample: &Sample) -> Logits {
    let size = sample.size;
    let mut values = vec![Vec::new(); graph.tensors.len()];
    values[Graph::SPATIAL.0] = sample.spatial.floats().into_owned();
    values[Graph::GLOBAL.0] = sample.global.clone();
    for op in &graph.ops {
        let (input, output) = (op.reads()[0], op.writes()[0]);
        let (channels, width) = (graph.channels(input), graph.channels(output));
        let input = &values[input.0];
        values[output.0] = match op {
            Op::Conv(conv) => convolve(graph, conv, &values, size),
            Op::Pool { kind, .. } => pool(input, channels, *kind),
            Op::RmsNorm(norm) => {
                let group = if norm.whole_board { input.len() } else { channels };
                let normalise = |group: &[f32]| {
                    let mean =
                        group.iter().map(|&x| f64::from(x)).sum::<f64>() / group.len() as f64;
                    let mean = if norm.centred { mean as f32 } else { 0.0 };
                    let squares: f64 = group.iter().map(|x| f64::from(x - mean).powi(2)).sum();
                    let rms = ((squares / group.len() as f64) as f32 + norm.epsilon).sqrt();
                    affine(&norm.affine, group.iter().map(|x| (x - mean) / rms))
                };
                input.chunks(group).flat_map(normalise).collect()
            }
            Op::Attention(op) => attend(op, input, op.bias.map(|bias| &values[bias.0][..]), size),
            Op::SwiGlu { .. } => (input.chunks(channels))
                .flat_map(|row| (0..width).map(|c| row[c] * sigmoid(row[c]) * row[width + c]))
                .collect(),
            Op::Excite(excite) => {
                let (gates, residual) = (&values[excite.gates.0], &values[excite.residual.0]);
                let sum = |i: usize| {
                    input[i] * sigmoid(gates[i % width]) + gates[width + i % width] + residual[i]
                };
                (0..input.len()).map(|i| activate(excite.activation, sum(i))).collect()
            }
            Op::Reshape(op) => match &op.affine {
                Some(factors) => affine(factors, input.iter().copied()),
                None => input.clone(),
            },
            &Op::Scores { key_dim, .. } => {
                let row = |own: &[f32]| {
                    let score = |other: &[f32]| score(&own[..key_dim], &other[key_dim..]);
                    [Vec::from_iter(input.chunks(channels).map(score)), own[2 * key_dim..].to_vec()]
                };
                input.chunks(channels).flat_map(row).flatten().collect()
            }
        };
        if let Op::Conv(Conv { second: Some((norm, second)), .. }) = op {
            values[second.0] = affine(norm, values[output.0].iter().copied());
        }
    }
    graph.outputs.iter().map(|tensor| values[tensor.0].clone()).collect()
}

pub fn activate(activation: Activation, x: f32) -> f32 {
    match activation {
        Activation::Identity => x,
        Activation::Relu => x.max(0.0),
        Activation::Mish => x * x.exp().ln_1p().tanh(),
        Activation::Silu => x * sigmoid(x),
        Activation::Tanh => x.tanh(),
        Activation::SquaredRelu => x.max(0.0).powi(2),
        Activation::Selu if x > 0.0 => Activation::SELU_SCALE * x,
        Activation::Selu => -Activation::SELU_FLOOR * x.exp_m1(),
    }
}

fn score(query: &[f32], key: &[f32]) -> f32 {
    query.iter().zip(key).map(|(q, k)| q * k).sum::<f32>() / (query.len() as f32).sqrt()
}

fn sigmoid(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

fn affine(affine: &Affine, values: impl Iterator<Item = f32>) -> Vec<f32> {
    let factors = affine.scale.iter().zip(&affine.bias).cycle();
    values.zip(factors).map(|(x, (a, b))| activate(affine.activation, x * a + b)).collect()
}

fn convolve(graph: &Graph, conv: &Conv, values: &[Vec<f32>], board: Size) -> Vec<f32> {
    let (inputs, outputs) = (graph.channels(conv.input), graph.channels(conv.output));
    let mut result = conv.bias.repeat(graph.shape(conv.output).rows(board));
    for (point, sums) in result.chunks_mut(outputs).enumerate() {
        for (tap, weights) in conv.weights.chunks(inputs * outputs).enumerate() {
            let y = (point / board.width + tap / conv.size).wrapping_sub(conv.size / 2);
            let x = (point % board.width + tap % conv.size).wrapping_sub(conv.size / 2);
            if y >= board.height || x >= board.width {
                continue;
            }
            let row = &values[conv.input.0][(y * board.width + x) * inputs..][..inputs];
            for (value, weights) in row.iter().zip(weights.chunks(outputs)) {
                sums.iter_mut().zip(weights).for_each(|(sum, weight)| *sum += value * weight);
            }
        }
    }
    for addend in [conv.sample_bias, conv.residual].into_iter().flatten() {
        result.iter_mut().zip(values[addend.0].iter().cycle()).for_each(|(sum, x)| *sum += x);
    }
    result.into_iter().map(|sum| activate(conv.activation, sum)).collect()
}

fn pool(input: &[f32], channels: usize, kind: Pooling) -> Vec<f32> {
    let points = (input.len() / channels) as f32;
    let s = (points.sqrt() - 14.0) / 10.0;
    let statistic = |index: usize| {
        let column = input[index % channels..].iter().copied().step_by(channels);
        let mean = column.clone().sum::<f32>() / points;
        match (index / channels, kind) {
            (0, _) => mean,
            (1, _) => mean * s,
            (_, Pooling::MeanAndMax) => column.fold(-1.0, f32::max),
            _ => mean * (s * s - 0.1),
        }
    };
    (0..channels * kind.statistics()).map(statistic).collect()
}

fn attend(op: &Attention, input: &[f32], bias: Option<&[f32]>, board: Size) -> Vec<f32> {
    let &Attention { heads, kv_heads, key_dim, value_dim, .. } = op;
    let rows: Vec<&[f32]> = input.chunks(input.len() / board.points()).collect();
    let mut result = vec![0.0; board.points() * heads * value_dim];
    for head in 0..heads {
        let group = head / (heads / kv_heads);
        let rotated = |point: usize, slot: usize| {
            let mut vector = rows[point][slot * key_dim..][..key_dim].to_vec();
            let frequencies = op.rope.iter().skip(group * key_dim / 2);
            for (pair, [fx, fy]) in vector.chunks_mut(2).zip(frequencies) {
                let angle = (point % board.width) as f32 * fx + (point / board.width) as f32 * fy;
                let (sin, cos) = angle.sin_cos();
                (pair[0], pair[1]) = (pair[0] * cos - pair[1] * sin, pair[0] * sin + pair[1] * cos);
            }
            vector
        };
        let keys: Vec<_> = (0..rows.len()).map(|point| rotated(point, heads + group)).collect();
        for point in 0..rows.len() {
            let query = rotated(point, head);
            let mut scores: Vec<_> = keys.iter().map(|key| score(&query, key)).collect();
            let bias = bias.map_or(&[][..], |all| &all[(head * rows.len() + point) * rows.len()..]);
            scores.iter_mut().zip(bias).for_each(|(score, bias)| *score += bias);
            let largest = scores.iter().copied().fold(f32::MIN, f32::max);
            let weights: Vec<_> = scores.iter().map(|score| (score - largest).exp()).collect();
            let total: f32 = weights.iter().sum();
            let sums = &mut result[(point * heads + head) * value_dim..][..value_dim];
            for (weight, row) in weights.iter().zip(&rows) {
                let value = &row[(heads + kv_heads) * key_dim + group * value_dim..];
                sums.iter_mut().zip(value).for_each(|(sum, v)| *sum += weight / total * v);
            }
        }
    }
    result
}
