//! What the environment may change about the use of OpenCL.

use std::env;
use std::time::Duration;

use crate::backend::Error;
use crate::backend::opencl::Kernels;

/// `all`, `portable` or `safe`.
pub const KERNELS_VARIABLE: &str = "CLFORGE_KERNELS";
/// Seconds that one call to a driver may take.
pub const DEADLINE_VARIABLE: &str = "CLFORGE_DRIVER_DEADLINE";
/// Set by a parent process that will notice a crash, so that no note of it is needed on disk.
pub const SUPERVISED_VARIABLE: &str = "CLFORGE_ENGINE_SUPERVISED";
/// Set by that parent to why OpenCL must not be touched again.
pub const BARRED_VARIABLE: &str = "CLFORGE_ENGINE_BARRED";

#[derive(Clone, Debug)]
pub struct Settings {
    pub kernels: Kernels,
    pub deadline: Duration,
    pub supervised: bool,
    pub barred: Option<String>,
}

impl Settings {
    pub fn from_environment() -> Result<Self, Error> {
        let text = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let refused = |name, value: &str, wanted| Error(format!("{name} is {value:?}, not {wanted}"));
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
            kernels,
            deadline: Duration::from_secs_f64(seconds),
            supervised: text(SUPERVISED_VARIABLE).is_some(),
            barred: text(BARRED_VARIABLE),
        })
    }
}
