//! Not crashing or hanging twice in one step, for a process that nothing supervises.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clforge_tune::{Reason, Tripwire};

use crate::backend::opencl::{Device, Failure, Result};

/// How long a step is avoided after a crash in it, whose cause may pass.
const CRASH_MEMORY: Duration = Duration::from_secs(24 * 60 * 60);

fn path(cache: &Path, device: &Device, step: &str) -> PathBuf {
    cache.join("tripwires").join(format!("{}-{}", device.key().file_stem(), step.replace(' ', "-")))
}

/// Whether a process has lately crashed or hung in `step`.
pub fn is_tripped(cache: &Path, device: &Device, step: &str) -> bool {
    Tripwire::is_tripped(&path(cache, device, step), CRASH_MEMORY)
}

/// Marks the start of a step that may crash or hang, or fails if it did so before.
pub fn set(cache: Option<&Path>, device: &Device, step: &str) -> Result<Option<Tripwire>> {
    let Some(cache) = cache else { return Ok(None) };
    let path = path(cache, device, step);
    if is_tripped(cache, device, step) {
        let text =
            format!("the driver crashed or hung on them; remove {} to try again", path.display());
        return Err(Failure::new(Reason::Crashed, text));
    }
    Ok(Some(Tripwire::set(&path)))
}

/// Where releasing crashed an earlier process, the objects are left to the end of this one.
pub fn release<T>(cache: Option<&Path>, device: &Device, objects: T) {
    match set(cache, device, "release") {
        Ok(_wire) => drop(objects),
        Err(_) => std::mem::forget(objects),
    }
}
