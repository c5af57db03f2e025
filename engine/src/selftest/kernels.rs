//! The checks of single kernels.

use std::collections::HashSet;
use std::rc::Rc;

use clforge_tune::Reason;

use super::Verdict;
use crate::backend::opencl::{Device, Exercise, Failure, Gpu, Kernel, Kernels, Result, Variant};
use crate::select::{Settings, Watched};
use crate::{Options, Precision};

type Step = fn(&Exercise, &Rc<Gpu>, Precision, Kernels) -> Result<Vec<Variant>>;

pub fn build(device: Device, options: &Options, settings: &Settings) -> Verdict {
    Ok(format!("{} build", for_each_exercise(device, options, settings, Exercise::build)?))
}

pub fn known_answer(device: Device, options: &Options, settings: &Settings) -> Verdict {
    let programs = for_each_exercise(device, options, settings, Exercise::run)?;
    Ok(format!("{programs} agree with the plain CPU path"))
}

/// Tells how many programs took part.
fn for_each_exercise(
    device: Device,
    options: &Options,
    settings: &Settings,
    step: Step,
) -> Result<String> {
    let (precision, kernels) = (device.precisions(options.precision)[0], settings.kernels);
    let mut thread =
        Watched::start(settings.deadline, move |pulse| Gpu::open(device, None, pulse))?;
    thread.call(move |gpu| {
        let (gpu, mut programs) = (gpu.clone()?, HashSet::new());
        for exercise in Kernel::exercises().iter().filter(|it| it.applies(&gpu, precision, kernels))
        {
            match step(exercise, &gpu, precision, kernels) {
                Ok(variants) => programs.extend(variants),
                // The engine never launches a tile that the driver says is too large.
                Err(Failure { reason: Reason::KernelLimit, .. }) if exercise.tile.lanes() > 1 => {}
                Err(failure) => return Err(failure),
            }
        }
        if programs.is_empty() {
            return Err(Failure::new(Reason::Unsupported, "the device takes none of the kernels"));
        }
        Ok(format!("{} {precision} programs", programs.len()))
    })?
}
