//! Not dying twice in one step, for a process that nothing supervises.

use std::path::Path;
use std::time::Duration;

use clforge_tune::{Reason, Tripwire};

use crate::backend::opencl::{Device, Failure, Result};

/// How long a step is avoided after a process died in it. The death may have been the user's doing.
const CRASH_MEMORY: Duration = Duration::from_secs(24 * 60 * 60);

/// Marks the start of a step that may kill the process, or fails if it did so before.
pub fn set(cache: Option<&Path>, device: &Device, step: &str) -> Result<Option<Tripwire>> {
    let Some(cache) = cache else { return Ok(None) };
    let file = format!("{}-{}", device.key().file_stem(), step.replace(' ', "-"));
    let path = cache.join("tripwires").join(file);
    Tripwire::set(&path, step, CRASH_MEMORY).map(Some).map_err(|_| {
        let text =
            format!("a process ended while trying them; remove {} to try again", path.display());
        Failure::new(Reason::Crashed, text)
    })
}

/// Where releasing killed an earlier process, the objects are left to the end of this one.
pub fn release<T>(cache: Option<&Path>, device: &Device, objects: T) {
    match set(cache, device, "release") {
        Ok(_wire) => drop(objects),
        Err(_) => std::mem::forget(objects),
    }
}
