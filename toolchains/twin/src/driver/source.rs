//! What a program really uses, once the preprocessor has dropped comments and dead branches.
//!
//! Portable kernels keep vendor code behind `#if`, so searching the text would accuse them. The
//! wrapped compiler is asked instead, by making the feature an error of its own.

use std::collections::BTreeSet;
use std::ffi::CString;
use std::ptr::{null, null_mut};

use clforge_opencl::ffi::*;

use super::query::{Answer, ask};
use super::{real, twin};

const MARKER: &str = "clforge_twin_found_fp16";
/// In the log of a build that met inline assembly.
pub const ASSEMBLY_MARKER: &str = "clforge_twin_found_assembly";
const PRELUDE: [&str; 2] = ["// clforge twin\n", "#line 1\n"];

/// What goes before a program's own `source`, if anything has to.
pub fn prelude(source: &str, hides_fp16: bool, refuses_assembly: bool) -> Option<String> {
    let is_refused = |word: &str| refuses_assembly && ["asm", "__asm", "__asm__"].contains(&word);
    let mut lines = forbid(source, is_refused, ASSEMBLY_MARKER);
    lines.extend(hides_fp16.then_some("#undef cl_khr_fp16\n"));
    (!lines.is_empty()).then(|| PRELUDE.join(&lines))
}

pub fn without_prelude(source: &str) -> &str {
    let rest = source.strip_prefix(PRELUDE[0]).and_then(|rest| rest.split_once(PRELUDE[1]));
    rest.map_or(source, |(_, own)| own)
}

/// Macros that turn the chosen words of `source` into the error `marker`.
fn forbid(source: &str, is_chosen: impl Fn(&str) -> bool, marker: &str) -> String {
    let words = source.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let words: BTreeSet<&str> = words.filter(|word| is_chosen(word)).collect();
    let error = format!(r#"_Pragma("GCC error \"{marker}\"")"#);
    words.iter().map(|word| format!("#undef {word}\n#define {word} {error}\n")).collect()
}

#[derive(Clone, Copy)]
pub enum Feature {
    /// `vload_half` and its relatives, which need no extension.
    HalfStorage,
    HalfArithmetic,
}

impl Feature {
    /// `source` with each use of the feature made an error, or `None` if it has no mention of it.
    fn poison(self, source: &str) -> Option<String> {
        let stores = |word: &str| {
            let starts = ["vload_half", "vloada_half", "vstore_half", "vstorea_half"];
            starts.iter().any(|start| word.starts_with(start))
        };
        let marked = |line: &str| {
            let enables = line.trim_start().starts_with('#')
                && ["pragma", "cl_khr_fp16", "enable"].iter().all(|word| line.contains(word));
            if enables { format!("#error {MARKER}\n{line}") } else { line.to_owned() }
        };
        let poisoned = match self {
            Self::HalfStorage => forbid(source, stores, MARKER) + source,
            Self::HalfArithmetic => source.split_inclusive('\n').map(marked).collect(),
        };
        (poisoned.len() > source.len()).then_some(poisoned)
    }

    /// Builds a copy to find out.
    ///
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prelude_is_added_only_where_it_is_needed_and_comes_off_again() {
        assert_eq!(prelude("int plasma;", false, true), None);
        let source = "#line 1\n__asm__(\"\");";
        assert_eq!(prelude(source, false, false), None);
        let whole = prelude(source, true, true).unwrap() + source;
        assert!(whole.contains("#define __asm__ ") && whole.contains("#undef cl_khr_fp16"));
        assert_eq!([without_prelude(&whole), without_prelude(source)], [source; 2]);
    }
}
