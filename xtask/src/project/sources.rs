//! The files that a package's authors wrote.

use std::fs;
use std::path::{Path, PathBuf};

/// Every file under `folder`, in order, but those in hidden folders and in cargo's target folder.
pub fn source_files(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for child in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = child.path();
        // Links to folders are not followed, so there is no cycle.
        if !child.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(path.is_file().then_some(path));
        } else if !child.file_name().as_encoded_bytes().starts_with(b".")
            && !path.join("CACHEDIR.TAG").exists()
        {
            files.extend(source_files(&path));
        }
    }
    files.sort();
    files
}
