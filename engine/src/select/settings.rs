//! How the backends are used, as the options and the environment have it.

use std::time::{Duration, Instant};

use clforge_tune::Record;

use crate::Options;
use crate::backend::Error;
use crate::backend::opencl::Kernels;
use crate::environment::{
    CPU_INSTRUCTIONS, CRASHED, DRIVER_DEADLINE, KERNELS, NO_OPENCL, SUPERVISED,
};

/// Which tuning results are used.
#[derive(Clone, Debug)]
pub enum Tuning {
    Stored,
    Given(Record),
    None,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub tuning: Tuning,
    pub kernels: Kernels,
    pub deadline: Duration,
    /// When to give up, through no fault of the driver's.
    pub until: Option<Instant>,
    /// Whether fp16 that was not asked for must be faster than fp32.
    pub race: bool,
    pub supervised: bool,
    /// Why only the safe kernels are left, if the user did not ask for them.
    pub crashed: Option<String>,
    /// Why OpenCL must not be touched.
    pub no_opencl: Option<String>,
    pub instructions: Option<String>,
}

impl Settings {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let refused =
            |name, value: &str, wanted| Error(format!("{name} is {value:?}, not {wanted}"));
        let kernels = match KERNELS.text().as_deref() {
            None | Some("all") => Kernels::All,
            Some("portable") => Kernels::Portable,
            Some("safe") => Kernels::Safe,
            Some(other) => return Err(refused(KERNELS, other, "all, portable or safe")),
        };
        // An emulated driver needs a good part of the default to compile one kernel.
        let seconds = DRIVER_DEADLINE.text().map_or(Ok(120.0), |value| {
            let seconds = value.parse().ok().filter(|seconds| (0.001..=1e6).contains(seconds));
            seconds.ok_or_else(|| refused(DRIVER_DEADLINE, &value, "a number of seconds"))
        })?;
        Ok(Self {
            tuning: if options.untuned { Tuning::None } else { Tuning::Stored },
            kernels: if options.portable { kernels.min(Kernels::Portable) } else { kernels },
            deadline: Duration::from_secs_f64(seconds),
            until: None,
            race: true,
            supervised: SUPERVISED.text().is_some(),
            crashed: CRASHED.text(),
            no_opencl: NO_OPENCL.text(),
            instructions: CPU_INSTRUCTIONS.text(),
        })
    }
}
