//! Learning, at the next start, that a step crashed or hung the process.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Duration;

/// What a tripped wire holds. Version 1 was also left by a process that was killed, so it proves
/// nothing.
pub(crate) const NOTE: &str = "clforge-tripwire 2\n";

/// The wires that are set, where each is written beforehand.
#[cfg(windows)]
static SET: std::sync::Mutex<Vec<PathBuf>> = std::sync::Mutex::new(Vec::new());

/// For a process that is about to end through no driver's fault. No wire can be set after this.
#[cfg(windows)]
pub(crate) fn lift_all() {
    if let Ok(set) = SET.lock() {
        set.iter().for_each(|path| drop(fs::remove_file(path)));
        std::mem::forget(set);
    }
}

/// Guards a risky step until it is dropped. A process that cannot start a worker, such as an app,
/// uses it to avoid dying twice in the same place.
///
/// It trips on a signal such as `SIGSEGV` or `SIGABRT`, and on an `exit` from this thread. Being
/// killed does not trip it. On Windows the two cannot be told apart, and any death trips it.
pub struct Tripwire {
    path: PathBuf,
    #[cfg(unix)]
    _watch: Option<crate::fatal::Watch>,
}

impl Tripwire {
    /// Sets the wire. A `path` that cannot be written only means no protection.
    pub fn set(path: &Path) -> Self {
        let _ = path.parent().map(fs::create_dir_all);
        #[cfg(windows)]
        if let Ok(mut set) = SET.lock() {
            set.push(path.to_owned());
            let _ = fs::write(path, NOTE);
        }
        Self {
            path: path.to_owned(),
            #[cfg(unix)]
            _watch: crate::fatal::Watch::start(path),
        }
    }

    /// Whether the wire at `path` was tripped within the last `memory`.
    pub fn is_tripped(path: &Path, memory: Duration) -> bool {
        let written = fs::metadata(path).and_then(|metadata| metadata.modified());
        written.is_ok_and(|time| time.elapsed().unwrap_or_default() < memory)
            && fs::read(path).is_ok_and(|note| note == NOTE.as_bytes())
    }

    /// Trips the wires that a hung thread has set.
    pub fn trip_on<T>(_hung: &JoinHandle<T>) {
        #[cfg(unix)]
        crate::fatal::blame(std::os::unix::thread::JoinHandleExt::as_pthread_t(_hung) as usize);
    }
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
        #[cfg(windows)]
        let _ = SET.lock().map(|mut set| set.retain(|path| *path != self.path));
    }
}
