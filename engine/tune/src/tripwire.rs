//! Learning, at the next start, that a step killed the process.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::files;

const VERSION_LINE: &str = "clforge-tripwire 1\n";

/// A note on disk that a risky step is under way, wiped when this is dropped. A process that
/// cannot start a worker, such as an app, uses it to avoid dying twice in the same place.
#[derive(Debug)]
pub struct Tripwire(Option<File>);

impl Tripwire {
    /// Notes that `step` begins. If a process died within the last `memory` with this wire set,
    /// gives the step that it was in instead. A process that is still alive does not count, and a
    /// file that cannot be written only means no protection.
    pub fn set(path: &Path, step: &str, memory: Duration) -> Result<Self, String> {
        let Ok(Some(mut file)) = files::lock_within(path, Duration::ZERO) else {
            return Ok(Self(None));
        };
        let mut note = String::new();
        let _ = (&mut file).take(4096).read_to_string(&mut note);
        let written = file.metadata().and_then(|metadata| metadata.modified()).ok();
        let age = written.and_then(|time| SystemTime::now().duration_since(time).ok());
        match note.strip_prefix(VERSION_LINE) {
            Some(step) if age.unwrap_or_default() < memory => Err(step.to_owned()),
            _ => {
                let note = format!("{VERSION_LINE}{step}");
                let _ = file.set_len(0).and_then(|()| file.write_all(note.as_bytes()));
                let _ = file.sync_data();
                Ok(Self(Some(file)))
            }
        }
    }
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        let _ = self.0.as_ref().map(|file| file.set_len(0));
    }
}
