//! Launches for convolutions and GEMMs.

use std::rc::Rc;

use super::super::gpu::Built;
use super::super::layers::Pairs;
use super::super::storage::{Fixed, Place};
use super::super::{Class, GemmShape, Kernel, Result, Tile, Variant, weights};
use super::{Launch, Operand, Planner, activation_code, ints};
use crate::graph::{Conv, Extent, Op, Size};

// The flags of `epilogue.cl`.
const KEEP_OUTPUT: usize = 1;
const ADD_SAMPLE_BIAS: usize = 2;
const ADD_RESIDUAL: usize = 4;
const WRITE_SECOND: usize = 8;
const MIXED_BOARDS: usize = 16;
const ROTATE_PAIRS: usize = 32;
const GATE_PAIRS: usize = 64;
const RAW: usize = 128;

impl Planner<'_> {
    pub(super) fn gemm(&mut self, index: usize, conv: &Conv) -> Result<()> {
        let (device, half) = (&self.gpu.device, self.choices.half());
        let shape = self.layers.shape(index, conv);
        let (count, canvas) = self.pass.chosen_for;
        let rows = count * self.layers.graph.shape(conv.input).rows(canvas);
        let tiles = self.choices.tiles(device, &shape, rows).into_iter();
        let (tile, built) = self
            .first_that_builds(tiles.map(|tile| (tile, tile.variant(device, half, shape.pairs))))?;
        self.plan.tiles.push(tile);

        let (origin, pairs) = &self.layers.origins[index];
        let Op::Conv(whole) = &self.original.ops[*origin] else {
            unreachable!("layers keep their kind")
        };
        let what = if tile.winograd { Fixed::WinogradPanels(index) } else { Fixed::Panels(index) };
        let panels =
            self.storage.fixed(what, || weights::panels(whole, &shape, pairs, tile.winograd))?;
        let (panels, epilogue) = (Operand::Fixed(panels), self.epilogue(index, conv, &shape)?);
        let first = self.plan.launches.len();
        if tile.winograd {
            self.winograd(conv, &shape, (tile, built), panels, epilogue)?;
        } else {
            let rows = self.rows(conv.input);
            let mut operands = vec![self.tensor(conv.input), panels];
            operands.extend(ints([rows, shape.depth, shape.size]));
            operands.push(Operand::Zeros(self.place(conv.input)));
            operands.extend(epilogue);
            self.multiply((tile, built), [rows, shape.columns, 1], operands);
        }
        for launch in &mut self.plan.launches[first..] {
            launch.label = format!("{} {shape}", launch.built.variant.name());
        }
        Ok(())
    }

    fn multiply(&mut self, kernel: (Tile, Rc<Built>), size: [usize; 3], operands: Vec<Operand>) {
        let ((tile, built), [rows, columns, gemms]) = (kernel, size);
        let groups = [rows.div_ceil(tile.extent()[0]), columns.div_ceil(tile.extent()[1]), gemms];
        self.plan.launches.push(Launch { built, operands, groups, label: String::new() });
    }

    /// `EPILOGUE_PARAMETERS`. A pointer that the flags leave unused gets the constants, since some
    /// drivers refuse a null one.
    fn epilogue(&mut self, index: usize, conv: &Conv, shape: &GemmShape) -> Result<Vec<Operand>> {
        let pairs = &self.layers.origins[index].1;
        let constants = || weights::epilogue(conv, shape, pairs);
        let constants = Operand::Fixed(self.storage.fixed(Fixed::Constants(index), constants)?);
        let on_board = self.layers.graph.shape(conv.input).extent == Extent::Board;
        let Size { width, height } = if on_board { self.pass.canvas } else { Size::square(1) };
        let flags = [
            (KEEP_OUTPUT, self.layers.readers[conv.output.0] > 0),
            (ADD_SAMPLE_BIAS, conv.sample_bias.is_some()),
            (ADD_RESIDUAL, conv.residual.is_some()),
            (WRITE_SECOND, conv.second.is_some()),
            (MIXED_BOARDS, on_board && self.pass.mixed),
            (ROTATE_PAIRS, matches!(pairs, Pairs::Rotate(_))),
            (GATE_PAIRS, *pairs == Pairs::Gate),
        ];
        let flags = flags.iter().filter(|(_, set)| *set).map(|(flag, _)| flag).sum();
        let second = conv.second.as_ref();
        let tensors = [
            Some(conv.output),
            second.map(|second| second.1),
            None,
            conv.sample_bias,
            conv.residual,
        ];
        let mut operands = tensors
            .map(|tensor| tensor.map_or(constants.clone(), |tensor| self.tensor(tensor)))
            .to_vec();
        operands.push(Operand::Boards);
        operands.extend(ints([
            shape.columns,
            width,
            height,
            flags,
            activation_code(conv.activation),
        ]));
        operands
            .push(Operand::Int(second.map_or(0, |second| activation_code(second.0.activation))));
        Ok(operands)
    }

    fn winograd(
        &mut self,
        conv: &Conv,
        &GemmShape { depth, columns, .. }: &GemmShape,
        kernel: (Tile, Rc<Built>),
        panels: Operand,
        epilogue: Vec<Operand>,
    ) -> Result<()> {
        let Size { width, height } = self.pass.canvas;
        let tiles = self.pass.count * width.div_ceil(4) * height.div_ceil(4);
        let matrices = self.room(Place::Matrices, 36 * tiles * depth);
        let gemms = self.room(Place::Gemms, 36 * tiles * columns);
        // A work-item holds 36 vectors, so their width is what a device has registers for.
        let vector = match self.gpu.device.class() {
            Class::Cpu => 8,
            Class::Phone => 1,
            Class::Desktop => 2,
        };

        let built =
            self.untuned(|half, lanes| Variant::new(Kernel::WinogradInput, half, lanes, vector))?;
        let mut operands = vec![self.tensor(conv.input), matrices.clone()];
        operands.extend(ints([tiles, depth, width, height]));
        operands.push(Operand::Zeros(self.place(conv.input)));
        self.launch(built, tiles * depth / vector, [1, 1], operands);

        let mut operands = vec![matrices, panels.clone()];
        operands.extend(ints([tiles, depth, 1]));
        operands.extend([Operand::Zeros(Place::Matrices), gemms.clone()]);
        operands.extend(vec![panels; 4]);
        operands.push(Operand::Boards);
        operands.extend(ints([columns, 1, 1, KEEP_OUTPUT | RAW, 0, 0]));
        self.multiply(kernel, [tiles, columns, 36], operands);

        let built =
            self.untuned(|half, lanes| Variant::new(Kernel::WinogradOutput, half, lanes, vector))?;
        let operands = [vec![gemms, Operand::Int(tiles)], epilogue].concat();
        self.launch(built, tiles * columns / vector, [1, 1], operands);
        Ok(())
    }
}
