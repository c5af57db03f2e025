//! Builds: what another vendor's compiler is known to refuse, and injected faults.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ptr::null_mut;
use std::slice;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use clforge_devices::Vendor;
use clforge_opencl::ffi::*;

use super::inject::{Facts, Refusal, die};
use super::query::{Answer, ask, reply};
use super::source::{self, ASSEMBLY_MARKER, Feature};
use super::{call, record, say, twin};
use crate::Imitation;
use crate::fault::{Fp16, Stage};

/// What LLVM says about PTX when it compiles for anything else.
const PTX_ERROR: &str = "error: couldn't allocate output register for constraint 'r'";
const FP16_ERROR: &str = "error: this device does not support the extension cl_khr_fp16";

type Notify = Option<unsafe extern "system" fn(cl_program, *mut c_void)>;

/// What the twin remembers of a program's last build.
#[derive(Default)]
pub struct Build {
    /// The source and options, if a fault looks at them.
    pub text: String,
    pub spoilt: bool,
    /// Whether it was built as OpenCL C 2.0 or later, where the last group may be partial.
    pub partial_groups: bool,
    refusal: Option<Refusal>,
}

/// By the program's address. A new program at an old address replaces the entry.
fn builds() -> MutexGuard<'static, BTreeMap<usize, Arc<Build>>> {
    static BUILDS: Mutex<BTreeMap<usize, Arc<Build>>> = Mutex::new(BTreeMap::new());
    BUILDS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn last_build(program: cl_program) -> Arc<Build> {
    builds().get(&program.addr()).cloned().unwrap_or_default()
}

fn hides_fp16() -> bool {
    let twin = twin();
    twin.wrapped.fp16 == Some(true) && !Imitation::keeps_extension(&twin.profile, "cl_khr_fp16")
}

fn faults_need_source() -> bool {
    let faults = &twin().faults;
    faults.spoilt_fp16.is_some() || faults.triggered.iter().any(|fault| fault.matching.is_some())
}

pub unsafe fn with_source(call: call::clCreateProgramWithSource) -> cl_program {
    let refuses_assembly = twin().imitates && twin().profile.vendor() != Vendor::Nvidia;
    // SAFETY: the caller's contract. The new text has the length that is given for it.
    let program = unsafe {
        let changed = joined(call).and_then(|own| {
            let text = String::from_utf8_lossy(&own);
            let prelude = source::prelude(&text, hides_fp16(), refuses_assembly)?;
            let own = own.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&own);
            Some([prelude.as_bytes(), own].concat())
        });
        match changed {
            Some(text) => {
                let mut start = text.as_ptr().cast();
                let (strings, lengths) = (&raw mut start, &text.len());
                call::clCreateProgramWithSource { count: 1, strings, lengths, ..call }.forward()
            }
            None => call.forward(),
        }
    };
    builds().remove(&program.addr());
    program
}

/// The pieces of a source as one. `None` if one is null, which the wrapped driver reports.
unsafe fn joined(call: call::clCreateProgramWithSource) -> Option<Vec<u8>> {
    let call::clCreateProgramWithSource { count, strings, lengths, .. } = call;
    let mut text = Vec::new();
    for index in 0..count as usize {
        // SAFETY: the caller's contract: both lists have `count` entries, where they exist.
        text.extend(unsafe {
            let start = (!strings.is_null()).then(|| *strings.add(index))?;
            match if lengths.is_null() { 0 } else { *lengths.add(index) } {
                _ if start.is_null() => return None,
                0 => CStr::from_ptr(start).to_bytes(),
                length => slice::from_raw_parts(start.cast(), length),
            }
        });
    }
    (count > 0).then_some(text)
}

/// Decides whether the build may go ahead, and remembers it.
unsafe fn admit(program: cl_program, options: *const c_char) -> Result<(), cl_int> {
    let twin = twin();
    // SAFETY: the caller's contract.
    let (source, options) = unsafe {
        let source = ask!(clGetProgramInfo(program, CL_PROGRAM_SOURCE)).map(Answer::string);
        let options = if options.is_null() { c"" } else { CStr::from_ptr(options) };
        (source.unwrap_or_default(), options.to_string_lossy())
    };
    // SAFETY: these are the program's own source and options.
    let uses = |feature: Feature| unsafe { feature.is_used(program, &source, &options) };
    let own = source::without_prelude(&source);
    let text = if faults_need_source() { format!("{own}\n{options}") } else { String::new() };
    let facts = Facts { text: &text, size: own.len() as u64, ..Facts::default() };
    let refusal =
        twin.injector.enter(Stage::Build, &facts).err().or_else(|| {
            (hides_fp16() && uses(Feature::HalfArithmetic)).then(|| refusal(FP16_ERROR))
        });
    let spoilt = refusal.is_none()
        && twin.faults.spoilt_fp16.is_some_and(|kind| {
            (kind != Fp16::Arithmetic && uses(Feature::HalfStorage))
                || (kind != Fp16::Storage && uses(Feature::HalfArithmetic))
        });
    let partial_groups = twin.profile.opencl_version().is_none_or(|version| version.major > 1)
        && ["-cl-std=CL2", "-cl-std=CL3"].iter().any(|option| options.contains(option));
    let outcome = refusal.as_ref().map_or(Ok(()), |refusal| Err(refusal.code));
    builds().insert(program.addr(), Arc::new(Build { text, spoilt, partial_groups, refusal }));
    outcome
}

fn refusal(log: &str) -> Refusal {
    Refusal { code: CL_BUILD_PROGRAM_FAILURE, log: log.to_owned() }
}

/// Runs the wrapped driver's `step` to its end, unless the build is refused.
unsafe fn supervise(
    program: cl_program,
    options: *const c_char,
    (notify, data): (Notify, *mut c_void),
    step: impl FnOnce() -> cl_int,
) -> cl_int {
    // SAFETY: the caller's contract.
    unsafe {
        let code = admit(program, options).map_or_else(|code| code, |()| step());
        let log = || ask!(clGetProgramBuildInfo(program, twin().device.id(), CL_PROGRAM_BUILD_LOG));
        if code != 0 && log().is_some_and(|log| log.string().contains(ASSEMBLY_MARKER)) {
            if twin().profile.vendor() == Vendor::Arm {
                say(PTX_ERROR);
                die(libc::SIGABRT);
            }
            let refused = Build { refusal: Some(refusal(PTX_ERROR)), ..Build::default() };
            builds().insert(program.addr(), Arc::new(refused));
        }
        // A caller that gave a callback waits for it, even after a failure.
        notify.inspect(|notify| notify(program, data));
        code
    }
}

pub unsafe fn build(call: call::clBuildProgram) -> cl_int {
    let blocking = call::clBuildProgram { pfn_notify: None, user_data: null_mut(), ..call };
    let callback = (call.pfn_notify, call.user_data);
    // SAFETY: the caller's contract.
    unsafe {
        let step = || supervise(call.program, call.options, callback, || blocking.forward());
        record::around(call.program, call.options, false, step)
    }
}

pub unsafe fn compile(call: call::clCompileProgram) -> cl_int {
    let blocking = call::clCompileProgram { pfn_notify: None, user_data: null_mut(), ..call };
    let callback = (call.pfn_notify, call.user_data);
    // SAFETY: the caller's contract.
    let code = unsafe {
        let step = || supervise(call.program, call.options, callback, || blocking.forward());
        record::around(call.program, call.options, true, step)
    };
    if code == CL_BUILD_PROGRAM_FAILURE { CL_COMPILE_PROGRAM_FAILURE } else { code }
}

pub unsafe fn info(call: call::clGetProgramInfo) -> cl_int {
    // SAFETY: the caller's contract.
    unsafe {
        let answer = match call.param_name {
            // A program that cached its binaries would escape those faults on its next run.
            CL_PROGRAM_BINARY_SIZES if faults_need_source() => Some(Answer::size(0)),
            CL_PROGRAM_BINARIES if faults_need_source() => {
                return Answer::size(0).give(0, null_mut(), call.param_value_size_ret);
            }
            CL_PROGRAM_BINARIES => {
                record::handed_out(call.program);
                None
            }
            CL_PROGRAM_SOURCE => ask!(clGetProgramInfo(call.program, CL_PROGRAM_SOURCE))
                .map(|text| Answer::text(source::without_prelude(&text.string()))),
            _ => None,
        };
        reply!(call, answer)
    }
}

pub unsafe fn build_info(call: call::clGetProgramBuildInfo) -> cl_int {
    let answer = match (call.param_name, &last_build(call.program).refusal) {
        (CL_PROGRAM_BUILD_LOG, Some(refusal)) => Some(Answer::text(&refusal.log)),
        (CL_PROGRAM_BUILD_STATUS, Some(_)) => Some(Answer::of(CL_BUILD_ERROR)),
        _ => None,
    };
    // SAFETY: the caller's contract.
    unsafe { reply!(call, answer) }
}
