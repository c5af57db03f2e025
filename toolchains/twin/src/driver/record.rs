//! Keeping the source, the headers and the options of each build, for `clforge kernels`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;
use std::{env, fs, process};

use clforge_opencl::ffi::*;

use super::query::{Answer, ask, store};
use super::{call, say, setting, source};
use crate::{RECORD_VARIABLE, SOURCES_ONLY, headers, include_folders};

fn folder() -> Option<PathBuf> {
    setting(RECORD_VARIABLE).map(PathBuf::from)
}

/// Records `step`, which builds. A part is for `clCompileProgram`.
pub unsafe fn around(
    program: cl_program,
    options: *const c_char,
    is_part: bool,
    step: impl FnOnce() -> cl_int,
) -> cl_int {
    // SAFETY: the caller's contract.
    let record = unsafe { write(program, options, is_part) };
    let code = step();
    if let Some(record) = record.filter(|_| code != 0) {
        let _ = fs::write(record.with_extension("refused"), "");
    }
    code
}

/// Before the build, which the process may not survive.
unsafe fn write(program: cl_program, options: *const c_char, is_part: bool) -> Option<PathBuf> {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let folder = folder()?;
    // SAFETY: the caller's contract.
    let (text, options) = unsafe {
        let text = ask!(clGetProgramInfo(program, CL_PROGRAM_SOURCE)).map(Answer::string);
        (text, if options.is_null() { c"" } else { std::ffi::CStr::from_ptr(options) })
    };
    let text = text.filter(|text| !text.is_empty())?;
    let (source, options) = (source::without_prelude(&text), options.to_string_lossy());
    let here = env::current_dir().unwrap_or_default();
    // The process may change them, or remove them, once it has built.
    let headers = headers(source, &[vec![here.clone()], include_folders(&options, &here)].concat());
    let record = serde_json::json!({
        "source": source,
        "options": options,
        "folder": here.to_string_lossy(),
        "headers": serde_json::to_value(headers).ok(),
        "is_part": is_part,
    });
    let time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let count = COUNT.fetch_add(1, Ordering::Relaxed);
    let draft = folder.join(format!("{time:024}-{}-{count}", process::id()));
    let written = fs::write(&draft, record.to_string());
    if let Err(error) = written.and_then(|()| fs::rename(&draft, draft.with_extension("json"))) {
        say(format_args!("clforge twin: cannot write {}: {error}", draft.display()));
    }
    Some(draft)
}

/// The sizes of the binaries that this process has asked about, and whose source was so recorded.
fn own_sizes() -> MutexGuard<'static, BTreeSet<usize>> {
    static SIZES: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());
    SIZES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn wants_sources() -> bool {
    folder().is_some_and(|folder| folder.join(SOURCES_ONLY).exists())
}

/// The process asks for the binary of `program`, which it may load again.
pub unsafe fn handed_out(program: cl_program) {
    if wants_sources() {
        let mut size = 0usize;
        let (name, room) = (CL_PROGRAM_BINARY_SIZES, size_of::<usize>());
        // SAFETY: the caller's contract. A twin has one device, and so a program one binary.
        unsafe {
            super::real::clGetProgramInfo(program, name, room, (&raw mut size).cast(), null_mut())
        };
        own_sizes().insert(size);
    }
}

/// Refuses the binary of an earlier run, as an updated driver does, so that the source is built.
pub unsafe fn with_binary(call: call::clCreateProgramWithBinary) -> cl_program {
    // SAFETY: the caller's contract.
    unsafe {
        let size = if call.num_devices == 1 { call.lengths.as_ref() } else { None };
        if size.is_none_or(|size| !wants_sources() || own_sizes().contains(size)) {
            return call.forward();
        }
        store(call.binary_status, CL_INVALID_BINARY);
        store(call.errcode_ret, CL_INVALID_BINARY);
    }
    say("clforge twin: a saved binary is refused, so that its source is built");
    null_mut()
}
