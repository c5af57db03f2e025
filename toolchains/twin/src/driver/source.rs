//! What a program really uses, once the preprocessor has dropped comments and dead branches.
//!
//! Portable kernels keep vendor code behind `#if`, so searching the text would accuse them. The
//! wrapped compiler is asked instead, with a copy in which the feature is an error of its own.

use std::ffi::CString;
use std::ptr::{null, null_mut};

use clforge_opencl::ffi::*;

use super::query::{Answer, ask};
use super::{real, twin};

const MARKER: &str = "clforge_twin_found_it";

#[derive(Clone, Copy)]
pub enum Feature {
    InlineAssembly,
    /// `vload_half` and its relatives, which need no extension.
    HalfStorage,
    HalfArithmetic,
}

impl Feature {
    /// `source` with each use of the feature made an error, or `None` if it has no mention of it.
    fn poison(self, source: &str) -> Option<String> {
        let is_use = |word: &&str| match self {
            Self::InlineAssembly => ["asm", "__asm", "__asm__"].contains(word),
            Self::HalfStorage => ["vload_half", "vloada_half", "vstore_half", "vstorea_half"]
                .iter()
                .any(|start| word.starts_with(start)),
            Self::HalfArithmetic => false,
        };
        let mut words: Vec<&str> =
            source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(is_use).collect();
        words.sort_unstable();
        words.dedup();
        let mut poisoned = String::new();
        for word in words {
            poisoned += &format!("#undef {word}\n");
            poisoned += &format!("#define {word} _Pragma(\"GCC error \\\"{MARKER}\\\"\")\n");
        }
        for line in source.split_inclusive('\n') {
            let enables =
                ["#", "pragma", "cl_khr_fp16", "enable"].iter().all(|word| line.contains(word));
            if matches!(self, Self::HalfArithmetic) && enables && line.trim_start().starts_with('#')
            {
                poisoned += &format!("#error {MARKER}\n");
            }
            poisoned += line;
        }
        (poisoned.len() > source.len()).then_some(poisoned)
    }

    /// # Safety
    /// `program` is alive, and `source` and `options` are its own.
    pub unsafe fn is_used(self, program: cl_program, source: &str, options: &str) -> bool {
        let poisoned = self.poison(source).and_then(|text| CString::new(text).ok());
        let (Some(poisoned), Ok(options)) = (poisoned, CString::new(options)) else { return false };
        let device = twin().device.id();
        // SAFETY: the caller's promise, and both strings end with a NUL.
        unsafe {
            let context = ask!(clGetProgramInfo(program, CL_PROGRAM_CONTEXT));
            let Some(context) = context.and_then(Answer::value::<usize>) else { return false };
            let (context, mut text) = (context as cl_context, poisoned.as_ptr());
            let copy = real::clCreateProgramWithSource(context, 1, &mut text, null(), null_mut());
            if copy.is_null() {
                return false;
            }
            real::clBuildProgram(copy, 1, &device, options.as_ptr(), None, null_mut());
            let log = ask!(clGetProgramBuildInfo(copy, device, CL_PROGRAM_BUILD_LOG));
            real::clReleaseProgram(copy);
            log.is_some_and(|log| log.string().contains(MARKER))
        }
    }
}
