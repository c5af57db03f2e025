//! Small graphs with awkward sizes, on which kernels are checked against the plain CPU path.

use std::rc::Rc;
use std::sync::Arc;

use super::families::Family;
use super::{Choices, Failure, GemmShape, Gpu, Kernels, Result, Session, Tile, Variant, compare};
use crate::Precision;
use crate::backend::cpu::plain;
use crate::backend::draft::{Draft, noise, random_samples};
use crate::backend::{Batch, Sample};
use crate::graph::{Activation, Affine, Graph, Pooling, Shape, Size, Spatial, Tensor};

const BOARD: Size = Size { width: 7, height: 6 };

/// A graph, and the tile for its GEMMs.
#[derive(Clone, Debug)]
pub struct Exercise {
    pub graph: Arc<Graph>,
    pub tile: Tile,
    /// Whether the spatial input is bits.
    bits: bool,
}

impl Draft {
    fn finish(mut self, outputs: &[Tensor], tiles: &[Tile]) -> Vec<Exercise> {
        self.graph.outputs = outputs.to_vec();
        let graph = Arc::new(self.graph);
        tiles.iter().map(|&tile| Exercise { graph: graph.clone(), tile, bits: false }).collect()
    }
}

impl Exercise {
    /// One layer of `shape`, with the epilogue that such a layer usually has.
    pub fn layer(shape: &GemmShape, board: Size) -> Arc<Graph> {
        let mut draft = Draft::new(board, shape.depth);
        let conv = draft.conv(Graph::SPATIAL, shape.size, shape.columns);
        conv.residual = (!shape.pairs && shape.depth == shape.columns).then_some(Graph::SPATIAL);
        let sum = conv.output;
        let affine = draft.affine(shape.columns, Activation::Mish);
        let graph = &mut draft.graph;
        let output = if shape.pairs { graph.swiglu(sum) } else { graph.second_output(sum, affine) };
        graph.outputs.push(output);
        Arc::new(draft.graph)
    }

    /// Every filter size, activation and step of the epilogue.
    pub fn gemms(tiles: &[Tile]) -> Vec<Self> {
        let mut draft = Draft::new(BOARD, 5);
        let conv = draft.conv(Graph::GLOBAL, 1, 19);
        conv.activation = Activation::Tanh;
        let bias = conv.output;
        let conv = draft.conv(Graph::SPATIAL, 5, 19);
        conv.sample_bias = Some(bias);
        let trunk = conv.output;
        let affine = draft.affine(19, Activation::Mish);
        let opened = draft.graph.second_output(trunk, affine);
        let conv = draft.conv(opened, 3, 19);
        (conv.residual, conv.sample_bias, conv.activation) =
            (Some(trunk), Some(bias), Activation::Silu);
        let sum = conv.output;
        let affine = draft.affine(19, Activation::Relu);
        let closed = draft.graph.second_output(sum, affine);
        let conv = draft.conv(closed, 3, 42);
        conv.activation = Activation::Selu;
        let wide = conv.output;
        let conv = draft.conv(wide, 1, 3);
        conv.activation = Activation::SquaredRelu;
        let last = conv.output;
        draft.finish(&[sum, last, bias], tiles)
    }

    /// A norm and both steps that work on pairs of columns, with attention of these dimensions between.
    fn transformer(heads: [usize; 2], dims: [usize; 2], board: Size, tile: Tile) -> Vec<Self> {
        let mut draft = Draft::new(board, 6);
        let channels = (heads[0] + heads[1]) * dims[0] + heads[1] * dims[1];
        let affine = Affine { bias: vec![0.0; 6], ..draft.affine(6, Activation::Identity) };
        let normed = draft.graph.rms_norm(Graph::SPATIAL, 0.5, false, affine);
        let projected = draft.conv(normed, 1, channels).output;
        let rope = noise(&mut draft.rng, heads[1] * dims[0], 1.5).as_chunks().0.to_vec();
        let attended = draft.graph.attention(projected, heads, dims, rope);
        let doubled = draft.conv(attended, 1, 22).output;
        let gated = draft.graph.swiglu(doubled);
        let last = draft.conv(gated, 1, 6);
        last.residual = Some(Graph::SPATIAL);
        let last = last.output;
        draft.finish(&[attended, gated, last], &[tile])
    }

    /// A vendor's kernel has its own code for a transformer's steps too.
    pub(super) fn family(family: &dyn Family) -> Vec<Self> {
        let (tiles, is_vendors) = (family.samples(), family.units().is_some());
        let paired = is_vendors.then(|| Self::transformer([3, 1], [6, 3], BOARD, tiles[0]));
        [Self::gemms(&tiles), paired.unwrap_or_default()].concat()
    }

    pub(super) fn expand() -> Vec<Self> {
        let mut draft = Draft::new(BOARD, 32);
        let next = draft.conv(Graph::SPATIAL, 3, 5).output;
        let exercises = draft.finish(&[next], &[Tile::SAFE]).into_iter();
        exercises.map(|exercise| Self { bits: true, ..exercise }).collect()
    }

    pub(super) fn winograd() -> Vec<Self> {
        Self::gemms(&[Tile::SAFE.with_winograd(true)])
    }

    pub(super) fn attention() -> Vec<Self> {
        let two_chunks = Size { width: 9, height: 8 };
        let odd = Self::transformer([3, 1], [6, 3], BOARD, Tile::SAFE);
        let even = Self::transformer([4, 2], [32, 16], two_chunks, Tile::SAFE);
        [odd, even, Self::biased(two_chunks)].concat()
    }

    fn biased(board: Size) -> Vec<Self> {
        let mut draft = Draft::new(board, 6);
        let seeds = draft.conv(Graph::GLOBAL, 1, 2 * 5).output;
        let seeds = draft.graph.reshape(seeds, Shape::matrix(2, 5), None);
        let bias = draft.conv(seeds, 1, board.points().pow(2)).output;
        let projected = draft.conv(Graph::SPATIAL, 1, 3 * 2 * 16).output;
        let attended = draft.graph.biased_attention(projected, [2, 16], Some(bias));
        draft.finish(&[attended], &[Tile::SAFE])
    }

    pub(super) fn scores() -> Vec<Self> {
        let mut draft = Draft::new(BOARD, 35);
        let scores = [16, 5].map(|key_dim| draft.graph.scores(Graph::SPATIAL, key_dim));
        let next = draft.conv(scores[0], 1, 5).output;
        draft.finish(&[scores[0], scores[1], next], &[Tile::SAFE])
    }

    pub(super) fn pool() -> Vec<Self> {
        let mut draft = Draft::new(BOARD, 11);
        let kinds = [Pooling::Mean, Pooling::MeanAndMax, Pooling::MeanBySize];
        let pooled = kinds.map(|kind| draft.graph.pool(Graph::SPATIAL, kind));
        let outputs = pooled.map(|tensor| draft.conv(tensor, 1, 9).output);
        draft.finish(&[pooled, outputs].concat(), &[Tile::SAFE])
    }

    pub(super) fn rms_norm() -> Vec<Self> {
        let mut draft = Draft::new(BOARD, 75);
        let outputs =
            [(false, Activation::Identity), (true, Activation::Silu)].map(|(whole, activation)| {
                let affine = draft.affine(75, activation);
                let normed = draft.graph.rms_norm(Graph::SPATIAL, 1e-3, whole, affine);
                [normed, draft.conv(normed, 3, 2).output]
            });
        let wide = draft.conv(Graph::GLOBAL, 1, 1001).output;
        let centred = [Graph::SPATIAL, wide].map(|input| {
            let affine = draft.affine(draft.graph.channels(input), Activation::Identity);
            draft.graph.layer_norm(input, 1e-3, affine)
        });
        draft.finish(&[outputs[0], outputs[1], centred].concat(), &[Tile::SAFE])
    }

    pub(super) fn excite() -> Vec<Self> {
        let mut draft = Draft::new(BOARD, 11);
        let gates = draft.conv(Graph::GLOBAL, 1, 22).output;
        let input = draft.conv(Graph::SPATIAL, 1, 11).output;
        let excited = draft.graph.excite(input, gates, Graph::SPATIAL, Activation::Relu);
        let next = draft.conv(excited, 3, 2).output;
        draft.finish(&[excited, next], &[Tile::SAFE])
    }

    pub(super) fn reshape() -> Vec<Self> {
        let mut draft = Draft::new(BOARD, 3);
        let flat = draft.graph.flatten(Graph::SPATIAL);
        let next = draft.conv(flat, 1, 5).output;
        let affine = draft.affine(3 * BOARD.points(), Activation::Mish);
        let board = draft.graph.reshape(flat, Shape::board(3), Some(affine));
        let last = draft.conv(board, 3, 2).output;
        draft.finish(&[flat, next, board, last], &[Tile::SAFE])
    }

    /// Whether `gpu` has what the tile needs.
    pub fn applies(&self, gpu: &Gpu, precision: Precision, kernels: Kernels) -> bool {
        let shape = GemmShape { size: 3, depth: 8, columns: 8, pairs: false };
        self.tile.suits(&shape, Choices::best(&gpu.device, precision, kernels).stored())
            && self.tile.check(&gpu.device, kernels).is_ok()
    }

    /// Builds its programs, and gives their variants.
    pub fn build(
        &self,
        gpu: &Rc<Gpu>,
        precision: Precision,
        kernels: Kernels,
    ) -> Result<Vec<Variant>> {
        let (mut session, samples) = self.prepare(gpu, precision, kernels)?;
        Ok(session.code_of(Batch(&samples))?.1)
    }

    /// Checks a batch of mixed boards and then a lone one, and gives the variants that ran.
    pub fn run(
        &self,
        gpu: &Rc<Gpu>,
        precision: Precision,
        kernels: Kernels,
    ) -> Result<Vec<Variant>> {
        let (mut session, samples) = self.prepare(gpu, precision, kernels)?;
        let variants = session.code_of(Batch(&samples))?.1;
        for samples in [&samples[..], &samples[3..]] {
            for (sample, answer) in samples.iter().zip(session.run(Batch(samples))?) {
                compare(&answer, &plain::run(&self.graph, sample), precision).map_err(
                    |failure| {
                        let names: Vec<_> = variants.iter().map(Variant::name).collect();
                        Failure {
                            text: format!("{} in {precision}: {failure}", names.join(", ")),
                            ..failure
                        }
                    },
                )?;
            }
        }
        Ok(variants)
    }

    fn prepare(
        &self,
        gpu: &Rc<Gpu>,
        precision: Precision,
        kernels: Kernels,
    ) -> Result<(Session, Vec<Sample>)> {
        let choices =
            Choices { forced: Some(self.tile), ..Choices::best(&gpu.device, precision, kernels) };
        let full = self.graph.board;
        let sizes = match self.graph.has_fixed_board() {
            true => [full; 4],
            false => {
                [Size { width: 2, height: 5 }, full, Size::square(1), Size { width: 5, height: 3 }]
            }
        };
        let mut samples = random_samples(&self.graph, &sizes, 2);
        for sample in samples.iter_mut().filter(|_| self.bits) {
            let (channels, floats) = (self.graph.channels(Graph::SPATIAL), sample.spatial.floats());
            let words = floats.chunks(channels).map(|row| row[0].to_bits().rotate_left(9));
            sample.spatial = Spatial::Bits { channels, words: Vec::from_iter(words).into() };
        }
        Ok((Session::new(gpu.clone(), self.graph.clone(), choices)?, samples))
    }
}
