//! File operations that stay safe under two processes and a power cut.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

// The standard library's locks are unsupported on Android.
use fs4::{FileExt, TryLockError};

/// A short name for some content that is the same on every target and in every release (64-bit
/// FNV-1a). It tells versions apart and detects damage; it is no defence against forgery.
pub fn fingerprint<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hash = 0xcbf2_9ce4_8422_2325_u64;
    for part in parts {
        for &byte in part.as_ref().iter().chain(&[0xff]) {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }
    format!("{hash:016x}")
}

/// Replaces `path` so that a reader sees all of the old content or all of the new.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    static DRAFTS: AtomicU32 = AtomicU32::new(0);
    create_parent(path)?;
    let serial = DRAFTS.fetch_add(1, Ordering::Relaxed);
    let draft = path.with_added_extension(format!("{}-{serial}.draft", std::process::id()));
    let written = File::create(&draft).and_then(|mut file| {
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&draft, path)
    });
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written
}

/// Opens `path` for reading and appending, and waits until nobody else holds it. The lock ends
/// with the file, or with the process, however that ends.
pub(crate) fn lock(path: &Path) -> io::Result<File> {
    let file = open(path)?;
    FileExt::lock(&file)?;
    Ok(file)
}

/// Like [`lock`], but gives `None` when somebody else holds the file for longer than `patience`.
pub(crate) fn lock_within(path: &Path, patience: Duration) -> io::Result<Option<File>> {
    let (file, since) = (open(path)?, Instant::now());
    loop {
        match FileExt::try_lock(&file) {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) if since.elapsed() >= patience => return Ok(None),
            Err(TryLockError::WouldBlock) => thread::sleep(patience / 100),
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

fn open(path: &Path) -> io::Result<File> {
    create_parent(path)?;
    OpenOptions::new().read(true).append(true).create(true).open(path)
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
