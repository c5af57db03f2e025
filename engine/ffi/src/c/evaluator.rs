use std::collections::BTreeSet;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;

use clforge_engine::{Evaluator, Options};

use super::evaluation::ClfEvaluation;
use super::model::ClfModel;
use super::position::ClfPosition;
use super::{ClfError, array, attempt, c_string, changeable, free, or_null, required, text};
use crate::failure::{Failure, Result, guard};
use crate::handles::{self, Shared};

/// Where and how to compute.
pub struct ClfOptions(Shared<Options>);

/// What `options` holds now. NULL stands for the defaults.
pub(super) fn chosen(options: Option<&ClfOptions>) -> Options {
    options.map(|options| options.0.snapshot()).unwrap_or_default()
}

/// Options that leave every choice to the engine, and let it write no file.
#[unsafe(no_mangle)]
pub extern "C" fn clf_options_new() -> Box<ClfOptions> {
    Box::new(ClfOptions(Shared::default()))
}

/// Sets one option. All but the last also take "auto", their default.
///
/// - "backend": "cpu" or "opencl". "auto" prefers a GPU that passes its check, else the CPU.
/// - "device": an OpenCL device's index, part of its name, "gpu" or "cpu".
/// - "precision": "fp32" or "fp16".
/// - "threads": how many CPU threads compute.
/// - "memory": the MiB for the network and one player's or session's search together.
/// - "cache-dir": the folder for tuning results and compiled kernels.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_options_set(
    options: *mut ClfOptions,
    name: *const c_char,
    value: *const c_char,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> bool {
    // SAFETY: the header's contract for handles and text.
    let (options, name, value) =
        unsafe { (changeable(options, "options"), text(name, "name"), text(value, "value")) };
    attempt(error, || handles::set_option(&mut options?.0.lock(), name?, value?)).is_some()
}

#[unsafe(no_mangle)]
pub extern "C" fn clf_options_free(options: Option<Box<ClfOptions>>) {
    free(options);
}

/// One network on one device. Threads that share it share its batches. If the device fails
/// and the options allow another, it moves there.
pub struct ClfEvaluator {
    pub(super) evaluator: Evaluator,
    // Every text that was handed out: the facts can change while a caller holds the old ones.
    told: Shared<BTreeSet<CString>>,
}

fn tell(
    evaluator: Option<&ClfEvaluator>,
    fact: impl FnOnce(&Evaluator) -> Option<String>,
) -> *const c_char {
    let Some(ClfEvaluator { evaluator, told }) = evaluator else { return or_null(None) };
    let Ok(Some(text)) = guard(|| Ok(fact(evaluator))) else { return or_null(None) };
    let (text, mut told) = (c_string(&text), told.lock());
    told.insert(text.clone());
    or_null(told.get(&text))
}

/// Puts `model` on the device that `options` select, which may be NULL. It never tunes.
#[unsafe(no_mangle)]
pub extern "C" fn clf_evaluator_new(
    model: Option<&ClfModel>,
    options: Option<&ClfOptions>,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfEvaluator>> {
    attempt(error, || {
        let evaluator = Evaluator::new(&required(model, "model")?.model, &chosen(options))?;
        Ok(Box::new(ClfEvaluator { evaluator, told: Shared::default() }))
    })
}

/// The backend that really computes: "cpu" or "opencl".
#[unsafe(no_mangle)]
pub extern "C" fn clf_evaluator_backend(evaluator: Option<&ClfEvaluator>) -> *const c_char {
    tell(evaluator, |evaluator| Some(evaluator.backend().to_string()))
}

/// The name of the device that really computes.
#[unsafe(no_mangle)]
pub extern "C" fn clf_evaluator_device(evaluator: Option<&ClfEvaluator>) -> *const c_char {
    tell(evaluator, |evaluator| Some(evaluator.device()))
}

/// The precision that it really computes in: "fp32" or "fp16".
#[unsafe(no_mangle)]
pub extern "C" fn clf_evaluator_precision(evaluator: Option<&ClfEvaluator>) -> *const c_char {
    tell(evaluator, |evaluator| Some(evaluator.precision().to_string()))
}

/// Why it settled for less than the options prefer, such as the CPU for want of a GPU, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn clf_evaluator_fallback(evaluator: Option<&ClfEvaluator>) -> *const c_char {
    tell(evaluator, Evaluator::fallback)
}

/// Lines for a log that have not been taken yet, or NULL: a damaged tuning file, or kernels that
/// failed their check. None of them makes an answer wrong.
#[unsafe(no_mangle)]
pub extern "C" fn clf_evaluator_take_notes(evaluator: Option<&ClfEvaluator>) -> *const c_char {
    tell(evaluator, |evaluator| {
        Some(evaluator.take_notes().join("\n")).filter(|all| !all.is_empty())
    })
}

/// Evaluates `count` positions as one batch, which may mix board sizes. It stores a new
/// evaluation for each in `evaluations`, or on failure none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_evaluate(
    evaluator: Option<&ClfEvaluator>,
    positions: *const *mut ClfPosition,
    count: usize,
    evaluations: *mut *mut ClfEvaluation,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> bool {
    let evaluate = || {
        if evaluations.is_null() && count > 0 {
            return Err(Failure::argument("`evaluations` is NULL"));
        }
        // SAFETY: the caller gives `count` pointers, each a live handle or null.
        let positions: &[Option<&ClfPosition>] =
            unsafe { array(positions.cast(), count, "positions") }?;
        let positions = (positions.iter())
            .map(|position| Ok(required(*position, "positions[i]")?.0.snapshot()))
            .collect::<Result<Vec<_>>>()?;
        let answers = required(evaluator, "evaluator")?.evaluator.evaluate(&positions)?;
        for (index, answer) in answers.into_iter().take(count).enumerate() {
            // SAFETY: the caller gives room for `count` pointers.
            unsafe { evaluations.add(index).write(Box::into_raw(ClfEvaluation::new(answer))) };
        }
        Ok(())
    };
    attempt(error, evaluate).is_some()
}

#[unsafe(no_mangle)]
pub extern "C" fn clf_evaluator_free(evaluator: Option<Box<ClfEvaluator>>) {
    free(evaluator);
}
