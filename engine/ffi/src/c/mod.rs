//! The C API. The doc comments of its items are the text of `include/clfengine.h`, whose first
//! lines state the contract that every `unsafe` block here relies on.

mod cancel;
mod evaluation;
mod evaluator;
mod model;
mod player;
mod position;
mod session;
mod tuning;

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::{ptr, slice};

use crate::failure::{ClfErrorKind, Failure, Result, guard};

/// Why a call failed.
pub struct ClfError {
    kind: ClfErrorKind,
    message: CString,
}

/// The library's version, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn clf_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// What kind of failure it is.
#[unsafe(no_mangle)]
pub extern "C" fn clf_error_kind(error: Option<&ClfError>) -> ClfErrorKind {
    error.map_or(ClfErrorKind::Argument, |error| error.kind)
}

/// A whole message that names the cause.
#[unsafe(no_mangle)]
pub extern "C" fn clf_error_message(error: Option<&ClfError>) -> *const c_char {
    error.map_or(c"", |error| &error.message).as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn clf_error_free(error: Option<Box<ClfError>>) {
    free(error);
}

/// Text that a call has made for its caller.
pub struct ClfText(CString);

impl ClfText {
    fn new(text: &str) -> Box<Self> {
        Box::new(Self(c_string(text)))
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn clf_text(text: Option<&ClfText>) -> *const c_char {
    text.map_or(c"", |text| &text.0).as_ptr()
}

#[unsafe(no_mangle)]
pub extern "C" fn clf_text_free(text: Option<Box<ClfText>>) {
    free(text);
}

/// Runs a call that can fail, and stores its failure where the caller asked.
fn attempt<T>(
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
    call: impl FnOnce() -> Result<T>,
) -> Option<T> {
    let store = |Failure { kind, message }| {
        error.map(|slot| slot.write(Box::new(ClfError { kind, message: c_string(&message) })))
    };
    guard(call).map_err(store).ok()
}

/// Drops a handle. Releasing a device runs driver code, so this is guarded too.
fn free<T>(handle: Option<Box<T>>) {
    let _ = guard(|| {
        drop(handle);
        Ok(())
    });
}

fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| Failure::argument(format!("`{name}` is NULL")))
}

/// A handle that the call changes. It arrives as a raw pointer so that the header does not call it
/// `const`, and is borrowed as shared because other threads may hold it too.
///
/// # Safety
/// `handle` is null, or a handle that is live for `'a`.
unsafe fn changeable<'a, T>(handle: *mut T, name: &str) -> Result<&'a T> {
    // SAFETY: the caller's promise.
    required(unsafe { handle.as_ref() }, name)
}

/// Messages quote the caller's files, which may hold a NUL.
fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("has no NUL")
}

fn or_null(text: Option<&CString>) -> *const c_char {
    text.map_or(ptr::null(), |text| text.as_ptr())
}

/// # Safety
/// `pointer` is null, or a string that ends with a NUL and outlives `'a`.
unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    required(ptr::NonNull::new(pointer.cast_mut()), name)?;
    // SAFETY: it is not null, and the caller promises the rest.
    let text = unsafe { CStr::from_ptr(pointer) };
    text.to_str().map_err(|_| Failure::argument(format!("`{name}` is not UTF-8")))
}

/// # Safety
/// `pointer` is null, or points to `count` values that outlive `'a`.
unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    required(ptr::NonNull::new(pointer.cast_mut()), name)?;
    // A failed read's -1, passed on as a size, lands here.
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Failure::argument(format!("`{name}` cannot have {count} entries")));
    }
    // SAFETY: it is not null, the size is possible, and the caller promises the rest.
    Ok(unsafe { slice::from_raw_parts(pointer, count) })
}
