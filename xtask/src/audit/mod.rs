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
pub use rules::platform::{android_libraries, is_opencl, relative_to_file, supplies};
pub use strings::driver_names;
pub use summary::{Audit, Summary, Unexamined};

use crate::support::finding::Finding;
use crate::support::paths::Real;

/// What is wrong with one binary, whatever it loads. Only an unreadable `path` is an error.
pub fn file(path: &Path, expected: &Expectations) -> Result<Vec<Finding>> {
    Ok(bundle::check(&source::read(path)?, expected).0.findings().to_vec())
}

/// Judges a binary, a package or a folder, and with it the libraries elsewhere that it loads.
pub fn inspect(path: &Path, expected: &Expectations) -> Result<Audit> {
    let (mut audit, mut pending) = bundle::check(&source::read(path)?, expected);
    let mut judged = vec![path.real()?];
    // Whether the loader finds each of them there has been judged with the file that loads them.
    let mut expected = expected.clone();
    expected.library_folders.extend(pending.iter().filter_map(|it| Some(it.parent()?.to_owned())));
    while let Some(library) = pending.pop() {
        let real = library.real()?;
        if !judged.iter().any(|known| real.starts_with(known)) {
            let (its, more) = bundle::check(&source::read(&library)?, &expected);
            audit.add(its);
            pending.extend(more);
            judged.push(real);
        }
    }
    Ok(audit)
}
