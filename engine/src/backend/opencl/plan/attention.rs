//! The launches for attention, and for its scores alone.

use super::super::{Class, Kernel, Result, Variant};
use super::{Operand, Planner, ints};
use crate::graph::{Attention, Size, Tensor};

/// Points whose keys and values the portable kernel holds in local memory.
const STAGED: usize = 32;

impl Planner<'_> {
    pub(super) fn attention(&mut self, attention: &Attention) -> Result<()> {
        let &Attention { input, output, heads, kv_heads, .. } = attention;
        let (group_points, built) = self.first_that_builds(self.attention_variants(attention))?;
        let Size { width, height } = self.pass.canvas;
        let mut operands = vec![self.tensor(input), self.tensor(output)];
        if let Some(bias) = attention.bias {
            operands.extend([self.tensor(bias), Operand::Int(self.layers.pitch(bias))]);
        }
        operands.push(Operand::Boards);
        let pitches = [input, output].map(|tensor| self.layers.pitch(tensor));
        operands.extend(ints([heads, kv_heads, pitches[0], pitches[1], width, height]));
        let items = (width * height).div_ceil(group_points) * built.variant.lanes;
        self.launch(built, items, [heads, self.pass.count], operands);
        Ok(())
    }

    pub(super) fn scores(&mut self, input: Tensor, key_dim: usize, output: Tensor) -> Result<()> {
        let width = if key_dim.is_multiple_of(8) { 8 } else { 1 };
        let built = self.untuned(|half, lanes| Variant::new(Kernel::Scores, half, lanes, width))?;
        let (points, channels) = (self.pass.canvas.points(), self.layers.graph.channels(output));
        let [pitch, output_pitch] = [input, output].map(|tensor| self.layers.pitch(tensor));
        let mut operands = vec![self.tensor(input), self.tensor(output)];
        operands.extend(ints([points, key_dim, pitch, channels, output_pitch]));
        self.launch(built, points * output_pitch, [self.pass.count, 1], operands);
        Ok(())
    }

    /// Each with the points that one of its work-groups takes, best first.
    fn attention_variants(&self, attention: &Attention) -> Vec<(usize, Variant)> {
        let &Attention { heads, key_dim, value_dim, .. } = attention;
        let (device, half) = (&self.gpu.device, self.choices.half());
        let divides = |width: &usize| key_dim % width == 0 && value_dim % width == 0;
        let variant = |lanes, width, queries| {
            let macros = [("KEY_DIM", key_dim), ("VALUE_DIM", value_dim), ("QUERIES", queries)];
            let biased = [("BIASED", attention.bias.is_some().into())];
            Variant::new(Kernel::Attention, half, lanes, width).with(&macros).with(&biased)
        };
        // A second query halves the loads, if there are registers for it and work to spare.
        let (count, canvas) = self.pass.chosen_for;
        let busy = count * heads * canvas.points() >= device.compute_units() * 512;
        let queries = if busy && key_dim + value_dim <= 64 && canvas.points() > 64 { 2 } else { 1 };

        let mut variants = Vec::new();
        if self.choices.uses_tensor_cores(device) && divides(&16) {
            let shared = variant(128, 8, queries).sharing(256 * (key_dim + value_dim + 8));
            variants.push((64 * queries, Variant { tensor_cores: true, ..shared }));
        }
        let widths = if device.class() == Class::Cpu { [8, 4, 2] } else { [4, 2, 1] };
        let width = widths.into_iter().find(divides).unwrap_or(1);
        for &lanes in self.choices.lanes(device) {
            if device.class() == Class::Desktop && lanes > 1 {
                let lanes = lanes.min(64);
                let staged = variant(lanes, width, queries).with(&[("STAGED", STAGED)]);
                variants
                    .push((lanes * queries, staged.sharing(4 * STAGED * (key_dim + value_dim))));
            } else {
                variants.push((lanes, variant(lanes, width, 1)));
            }
        }
        variants
    }
}
