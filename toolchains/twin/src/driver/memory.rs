//! The limit on buffers, and damage to what is read from them.

use std::slice;

use clforge_opencl::ffi::*;

use super::inject::{Call, spoil};
use super::query::fail;
use super::{launch, real, twin};
use crate::fault::{Damage, Stage};

fn admit(size: usize) -> Result<(), cl_int> {
    let size = size as u64;
    if twin().profile.max_alloc_bytes.is_some_and(|limit| size > limit) {
        return Err(CL_INVALID_BUFFER_SIZE);
    }
    twin().injector.enter(Stage::Buffer, &Call { size, ..Call::default() })?;
    Ok(())
}

pub unsafe extern "system" fn buffer(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: the caller's contract.
    unsafe {
        match admit(size) {
            Ok(()) => real::clCreateBuffer(context, flags, size, host, error),
            Err(code) => fail(error, code),
        }
    }
}

pub unsafe extern "system" fn buffer_with_properties(
    context: cl_context,
    properties: *const cl_mem_properties,
    flags: cl_mem_flags,
    size: usize,
    host: *mut c_void,
    error: *mut cl_int,
) -> cl_mem {
    // SAFETY: the caller's contract.
    unsafe {
        match admit(size) {
            Ok(()) => {
                real::clCreateBufferWithProperties(context, properties, flags, size, host, error)
            }
            Err(code) => fail(error, code),
        }
    }
}

/// The damage that a read of `size` bytes is due. A read that is to be damaged has to block.
fn begin_read(size: usize, blocking: cl_bool) -> Result<Option<Damage>, cl_int> {
    if blocking != 0 {
        launch::begin_wait()?;
    }
    let damage =
        twin().injector.enter(Stage::Read, &Call { size: size as u64, ..Call::default() })?;
    Ok(damage.or(launch::take_damage()))
}

pub unsafe extern "system" fn read(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    offset: usize,
    size: usize,
    to: *mut c_void,
    waits: cl_uint,
    wait_list: *const cl_event,
    event: *mut cl_event,
) -> cl_int {
    let damage = match begin_read(size, blocking) {
        Ok(damage) => damage,
        Err(code) => return code,
    };
    let blocking = damage.map_or(blocking, |_| CL_TRUE);
    // SAFETY: the caller's contract. After a blocking read, `to` holds `size` bytes.
    unsafe {
        let code = real::clEnqueueReadBuffer(
            queue, buffer, blocking, offset, size, to, waits, wait_list, event,
        );
        if let Some(damage) = damage.filter(|_| code == 0 && !to.is_null()) {
            spoil(slice::from_raw_parts_mut(to.cast(), size), damage);
        }
        code
    }
}

pub unsafe extern "system" fn map(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    waits: cl_uint,
    wait_list: *const cl_event,
    event: *mut cl_event,
    error: *mut cl_int,
) -> *mut c_void {
    // A mapping that is also for writing is most often pinned memory, which holds no result yet.
    let begun = if flags == u64::from(CL_MAP_READ) { begin_read(size, blocking) } else { Ok(None) };
    // SAFETY: the caller's contract. After a blocking map, `mapped` holds `size` bytes.
    unsafe {
        let damage = match begun {
            Ok(damage) => damage,
            Err(code) => return fail(error, code),
        };
        let blocking = damage.map_or(blocking, |_| CL_TRUE);
        let mapped = real::clEnqueueMapBuffer(
            queue, buffer, blocking, flags, offset, size, waits, wait_list, event, error,
        );
        if let Some(damage) = damage.filter(|_| !mapped.is_null()) {
            spoil(slice::from_raw_parts_mut(mapped.cast(), size), damage);
        }
        mapped
    }
}
