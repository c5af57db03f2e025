//! The twin's one device, and contexts on it.

use clforge_devices::DeviceType;
use clforge_opencl::ffi::*;

use super::inject::Call;
use super::query::{fail, list_one, store};
use super::{real, twin};
use crate::fault::Stage;

type Notify = Option<unsafe extern "system" fn(*const c_char, *const c_void, usize, *mut c_void)>;

/// The device, if it is of one of the `wanted` types.
fn find(wanted: cl_device_type) -> Result<cl_device_id, cl_int> {
    let twin = twin();
    twin.injector.enter(Stage::Devices, &Call::default())?;
    let own = twin.profile.device_type.or(twin.wrapped.device_type).map_or(0, DeviceType::bits);
    match wanted {
        0 => Err(CL_INVALID_DEVICE_TYPE),
        _ if wanted & (own | u64::from(CL_DEVICE_TYPE_DEFAULT)) == 0 => Err(CL_DEVICE_NOT_FOUND),
        _ => Ok(twin.device.id()),
    }
}

pub unsafe extern "system" fn device_ids(
    _platform: cl_platform_id,
    wanted: cl_device_type,
    room: cl_uint,
    to: *mut cl_device_id,
    count: *mut cl_uint,
) -> cl_int {
    // SAFETY: the caller's contract.
    unsafe {
        store(count, 0);
        find(wanted).map_or_else(|code| code, |device| list_one(device, room, to, count))
    }
}

pub unsafe extern "system" fn context(
    properties: *const cl_context_properties,
    count: cl_uint,
    devices: *const cl_device_id,
    notify: Notify,
    data: *mut c_void,
    error: *mut cl_int,
) -> cl_context {
    // SAFETY: the caller's contract.
    unsafe {
        match twin().injector.enter(Stage::Context, &Call::default()) {
            Ok(_) => real::clCreateContext(properties, count, devices, notify, data, error),
            Err(refusal) => fail(error, refusal.code),
        }
    }
}

pub unsafe extern "system" fn context_from_type(
    properties: *const cl_context_properties,
    wanted: cl_device_type,
    notify: Notify,
    data: *mut c_void,
    error: *mut cl_int,
) -> cl_context {
    // SAFETY: the caller's contract.
    unsafe {
        match find(wanted) {
            Ok(device) => context(properties, 1, &device, notify, data, error),
            Err(code) => fail(error, code),
        }
    }
}

pub unsafe extern "system" fn release_context(context: cl_context) -> cl_int {
    match twin().injector.enter(Stage::Release, &Call::default()) {
        // SAFETY: the caller's contract.
        Ok(_) => unsafe { real::clReleaseContext(context) },
        Err(refusal) => refusal.code,
    }
}
