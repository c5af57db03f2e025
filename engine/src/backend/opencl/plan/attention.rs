//! The launches for attention, and for its scores alone.

use std::convert::identity;

use super::super::{Class, Design, Dialect, Kernel, Result, Units, Variant};
use super::{Operand, Planner, ints};
use crate::graph::{Attention, Size, Tensor};

/// Points whose keys and values the portable kernel holds in local memory.
const STAGED: usize = 32;
/// The same for NVIDIA's tensor cores, in each of two buffers.
const CHUNK: usize = 48;

impl Planner<'_> {
    pub(super) fn attention(&mut self, attention: &Attention) -> Result<()> {
        let &Attention { input, output, heads, kv_heads, key_dim, value_dim, .. } = attention;
        let (items, variant) = self.first_that_builds(self.attention_variants(attention))?;
        let Size { width, height } = self.pass.canvas;
        let mut operands = vec![self.tensor(input), self.tensor(output)];
        if let Some(bias) = attention.bias {
            operands.extend([self.tensor(bias), Operand::Int(self.layers.pitch(bias))]);
        }
        operands.push(Operand::Boards);
        let pitches = [input, output].map(|tensor| self.layers.pitch(tensor));
        operands.extend(ints([heads, kv_heads, pitches[0], pitches[1], width, height]));
        operands.push(Operand::FirstGroup);
        let products = self.rows(input) * width * height * heads;
        self.launch(variant, items, [heads, self.pass.count], operands).flops =
            2.0 * products as f64 * (key_dim + value_dim) as f64;
        Ok(())
    }

    pub(super) fn scores(&mut self, input: Tensor, key_dim: usize, output: Tensor) -> Result<()> {
        let width = if key_dim.is_multiple_of(8) { 8 } else { 1 };
        let variant = self.untuned(Kernel::SCORES, width, identity)?;
        let (points, channels) = (self.pass.canvas.points(), self.layers.graph.channels(output));
        let [pitch, output_pitch] = [input, output].map(|tensor| self.layers.pitch(tensor));
        let mut operands = vec![self.tensor(input), self.tensor(output)];
        operands.extend(ints([points, key_dim, pitch, channels, output_pitch]));
        self.launch(variant, points * output_pitch, [self.pass.count, 1], operands);
        Ok(())
    }

    /// Each with the work-items that one head of one sample takes, best first.
    fn attention_variants(&self, attention: &Attention) -> Vec<(usize, Variant)> {
        let &Attention { heads, key_dim, value_dim, .. } = attention;
        let (device, points) = (self.device, self.pass.canvas.points());
        let divides = |width: &usize| key_dim % width == 0 && value_dim % width == 0;
        let variant = |kernel, lanes, width| {
            let biased = attention.bias.is_some().into();
            let macros = [("KEY_DIM", key_dim), ("VALUE_DIM", value_dim), ("BIASED", biased)];
            Variant::new(kernel, self.choices.stored(), lanes, width).with(&macros)
        };
        // A second query halves the loads, if there are registers for it and work to spare.
        let (count, canvas) = self.pass.chosen_for;
        let busy = count * heads * canvas.points() >= device.compute_units() * 512;
        let queries = if busy && key_dim + value_dim <= 64 && canvas.points() > 64 { 2 } else { 1 };

        let mut variants = Vec::new();
        if self.choices.uses_tensor_cores(device) && device.has(Units::Mma) && divides(&16) {
            let chunk = if queries == 2 { CHUNK } else { 64 };
            let variant = variant(Kernel::ATTENTION_MMA, 128, 8)
                .with(&[("QUERIES", queries), ("CHUNK", chunk)])
                .sharing(4 * chunk * (key_dim + value_dim + 8));
            variants.push((points.div_ceil(16 * queries) * 32, variant.written_in(Dialect::Ptx)));
        }
        let widths = if device.class() == Class::Cpu { [8, 4, 2] } else { [4, 2, 1] };
        let width = widths.into_iter().find(divides).unwrap_or(1);
        // The sums of a work-item, which must leave it registers for the rest.
        let most = if device.design() == Design::Mali { 16 } else { 32 };
        let part =
            (1..=most).rfind(|part| value_dim % part == 0 && part % width == 0).unwrap_or(width);
        for &lanes in self.choices.lanes(device) {
            variants.push(if device.class() == Class::Desktop && lanes > 1 {
                let staged = variant(Kernel::ATTENTION, lanes.min(64), width)
                    .with(&[("QUERIES", queries), ("STAGED", STAGED)]);
                (points.div_ceil(queries), staged.sharing(4 * STAGED * (key_dim + value_dim)))
            } else {
                let lean = variant(Kernel::ATTENTION_LEAN, lanes, width);
                (points * value_dim / part, lean.with(&[("PART", part), ("KEYS", 4)]))
            });
        }
        variants
    }
}
