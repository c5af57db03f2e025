//! Graphs and inputs of seeded noise, on which the kernels of every backend are checked.

use fastrand::Rng;

use super::Sample;
use crate::graph::{Activation, Affine, Conv, Graph, Size, Tensor};

/// Inputs of the given sizes, with every value between -1 and 1.
pub fn random_samples(graph: &Graph, sizes: &[Size], seed: u64) -> Vec<Sample> {
    let mut rng = Rng::with_seed(seed);
    let sample = |&size: &Size| Sample {
        size,
        spatial: noise(&mut rng, graph.shape(Graph::SPATIAL).len(size), 1.0).into(),
        global: noise(&mut rng, graph.channels(Graph::GLOBAL), 1.0),
    };
    sizes.iter().map(sample).collect()
}

pub fn noise(rng: &mut Rng, len: usize, reach: f32) -> Vec<f32> {
    (0..len).map(|_| (rng.f32() * 2.0 - 1.0) * reach).collect()
}

/// A graph whose weights are drawn so that every layer's values stay near 1.
pub struct Draft {
    pub graph: Graph,
    pub rng: Rng,
}

impl Draft {
    pub fn new(board: Size, channels: usize) -> Self {
        Self { graph: Graph::new(board, channels, 3), rng: Rng::with_seed(1) }
    }

    pub fn conv(&mut self, input: Tensor, size: usize, outputs: usize) -> &mut Conv {
        let terms = size * size * self.graph.channels(input);
        let weights = noise(&mut self.rng, terms * outputs, 3.0 / (terms as f32).sqrt());
        let conv = self.graph.conv(input, size, weights);
        conv.bias = noise(&mut self.rng, outputs, 0.5);
        conv
    }

    pub fn affine(&mut self, channels: usize, activation: Activation) -> Affine {
        let [scale, bias] = [1.0, 0.5].map(|reach| noise(&mut self.rng, channels, reach));
        Affine { scale, bias, activation }
    }
}
