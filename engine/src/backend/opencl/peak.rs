//! The most arithmetic that a device does in a second.

use std::time::Instant;

use clforge_opencl::Arg;

use super::{Choices, Class, Gpu, Kernel, Result, Stored, Units, Variant};

/// Seconds that the last launches last: long enough to time, and short enough for a watchdog.
const LONG_ENOUGH: f64 = 0.02;

impl Gpu {
    /// On NVIDIA's tensor cores, through `mma`, if `choices` would use them, and else in fp32.
    pub fn peak_flops(&self, choices: &Choices) -> Result<f64> {
        let device = &self.device;
        let tensor_cores = choices.uses_tensor_cores(device) && device.has(Units::Mma);
        let (lanes, width) = match device.class() {
            Class::Cpu => (1, 16),
            _ => (device.limits().work_group.min(device.limits().dimensions[0]).min(64), 4),
        };
        let kernel = if tensor_cores { Kernel::PEAK_MMA } else { Kernel::PEAK };
        let variant = Variant::new(kernel, Stored::Floats, lanes, width);
        let mut kernel =
            self.context().build(&variant.source(), &variant.options())?.kernel(kernel.name)?;
        let items = device.compute_units() * 32 * lanes;
        let output = self.context().buffer_from(&vec![0.75_f32; items * width])?;
        let flops_a_turn = items * if tensor_cores { 8 * 2 * 16 * 16 * 8 / 32 } else { 16 * width };

        let (mut turns, mut rates) = (64, Vec::new());
        while rates.len() < 5 {
            kernel.set_args(&[Arg::Buffer(&output), Arg::I32(turns), Arg::F32(0.0625)])?;
            let started = Instant::now();
            self.queue.launch(&kernel, &[items], Some(&[lanes]))?;
            self.queue.finish()?;
            self.pulse.beat();
            let seconds = started.elapsed().as_secs_f64();
            match turns.checked_mul(2).filter(|_| seconds < LONG_ENOUGH) {
                Some(more) => turns = more,
                None => rates.push(flops_a_turn as f64 * f64::from(turns) / seconds),
            }
        }
        Ok(rates.into_iter().fold(0.0, f64::max))
    }
}
