use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use super::evaluator::{ClfOptions, chosen};
use super::model::ClfModel;
use super::{ClfError, array, attempt, c_string, required};
use crate::handles;

/// Hears how much of the tuning is `done`, from 0 to 1, and the `step` in hand, whose text lasts
/// only for the call. It returns false to cancel, and must not throw or jump out.
pub type ClfProgress =
    Option<unsafe extern "C" fn(context: *mut c_void, done: f32, step: *const c_char) -> bool>;

/// Finds the fastest kernels for `model` on the OpenCL device that `options` select, and stores
/// them in their "cache-dir", where later evaluators find them.
///
/// It takes at most `seconds`; 0 leaves that to the engine. `progress` may be NULL. It is
/// called on this thread, with `context`, before each candidate. After a cancellation, or after a
/// driver has killed the process, the next call goes on where this one stopped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_tune(
    model: Option<&ClfModel>,
    options: Option<&ClfOptions>,
    seconds: f64,
    progress: ClfProgress,
    context: *mut c_void,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> bool {
    let report = |done, step: &str| {
        // SAFETY: the caller's function takes the caller's context, and the text outlives the call.
        progress.is_none_or(|progress| unsafe { progress(context, done, c_string(step).as_ptr()) })
    };
    let tune =
        || handles::tune(&required(model, "model")?.model, &chosen(options), seconds, report);
    attempt(error, tune).is_some()
}

/// Adds the results in the bytes of a tuning file, such as one that an app ships, to the
/// "cache-dir" of `options`. It needs no driver.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_import_tuning(
    bytes: *const c_void,
    size: usize,
    options: Option<&ClfOptions>,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> bool {
    // SAFETY: the caller gives `size` bytes.
    let file = unsafe { array(bytes.cast(), size, "bytes") };
    attempt(error, || Ok(clforge_engine::import_tuning(file?, &chosen(options))?)).is_some()
}
