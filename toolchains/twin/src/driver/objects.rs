//! The twin's one device, and contexts on it.

use clforge_devices::DeviceType;
use clforge_opencl::ffi::*;

use super::inject::Facts;
use super::query::{fail, list_one, store};
use super::{call, twin};
use crate::fault::Stage;

/// The device, if it is of one of the `wanted` types.
fn find(wanted: cl_device_type) -> Result<cl_device_id, cl_int> {
    let twin = twin();
    twin.injector.enter(Stage::Devices, &Facts::default())?;
    let own = twin.profile.device_type.or(twin.wrapped.device_type).map_or(0, DeviceType::bits);
    match wanted {
        0 => Err(CL_INVALID_DEVICE_TYPE),
        _ if wanted & (own | u64::from(CL_DEVICE_TYPE_DEFAULT)) == 0 => Err(CL_DEVICE_NOT_FOUND),
        _ => Ok(twin.device.id()),
    }
}

pub unsafe fn device_ids(call: call::clGetDeviceIDs) -> cl_int {
    // SAFETY: the caller's contract.
    unsafe {
        store(call.num_devices, 0);
        let list = |device| list_one(device, call.num_entries, call.devices, call.num_devices);
        find(call.device_type).map_or_else(|code| code, list)
    }
}

pub unsafe fn context(call: call::clCreateContext) -> cl_context {
    // SAFETY: the caller's contract.
    unsafe {
        match twin().injector.enter(Stage::Context, &Facts::default()) {
            Ok(_) => call.forward(),
            Err(refusal) => fail(call.errcode_ret, refusal.code),
        }
    }
}

pub unsafe fn context_from_type(call: call::clCreateContextFromType) -> cl_context {
    let call::clCreateContextFromType { properties, pfn_notify, user_data, errcode_ret, .. } = call;
    let on = |devices| call::clCreateContext {
        properties,
        num_devices: 1,
        devices,
        pfn_notify,
        user_data,
        errcode_ret,
    };
    // SAFETY: the caller's contract.
    unsafe {
        find(call.device_type).map_or_else(|code| fail(errcode_ret, code), |it| context(on(&it)))
    }
}

pub unsafe fn release_context(call: call::clReleaseContext) -> cl_int {
    match twin().injector.enter(Stage::Release, &Facts::default()) {
        // SAFETY: the caller's contract.
        Ok(_) => unsafe { call.forward() },
        Err(refusal) => refusal.code,
    }
}
