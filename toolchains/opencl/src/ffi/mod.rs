//! The C interface of OpenCL 3.0, as bindgen writes it from the Khronos headers.

#[allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
mod bindings;
mod lists;

pub use core::ffi::{c_char, c_uchar, c_void};

pub use bindings::*;
pub(crate) use lists::ERRORS;
