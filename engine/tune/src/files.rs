//! File operations that stay safe under two processes and a power cut.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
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
///
/// An old file's permissions are kept, and a link stays a link. A device or a pipe, such as
/// `/dev/stdout`, is written as it is.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    static DRAFTS: AtomicU32 = AtomicU32::new(0);
    let old = fs::metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return OpenOptions::new().write(true).open(path)?.write_all(content);
    }
    let path = behind_links(path);
    create_parent(&path)?;
    let serial = DRAFTS.fetch_add(1, Ordering::Relaxed);
    let draft = path.with_added_extension(format!("{}-{serial}.draft", std::process::id()));
    let written = File::create(&draft).and_then(|mut file| {
        // Some file systems have no permissions to set.
        let _ = old.map(|old| file.set_permissions(old.permissions()));
        file.write_all(content)?;
        file.sync_all()?;
        fs::rename(&draft, &path)
    });
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written
}

/// Where a chain of links ends, whether or not a file is there yet.
fn behind_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(40).last().expect("has a first")
}

/// Opens `path` for reading and writing, and waits until nobody else holds it. The lock ends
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
    // Windows cannot shorten a file that is open for appending.
    OpenOptions::new().read(true).write(true).truncate(false).create(true).open(path)
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
