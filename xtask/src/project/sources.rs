//! The files that a package's authors wrote.

use std::fs;
use std::path::{Path, PathBuf};

use super::outputs::is_output;

/// Every file under `folder`, in order, but those in hidden folders and in builds and releases.
pub fn source_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for child in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = child.path();
        if is_output(&path) {
            continue;
        }
        // Links to folders are not followed, so there is no cycle.
        if !child.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(path.is_file().then_some(path));
        } else if !child.file_name().as_encoded_bytes().starts_with(b".") {
            files.extend(source_files(&path));
        }
    }
    files.sort();
    files
}
