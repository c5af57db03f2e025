//! Both sides of OpenCL's conventions for handing values back.

use std::ptr::{self, null_mut};

use clforge_opencl::Pod;
use clforge_opencl::ffi::*;

/// Writes to an optional output.
pub unsafe fn store<T>(to: *mut T, value: T) {
    if !to.is_null() {
        // SAFETY: the caller's contract.
        unsafe { to.write(value) };
    }
}

/// Ends a function that creates an object with the error `code`.
pub unsafe fn fail<T>(error: *mut cl_int, code: cl_int) -> *mut T {
    // SAFETY: the caller's contract.
    unsafe { store(error, code) };
    null_mut()
}

/// Answers a `clGet*IDs` call with one handle.
pub unsafe fn list_one<T>(handle: T, room: cl_uint, to: *mut T, count: *mut cl_uint) -> cl_int {
    if if to.is_null() { count.is_null() } else { room == 0 } {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the caller's contract.
    unsafe {
        store(to, handle);
        store(count, 1);
    }
    0
}

/// The value of a `clGet*Info` call.
pub struct Answer(pub Vec<u8>);

impl Answer {
    pub fn of<T: Pod>(value: T) -> Self {
        Self(bytemuck::bytes_of(&value).to_vec())
    }

    pub fn size(value: u64) -> Self {
        Self::of(usize::try_from(value).unwrap_or(usize::MAX))
    }

    pub fn text(text: &str) -> Self {
        Self([text.as_bytes(), &[0]].concat())
    }

    pub unsafe fn give(&self, room: usize, to: *mut c_void, size: *mut usize) -> cl_int {
        if !to.is_null() {
            if room < self.0.len() {
                return CL_INVALID_VALUE;
            }
            // SAFETY: the caller's contract, and there is room.
            unsafe { ptr::copy_nonoverlapping(self.0.as_ptr(), to.cast(), self.0.len()) };
        }
        // SAFETY: the caller's contract.
        unsafe { store(size, self.0.len()) };
        0
    }

    /// Asks the wrapped driver. `query` takes the last three arguments of a `clGet*Info` call.
    pub fn ask(query: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> Option<Self> {
        let mut size = 0;
        if query(0, null_mut(), &mut size) != 0 {
            return None;
        }
        let mut bytes = vec![0_u8; size];
        (size == 0 || query(size, bytes.as_mut_ptr().cast(), null_mut()) == 0)
            .then_some(Self(bytes))
    }

    pub fn value<T: Pod>(self) -> Option<T> {
        bytemuck::try_pod_read_unaligned(&self.0).ok()
    }

    pub fn string(self) -> String {
        String::from_utf8_lossy(&self.0).trim_end_matches('\0').to_owned()
    }
}

/// Asks a `clGet*Info` function of the wrapped driver, given the arguments before its last three.
/// It needs `unsafe`, for the handles among them.
macro_rules! ask {
    ($function:ident($($argument:expr),*)) => {
        $crate::driver::query::Answer::ask(|room, to, size| {
            $crate::driver::real::$function($($argument,)* room, to, size)
        })
    };
}

/// Ends a `clGet*Info` call with an answer if there is one, and else with the wrapped driver's.
macro_rules! reply {
    ($call:ident, $answer:expr) => {
        match $answer {
            Some(it) => {
                it.give($call.param_value_size, $call.param_value, $call.param_value_size_ret)
            }
            None => $call.forward(),
        }
    };
}

pub(super) use ask;
pub(super) use reply;
