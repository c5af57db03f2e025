//! Kernels: their limits, their launches, and the waits for them.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, Once, PoisonError};

use clforge_opencl::ffi::*;

use super::inject::Facts;
use super::program::last_build;
use super::query::{Answer, ask, fail, reply};
use super::{call, real, say, setting, twin};
use crate::LAUNCH_VARIABLE;
use crate::fault::{Damage, Stage};
use crate::limits::{Compiled, volume};

/// The work-items of the largest launch that nobody has waited for yet.
static LARGEST: AtomicU64 = AtomicU64::new(0);
/// What an earlier launch does to the next read.
static DAMAGE: Mutex<Option<Damage>> = Mutex::new(None);

pub fn take_damage() -> Option<Damage> {
    DAMAGE.lock().unwrap_or_else(PoisonError::into_inner).take()
}

pub fn begin_wait() -> Result<(), cl_int> {
    let size = LARGEST.swap(0, Ordering::Relaxed);
    twin().injector.enter(Stage::Finish, &Facts { size, ..Facts::default() })?;
    Ok(())
}

/// `None` if the handle is not a kernel, which the wrapped driver then reports.
unsafe fn compiled(kernel: cl_kernel) -> Option<Compiled> {
    // SAFETY: the caller's contract.
    let ask = |name| unsafe { ask!(clGetKernelWorkGroupInfo(kernel, twin().device.id(), name)) };
    let required = ask(CL_KERNEL_COMPILE_WORK_GROUP_SIZE).and_then(Answer::value::<[usize; 3]>);
    Some(Compiled {
        max_group: ask(CL_KERNEL_WORK_GROUP_SIZE)?.value::<usize>()? as u64,
        local_bytes: ask(CL_KERNEL_LOCAL_MEM_SIZE).and_then(Answer::value).unwrap_or(0),
        required: required.filter(|sizes| sizes[0] > 0).map(|sizes| sizes.map(|size| size as u64)),
    })
}

pub unsafe fn kernel(call: call::clCreateKernel) -> cl_kernel {
    let (name, error) = (call.kernel_name, call.errcode_ret);
    let (twin, build) = (twin(), last_build(call.program));
    // SAFETY: the caller's contract.
    unsafe {
        let shown = if name.is_null() { c"" } else { CStr::from_ptr(name) }.to_string_lossy();
        let facts = Facts { text: &build.text, kernel: &shown, size: 0 };
        if let Err(refusal) = twin.injector.enter(Stage::Kernel, &facts) {
            return fail(error, refusal.code);
        }
        let kernel = call.forward();
        // On Apple silicon OpenCL runs on Metal, which finds out here and not at the launch.
        if twin.profile.name.starts_with("Apple M")
            && !kernel.is_null()
            && compiled(kernel).is_some_and(|kernel| twin.limits().exceeds_local_memory(&kernel))
        {
            say("newComputePipelineState failed");
            real::clReleaseKernel(kernel);
            return fail(error, CL_INVALID_KERNEL);
        }
        kernel
    }
}

pub unsafe fn work_group_info(call: call::clGetKernelWorkGroupInfo) -> cl_int {
    // SAFETY: the caller's contract.
    unsafe {
        let kernel = (call.param_name == CL_KERNEL_WORK_GROUP_SIZE).then(|| compiled(call.kernel));
        reply!(call, kernel.flatten().map(|it| Answer::size(twin().limits().max_group(&it))))
    }
}

/// Checks a launch, and gives the work-group for it if the twin has to choose one.
unsafe fn admit(
    kernel: cl_kernel,
    global: [u64; 3],
    local: Option<[u64; 3]>,
) -> Result<Option<[usize; 3]>, cl_int> {
    let twin = twin();
    // SAFETY: the caller's contract.
    let (compiled, program, name) = unsafe {
        let ask = |name| ask!(clGetKernelInfo(kernel, name));
        (compiled(kernel), ask(CL_KERNEL_PROGRAM), ask(CL_KERNEL_FUNCTION_NAME))
    };
    let Some(compiled) = compiled else { return Ok(None) };
    let build = last_build(program.and_then(Answer::value::<usize>).unwrap_or(0) as cl_program);
    let (limits, given) = (twin.limits(), local.or(compiled.required));
    let group = given.unwrap_or_else(|| limits.choose(&compiled, global));
    limits.check(&compiled, global, group, twin.imitates && !build.partial_groups)?;

    let name = name.map(Answer::string).unwrap_or_default();
    let facts = Facts { text: &build.text, kernel: &name, size: volume(global) };
    let damage = twin.injector.enter(Stage::Launch, &facts)?;
    if let Some(damage) = damage.or(build.spoilt.then_some(Damage::EveryValue)) {
        *DAMAGE.lock().unwrap_or_else(PoisonError::into_inner) = Some(damage);
    }
    LARGEST.fetch_max(facts.size, Ordering::Relaxed);
    let is_limited = twin.imitates || limits.kernel_limit.is_some();
    Ok((given.is_none() && is_limited).then(|| group.map(|size| size as usize)))
}

pub unsafe fn launch(call: call::clEnqueueNDRangeKernel) -> cl_int {
    let (rank, global, local) = (call.work_dim, call.global_work_size, call.local_work_size);
    let sizes = |list: *const usize| {
        // SAFETY: the caller's contract: a list that is not null has `rank` entries.
        let entry = |axis| unsafe { *list.add(axis as usize) };
        let size = |axis| if axis < rank { entry(axis) as u64 } else { 1 };
        (!list.is_null() && (1..=3).contains(&rank)).then(|| [0, 1, 2].map(size))
    };
    // SAFETY: the caller's contract.
    unsafe {
        let chosen = match sizes(global).map(|global| admit(call.kernel, global, sizes(local))) {
            Some(Err(code)) => return code,
            Some(Ok(chosen)) => chosen,
            None => None,
        };
        let local_work_size = chosen.as_ref().map_or(local, |chosen| chosen.as_ptr());
        witnessed(call::clEnqueueNDRangeKernel { local_work_size, ..call }.forward())
    }
}

pub unsafe fn task(call: call::clEnqueueTask) -> cl_int {
    // SAFETY: the caller's contract.
    witnessed(unsafe { call.forward() })
}

/// Records the first launch that the real driver takes. Without the record, none is believed.
fn witnessed(code: cl_int) -> cl_int {
    static FIRST: Once = Once::new();
    if code == CL_SUCCESS as cl_int {
        FIRST.call_once(|| {
            if let Some(file) = setting(LAUNCH_VARIABLE)
                && let Ok(device) = serde_json::to_vec(&twin().wrapped)
                && let Err(error) = std::fs::write(&file, device)
            {
                say(format_args!("clforge twin: cannot write {file}: {error}"));
            }
        });
    }
    code
}

pub unsafe fn finish(call: call::clFinish) -> cl_int {
    // SAFETY: the caller's contract.
    begin_wait().err().unwrap_or_else(|| unsafe { call.forward() })
}

pub unsafe fn wait(call: call::clWaitForEvents) -> cl_int {
    // SAFETY: the caller's contract.
    begin_wait().err().unwrap_or_else(|| unsafe { call.forward() })
}
