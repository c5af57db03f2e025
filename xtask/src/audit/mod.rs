//! Static checks of what was built, whoever built it.
//!
//! `manifest` reads an app's manifest, `source` opens packages and folders, `rules` judges one
//! binary or one package, and `bundle` applies the rules to all that was found. Nothing here runs
//! the code that it reads.

mod batch;
pub mod built;
mod bundle;
mod expectations;
mod manifest;
mod rules;
mod source;
mod strings;
mod summary;

use std::path::Path;

use anyhow::Result;
pub use batch::{Batch, Of};
pub use expectations::Expectations;
pub use rules::platform::{is_opencl, relative_to_file, supplies};
pub use strings::driver_names;
pub use summary::{Audit, Summary, Unexamined};

use crate::support::finding::Finding;

/// What is wrong with a binary, a package or a folder. Only an unreadable `path` is an error.
pub fn file(path: &Path, expected: &Expectations) -> Result<Vec<Finding>> {
    Ok(inspect(path, expected)?.findings().to_vec())
}

/// Like [`file`], with a summary of each binary that was checked, and the files that were not.
pub fn inspect(path: &Path, expected: &Expectations) -> Result<Audit> {
    Ok(bundle::check(&source::read(path)?, expected))
}
