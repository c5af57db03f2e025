//! Finding the fastest tile for each of a network's GEMMs, and keeping it.
//!
//! The search, the journal and the store belong to `clforge-tune`. This module tells it what the
//! tasks are, and how to try one candidate on an OpenCL device.

mod rates;
mod report;
mod runner;
mod tasks;
mod tuner;

use std::path::PathBuf;
use std::time::Duration;

use clforge_tune::{Key, Store};
pub use rates::{Gemms, gemm, peak_flops};
pub use report::Tuned;
pub use runner::serve;
pub use tuner::Tuner;

use crate::{Error, Model, Options};

/// Finds the fastest kernels for `model` on the OpenCL device that `options` select, and stores
/// them in [`Options::cache_dir`], where every later [`Evaluator`](crate::Evaluator) finds them.
/// Returns the file that holds them, which [`import_tuning`] takes.
///
/// It returns within `budget`, except that the first candidate and a call that is in the driver may
/// finish. With `None` it searches for 6 s on a desktop GPU and 60 s elsewhere.
///
/// `progress` is called on the caller's thread before each candidate, with the part of the work
/// that is done, from 0 to 1, and the step in hand. Returning `false` ends the call with
/// [`Error::Cancelled`]. After that, or after the process has ended, the next call goes on where
/// this one stopped. It skips a candidate that crashed.
///
/// ```no_run
/// use clforge_engine::{Model, Options};
///
/// let mut options = Options::default();
/// options.cache_dir = Some("cache".into());
/// clforge_engine::tune(&Model::load("b10c128.bin.gz")?, &options, None, |done, step| {
///     eprintln!("{:3.0}% {step}", done * 100.0);
///     true
/// })?;
/// # Ok::<(), clforge_engine::Error>(())
/// ```
pub fn tune(
    model: &Model,
    options: &Options,
    budget: Option<Duration>,
    mut progress: impl FnMut(f32, &str) -> bool,
) -> Result<PathBuf, Error> {
    store(options)?;
    let tuned = Tuner { budget, ..Tuner::new(options) }.run(model.network(), &mut progress)?;
    match tuned.failure() {
        None => Ok(tuned.file.unwrap_or_default()),
        Some(failure) => Err(Error::Tuning(failure)),
    }
}

/// Adds the results in a tuning file, such as one that an app ships, to [`Options::cache_dir`].
///
/// It needs no driver. Results for other devices lie unused, and those found under another driver
/// or by another release are checked on first use.
pub fn import_tuning(file: &[u8], options: &Options) -> Result<(), Error> {
    import(file, options).map(drop)
}

/// [`import_tuning`], with what the file was made for and any warnings.
pub fn import(file: &[u8], options: &Options) -> Result<(Vec<Key>, Vec<String>), Error> {
    let mut store = store(options)?;
    let keys = store.import(file);
    Ok((keys.map_err(|error| Error::Tuning(error.to_string()))?, store.take_warnings()))
}

fn store(options: &Options) -> Result<Store, Error> {
    let missing = || Error::Tuning("tuning needs a cache folder for its results".to_owned());
    options.cache_dir.as_deref().map(Store::new).ok_or_else(missing)
}
