//! Launches for the kernels that do little arithmetic.

use std::convert::identity;

use super::super::storage::Place;
use super::super::weights::Fixed;
use super::super::{Kernel, Result, Variant};
use super::{Operand, Planner, activation_code, ints};
use crate::graph::{Excite, Extent, Graph, Pooling, Reshape, RmsNorm, Size, Tensor};

impl Planner<'_> {
    pub(super) fn expand(&mut self) -> Result<()> {
        let variant = self.untuned(Kernel::EXPAND, 8, identity)?;
        let (rows, pitch) = (self.rows(Graph::SPATIAL), self.layers.pitch(Graph::SPATIAL));
        // A word takes the room of two halves.
        let words = self.room(Place::Words, (2 * rows).next_multiple_of(8));
        let operands = [[words, self.tensor(Graph::SPATIAL)], ints([rows, pitch])].concat();
        self.launch(variant, rows * pitch / 8, [1, 1], operands);
        Ok(())
    }

    pub(super) fn pool(&mut self, input: Tensor, kind: Pooling, output: Tensor) -> Result<()> {
        let variant = self.untuned(Kernel::POOL, 8, |usual| {
            let lanes = usual.lanes.min(64);
            Variant::new(Kernel::POOL, self.choices.stored(), lanes, 8).sharing(64 * lanes)
        })?;
        let kind = match kind {
            Pooling::Mean => 0,
            Pooling::MeanAndMax => 1,
            Pooling::MeanBySize => 2,
        };
        let (Size { width, height }, pitch) = (self.pass.canvas, self.layers.pitch(input));
        let channels = self.layers.graph.channels(input);
        let mut operands = vec![self.tensor(input), self.tensor(output), Operand::Boards];
        operands.extend(ints([channels, pitch, self.layers.pitch(output), width, height, kind]));
        let items = pitch / 8 * variant.lanes;
        self.launch(variant, items, [self.pass.count, 1], operands);
        Ok(())
    }

    pub(super) fn rms_norm(&mut self, index: usize, norm: &RmsNorm) -> Result<()> {
        // One work-group takes a whole board, so where groups are large it gets a larger one yet.
        let usual = self.choices.lanes(self.device);
        let larger = [512, 256].iter().filter(|_| norm.whole_board && usual[0] >= 128);
        let option = |&lanes| {
            let variant = Variant::new(Kernel::RMS_NORM, self.choices.stored(), lanes, 8);
            ((), variant.with(&[("CENTRED", norm.centred.into())]).sharing(4 * lanes))
        };
        let ((), variant) = self.first_that_builds(larger.chain(usual).map(option))?;
        let (Size { width, height }, lanes) = (self.pass.canvas, variant.lanes);
        let (shape, pitch) = (self.layers.graph.shape(norm.input), self.layers.pitch(norm.input));
        let for_a_row = (pitch / 64).next_power_of_two().max(8).min(lanes);
        let (span_rows, team) =
            if norm.whole_board { (width * height, lanes) } else { (1, for_a_row) };
        let spans = self.rows(norm.input) / span_rows;
        let mixed = self.pass.mixed && shape.extent == Extent::Board;
        let mut operands = vec![self.tensor(norm.input), self.tensor(norm.output)];
        operands.extend([Operand::Fixed(Fixed::Constants(index)), Operand::Boards]);
        operands.extend(ints([spans, span_rows, team, shape.channels, pitch, width, height]));
        operands.extend(ints([mixed.into(), activation_code(norm.affine.activation)]));
        operands.push(Operand::Float(norm.epsilon));
        self.launch(variant, spans * team, [1, 1], operands);
        Ok(())
    }

    pub(super) fn excite(&mut self, excite: &Excite) -> Result<()> {
        let &Excite { input, gates, residual, output, activation } = excite;
        let variant = self.untuned(Kernel::EXCITE, 1, identity)?;
        let (Size { width, height }, rows) = (self.pass.canvas, self.rows(input));
        let (channels, pitch) = (self.layers.graph.channels(input), self.layers.pitch(input));
        let mut operands =
            [input, gates, residual, output].map(|tensor| self.tensor(tensor)).to_vec();
        operands.push(Operand::Boards);
        operands.extend(ints([rows, channels, pitch, self.layers.pitch(gates), width, height]));
        operands.push(Operand::Int(activation_code(activation)));
        self.launch(variant, rows * pitch, [1, 1], operands);
        Ok(())
    }

    pub(super) fn reshape(&mut self, index: usize, reshape: &Reshape) -> Result<()> {
        let &Reshape { input, ref affine, output } = reshape;
        let variant =
            self.untuned(Kernel::RESHAPE, 1, |it| it.with(&[("AFFINE", affine.is_some().into())]))?;
        let mut operands = vec![self.tensor(input), self.tensor(output)];
        if let Some(affine) = affine {
            operands.push(Operand::Fixed(Fixed::Constants(index)));
            operands.push(Operand::Int(activation_code(affine.activation)));
        }
        operands.push(Operand::Int(self.rows(input) / self.pass.count));
        for tensor in [input, output] {
            operands.extend(ints([self.layers.graph.channels(tensor), self.layers.pitch(tensor)]));
        }
        let items = self.rows(output) / self.pass.count * self.layers.pitch(output);
        self.launch(variant, items, [self.pass.count, 1], operands);
        Ok(())
    }

    pub(super) fn gather(&mut self, output: Tensor) -> Result<()> {
        let variant = self.untuned(Kernel::GATHER, 1, identity)?;
        let channels = self.layers.graph.channels(output);
        let values = self.rows(output) * channels;
        let mut operands = vec![self.tensor(output), Operand::Packets];
        operands.extend(ints([self.plan.packets, values, channels, self.layers.pitch(output)]));
        operands.push(Operand::Serial);
        self.launch(variant, values.div_ceil(4), [1, 1], operands);
        Ok(())
    }
}
