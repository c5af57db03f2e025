//! Exclusive locks on files, which last until the file is closed. The standard library's are
//! unsupported on Android.

use std::fs::File;
use std::io;

/// Calls `before_waiting` if another process holds the lock.
pub fn take(file: &File, before_waiting: impl FnOnce()) -> io::Result<()> {
    if !try_take(file)? {
        before_waiting();
        lock(file, true)?;
    }
    Ok(())
}

/// Whether the lock was free.
pub fn try_take(file: &File) -> io::Result<bool> {
    match lock(file, false) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
        taken => taken.map(|()| true),
    }
}

#[cfg(unix)]
fn lock(file: &File, waits: bool) -> io::Result<()> {
    use rustix::fs::FlockOperation::{LockExclusive, NonBlockingLockExclusive};
    let operation = if waits { LockExclusive } else { NonBlockingLockExclusive };
    Ok(rustix::io::retry_on_intr(|| rustix::fs::flock(file, operation))?)
}

#[cfg(not(unix))]
#[allow(clippy::disallowed_methods)]
fn lock(file: &File, waits: bool) -> io::Result<()> {
    if waits { file.lock() } else { Ok(file.try_lock()?) }
}
