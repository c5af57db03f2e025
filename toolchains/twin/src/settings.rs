//! The variables that set a twin up. A process can have only one twin.

/// A profile's id, [`REAL`], or a device as JSON.
pub const PROFILE_VARIABLE: &str = "CLFORGE_TWIN";
/// What [`crate::Faults`] parses.
pub const FAULTS_VARIABLE: &str = "CLFORGE_TWIN_FAULTS";
/// The library of the driver to wrap. Unset, it is the first installed one that has a device.
pub const DRIVER_VARIABLE: &str = "CLFORGE_TWIN_DRIVER";
/// Which of that driver's devices to wrap, as for `--device`. Unset, it is the first.
pub const DEVICE_VARIABLE: &str = "CLFORGE_TWIN_DEVICE";
/// A file in which the twin describes the real device, as JSON, once that has taken a launch.
pub const LAUNCH_VARIABLE: &str = "CLFORGE_TWIN_LAUNCH";
/// A folder in which the twin leaves the source and the options of each build, as JSON.
pub const RECORD_VARIABLE: &str = "CLFORGE_TWIN_RECORD";
/// While that folder has a file of this name, binaries from earlier runs are refused.
pub const SOURCES_ONLY: &str = "sources-only";
/// In place of a profile: imitate nothing, and only inject faults.
pub const REAL: &str = "real";
