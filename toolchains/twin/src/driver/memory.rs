//! The limit on buffers, and damage to what is read from them.

use std::slice;

use clforge_opencl::ffi::*;

use super::inject::{Facts, spoil};
use super::query::fail;
use super::{call, launch, twin};
use crate::fault::{Damage, Stage};

fn admit(size: usize) -> Result<(), cl_int> {
    let size = size as u64;
    if twin().profile.max_alloc_bytes.is_some_and(|limit| size > limit) {
        return Err(CL_INVALID_BUFFER_SIZE);
    }
    twin().injector.enter(Stage::Buffer, &Facts { size, ..Facts::default() })?;
    Ok(())
}

pub unsafe fn buffer(call: call::clCreateBuffer) -> cl_mem {
    // SAFETY: the caller's contract.
    unsafe {
        admit(call.size).map_or_else(|code| fail(call.errcode_ret, code), |()| call.forward())
    }
}

pub unsafe fn buffer_with_properties(call: call::clCreateBufferWithProperties) -> cl_mem {
    // SAFETY: the caller's contract.
    unsafe {
        admit(call.size).map_or_else(|code| fail(call.errcode_ret, code), |()| call.forward())
    }
}

/// The damage that a read of `size` bytes is due. A read that is to be damaged has to block.
fn begin_read(size: usize, blocking: cl_bool) -> Result<Option<Damage>, cl_int> {
    if blocking != 0 {
        launch::begin_wait()?;
    }
    let damage =
        twin().injector.enter(Stage::Read, &Facts { size: size as u64, ..Facts::default() })?;
    Ok(damage.or(launch::take_damage()))
}

pub unsafe fn read(call: call::clEnqueueReadBuffer) -> cl_int {
    let damage = match begin_read(call.size, call.blocking_read) {
        Ok(damage) => damage,
        Err(code) => return code,
    };
    let blocking_read = damage.map_or(call.blocking_read, |_| CL_TRUE);
    // SAFETY: the caller's contract. After a blocking read, `ptr` holds `size` bytes.
    unsafe {
        let code = call::clEnqueueReadBuffer { blocking_read, ..call }.forward();
        if let Some(damage) = damage.filter(|_| code == 0 && !call.ptr.is_null()) {
            spoil(slice::from_raw_parts_mut(call.ptr.cast(), call.size), damage);
        }
        code
    }
}

pub unsafe fn map(call: call::clEnqueueMapBuffer) -> *mut c_void {
    let (flags, size, blocking) = (call.map_flags, call.size, call.blocking_map);
    // A mapping that is also for writing is most often pinned memory, which holds no result yet.
    let begun = if flags == u64::from(CL_MAP_READ) { begin_read(size, blocking) } else { Ok(None) };
    // SAFETY: the caller's contract. After a blocking map, `mapped` holds `size` bytes.
    unsafe {
        let damage = match begun {
            Ok(damage) => damage,
            Err(code) => return fail(call.errcode_ret, code),
        };
        let blocking_map = damage.map_or(blocking, |_| CL_TRUE);
        let mapped = call::clEnqueueMapBuffer { blocking_map, ..call }.forward();
        if let Some(damage) = damage.filter(|_| !mapped.is_null()) {
            spoil(slice::from_raw_parts_mut(mapped.cast(), size), damage);
        }
        mapped
    }
}
