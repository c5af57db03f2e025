//! How OpenCL is used, as the options and the environment have it.

use std::env;
use std::time::{Duration, Instant};

use clforge_tune::Record;

use crate::Options;
use crate::backend::Error;
use crate::backend::opencl::Kernels;

/// `all`, `portable` or `safe`.
pub const KERNELS_VARIABLE: &str = "CLFORGE_KERNELS";
/// Seconds that one call to a driver may take.
const DEADLINE_VARIABLE: &str = "CLFORGE_DRIVER_DEADLINE";
/// The id of a parent process that will notice a crash, so that no note of it is needed on disk.
pub const SUPERVISED_VARIABLE: &str = "CLFORGE_ENGINE_SUPERVISED";
/// Set by that parent to why OpenCL must not be touched again.
pub const BARRED_VARIABLE: &str = "CLFORGE_ENGINE_BARRED";

/// Which tuning results are used.
#[derive(Clone, Debug)]
pub enum Winners {
    Stored,
    Given(Record),
    None,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub winners: Winners,
    pub kernels: Kernels,
    pub deadline: Duration,
    /// When to give up, through no fault of the driver's.
    pub until: Option<Instant>,
    /// Whether fp16 that was not asked for must be faster than fp32.
    pub race: bool,
    pub supervised: bool,
    pub barred: Option<String>,
}

impl Settings {
    pub fn new(options: &Options) -> Result<Self, Error> {
        let text = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let refused =
            |name, value: &str, wanted| Error(format!("{name} is {value:?}, not {wanted}"));
        let kernels = match text(KERNELS_VARIABLE).as_deref() {
            None | Some("all") => Kernels::All,
            Some("portable") => Kernels::Portable,
            Some("safe") => Kernels::Safe,
            Some(other) => return Err(refused(KERNELS_VARIABLE, other, "all, portable or safe")),
        };
        // An emulated driver needs a good part of the default to compile one kernel.
        let seconds = text(DEADLINE_VARIABLE).map_or(Ok(120.0), |value| {
            let seconds = value.parse().ok().filter(|seconds| (0.001..=1e6).contains(seconds));
            seconds.ok_or_else(|| refused(DEADLINE_VARIABLE, &value, "a number of seconds"))
        })?;
        Ok(Self {
            winners: if options.untuned { Winners::None } else { Winners::Stored },
            kernels: if options.portable { kernels.min(Kernels::Portable) } else { kernels },
            deadline: Duration::from_secs_f64(seconds),
            until: None,
            race: true,
            supervised: text(SUPERVISED_VARIABLE).is_some(),
            barred: text(BARRED_VARIABLE),
        })
    }
}
