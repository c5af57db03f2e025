//! Launches for convolutions and GEMMs.

use std::convert::identity;

use super::super::families::Layer;
use super::super::layers::Pairs;
use super::super::storage::Place;
use super::super::weights::Fixed;
use super::super::{Class, GemmShape, Kernel, Result, Tile, Variant};
use super::{Launch, Operand, Planner, activation_code, ints};
use crate::graph::{Conv, Extent, Size};

// The flags of `epilogue.cl`.
const KEEP_OUTPUT: usize = 1;
const ADD_SAMPLE_BIAS: usize = 2;
const ADD_RESIDUAL: usize = 4;
const WRITE_SECOND: usize = 8;
const MIXED_BOARDS: usize = 16;
const ROTATE_PAIRS: usize = 32;
const GATE_PAIRS: usize = 64;
const ADD_BIAS: usize = 128;

/// From this many layers of one shape on, they are common.
const COMMON: usize = 4;

/// The two sides of one launch's GEMMs, and their sizes.
struct Product {
    input: Place,
    weights: Fixed,
    rows: usize,
    gemms: usize,
    shape: GemmShape,
    /// One over the channels of the norm that it does, and that norm's epsilon.
    norm: [f32; 2],
}

impl Planner<'_> {
    pub(super) fn gemm(&mut self, index: usize, conv: &Conv) -> Result<()> {
        let (layers, device) = (self.layers, self.device);
        let (shape, norm) = (layers.shape(index, conv), layers.norm_before(index));
        let (count, canvas) = self.pass.chosen_for;
        let rows = count * layers.graph.shape(conv.input).rows(canvas);
        let steps = self.steps(index, conv);
        let (stored, mixed) = (self.choices.stored(), self.pass.mixed);
        let layer = |tile: &Tile| Layer {
            shape: GemmShape { size: if tile.winograd { 1 } else { shape.size }, ..shape },
            stored,
            widest: layers.graph.board.width,
            steps: if tile.winograd { [KEEP_OUTPUT, 0, 0] } else { steps },
            has_norm: norm.is_some() && tile.family.does_norms(),
            is_common: layers.alike[index] >= COMMON && !mixed,
        };
        let key = (shape, rows, steps, norm.is_some());
        if !self.chosen.contains_key(&key) {
            let tiles = self.choices.tiles(device, &shape, rows).into_iter();
            let first =
                self.first_that_builds(tiles.map(|it| (it, it.variant(device, &layer(&it)))))?;
            self.chosen.insert(key, first);
        }
        let (tile, variant) = self.chosen[&key].clone();
        let Layer { has_norm, shape: own_shape, .. } = layer(&tile);
        self.plan.tiles.push(tile);

        let (input, norm) = match norm {
            Some(norm) if has_norm => {
                (norm.input, [(norm.affine.scale.len() as f32).recip(), norm.epsilon])
            }
            _ => {
                norm.map(|norm| self.rms_norm(index - 1, norm)).transpose()?;
                (conv.input, [0.0; 2])
            }
        };
        self.tensor(input);
        let (layout, winograd) = (tile.family.layout(), tile.winograd);
        let product = Product {
            input: self.place(input),
            weights: Fixed::Weights { index, layout, winograd, has_norm },
            rows: self.rows(input),
            gemms: 1,
            shape: own_shape,
            norm,
        };
        let (epilogue, first) =
            (self.epilogue(index, conv, &shape, steps), self.plan.launches.len());
        if winograd {
            self.winograd(product, (tile, variant), epilogue)?;
        } else {
            self.multiply(product, (tile, variant), epilogue);
        }
        for launch in &mut self.plan.launches[first..] {
            launch.label = format!("{} {shape}", launch.variant.name());
        }
        Ok(())
    }

    fn multiply(
        &mut self,
        product: Product,
        (tile, variant): (Tile, Variant),
        epilogue: Vec<Operand>,
    ) {
        let Product { input, weights, rows, gemms, shape, norm } = product;
        let sides = match tile.family.reads_images() {
            true => [Operand::RoomImage(input), Operand::FixedImage(weights)],
            false => [Operand::Room(input), Operand::Fixed(weights)],
        };
        let first = if tile.family.can_be_cut() { Operand::FirstGroup } else { Operand::Int(0) };
        let operands = [
            &sides[..],
            &ints([rows, shape.depth, shape.size]),
            &[Operand::Zeros(input), first],
            &norm.map(Operand::Float),
            &epilogue,
        ];
        let [height, width] = tile.extent();
        let tiles = [rows.div_ceil(height), shape.columns.div_ceil(width), gemms];
        self.plan.launches.push(Launch {
            variant,
            operands: operands.concat(),
            groups: tile.family.groups(&tile, self.device, tiles),
            flops: shape.flops() * (rows * gemms) as f64,
            label: String::new(),
        });
    }

    /// The epilogue's flags and its two activations.
    fn steps(&self, index: usize, conv: &Conv) -> [usize; 3] {
        let pairs = &self.layers.origins[index].1;
        let on_board = self.layers.graph.shape(conv.input).extent == Extent::Board;
        let flags = [
            (KEEP_OUTPUT, self.layers.readers[conv.output.0] > 0),
            (ADD_BIAS, conv.bias.iter().any(|&bias| bias != 0.0)),
            (ADD_SAMPLE_BIAS, conv.sample_bias.is_some()),
            (ADD_RESIDUAL, conv.residual.is_some()),
            (WRITE_SECOND, conv.second.is_some()),
            (MIXED_BOARDS, on_board && self.pass.mixed),
            (ROTATE_PAIRS, matches!(pairs, Pairs::Rotate(_))),
            (GATE_PAIRS, *pairs == Pairs::Gate),
        ];
        [
            flags.iter().filter(|(_, set)| *set).map(|(flag, _)| flag).sum(),
            activation_code(conv.activation),
            conv.second.as_ref().map_or(0, |second| activation_code(second.0.activation)),
        ]
    }

    /// `EPILOGUE_PARAMETERS`. A pointer that the flags leave unused gets the constants, since some
    /// drivers refuse a null one.
    fn epilogue(
        &mut self,
        index: usize,
        conv: &Conv,
        shape: &GemmShape,
        steps: [usize; 3],
    ) -> Vec<Operand> {
        let constants = Operand::Fixed(Fixed::Constants(index));
        let on_board = self.layers.graph.shape(conv.input).extent == Extent::Board;
        let Size { width, height } = if on_board { self.pass.canvas } else { Size::square(1) };
        let second = conv.second.as_ref().map(|second| second.1);
        let tensors = [Some(conv.output), second, None, conv.sample_bias, conv.residual];
        let tensors = tensors.map(|tensor| tensor.map_or(constants, |tensor| self.tensor(tensor)));
        [&tensors[..], &[Operand::Boards], &ints([shape.columns, width, height]), &ints(steps)]
            .concat()
    }

    fn winograd(
        &mut self,
        direct: Product,
        kernel: (Tile, Variant),
        epilogue: Vec<Operand>,
    ) -> Result<()> {
        let (Size { width, height }, GemmShape { depth, columns, .. }) =
            (self.pass.canvas, direct.shape);
        let tiles = self.pass.count * width.div_ceil(4) * height.div_ceil(4);
        let matrices = self.room(Place::Matrices, 36 * tiles * depth);
        let gemms = self.room(Place::Gemms, 36 * tiles * columns);
        // A work-item holds 36 vectors, so their width is what a device has registers for.
        let vector = match self.device.class() {
            Class::Cpu => 8,
            Class::Phone => 1,
            Class::Desktop => 2,
        };

        let variant = self.untuned(Kernel::WINOGRAD_INPUT, vector, identity)?;
        let mut operands = vec![Operand::Room(direct.input), matrices];
        operands.extend(ints([tiles, depth, width, height]));
        operands.push(Operand::Zeros(direct.input));
        self.launch(variant, tiles * depth / vector, [1, 1], operands);

        // The third of the epilogue's pointers is to its constants.
        let unused = [epilogue[2]; 4];
        let bare =
            [&[gemms][..], &unused, &[Operand::Boards], &ints([columns, 1, 1, KEEP_OUTPUT, 0, 0])];
        let product = Product { input: Place::Matrices, rows: tiles, gemms: 36, ..direct };
        self.multiply(product, kernel, bare.concat());

        let variant = self.untuned(Kernel::WINOGRAD_OUTPUT, vector, identity)?;
        let operands = [vec![gemms, Operand::Int(tiles)], epilogue].concat();
        self.launch(variant, tiles * columns / vector, [1, 1], operands);
        Ok(())
    }
}
