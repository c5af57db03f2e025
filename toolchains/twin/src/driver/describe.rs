//! The profile's strings and limits, in place of the wrapped device's.

use clforge_devices::{Device, LocalMemType, Version};
use clforge_opencl::ffi::*;

use super::query::{Answer, ask, reply};
use super::{call, twin};
use crate::Imitation;

pub unsafe fn platform_info(call: call::clGetPlatformInfo) -> cl_int {
    let profile = &twin().profile.platform;
    let answer = match call.param_name {
        CL_PLATFORM_NAME => known(&profile.name),
        CL_PLATFORM_VENDOR => text(&profile.vendor),
        CL_PLATFORM_VERSION => text(&profile.version),
        CL_PLATFORM_NUMERIC_VERSION => numeric(&profile.version),
        CL_PLATFORM_PROFILE => text(&profile.profile),
        _ => None,
    };
    // SAFETY: the caller's contract.
    unsafe { reply!(call, answer) }
}

pub unsafe fn device_info(call: call::clGetDeviceInfo) -> cl_int {
    // SAFETY: the caller's contract.
    unsafe { reply!(call, imitated(&twin().profile, call.param_name)) }
}

fn imitated(profile: &Device, name: cl_device_info) -> Option<Answer> {
    let keeps = |extension: &str| Imitation::keeps_extension(profile, extension);
    match name {
        CL_DEVICE_NAME => known(&profile.name),
        CL_DEVICE_TYPE => Some(Answer::of(profile.device_type?.bits())),
        CL_DEVICE_VENDOR => text(&profile.vendor_name),
        CL_DEVICE_VENDOR_ID => profile.vendor_id.map(Answer::of),
        CL_DEVICE_VERSION => text(&profile.version),
        CL_DEVICE_NUMERIC_VERSION => numeric(&profile.version),
        CL_DEVICE_OPENCL_C_VERSION => text(&profile.opencl_c_version),
        CL_DRIVER_VERSION => text(&profile.driver_version),
        CL_DEVICE_PROFILE => text(&profile.profile),
        CL_DEVICE_BOARD_NAME_AMD => text(&profile.board_name),
        CL_DEVICE_MAX_COMPUTE_UNITS => profile.compute_units.map(Answer::of),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => profile.clock_mhz.map(Answer::of),
        CL_DEVICE_MAX_WORK_GROUP_SIZE => profile.max_work_group_size.map(Answer::size),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => {
            Some(Answer(profile.max_work_item_sizes?.map(|size| Answer::size(size).0).concat()))
        }
        CL_DEVICE_LOCAL_MEM_SIZE => profile.local_mem_bytes.map(Answer::of),
        CL_DEVICE_LOCAL_MEM_TYPE => Some(Answer::of(match profile.local_mem_type? {
            LocalMemType::Local => CL_LOCAL,
            LocalMemType::Global => CL_GLOBAL,
        })),
        CL_DEVICE_GLOBAL_MEM_SIZE => profile.global_mem_bytes.map(Answer::of),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => profile.max_alloc_bytes.map(Answer::of),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => profile.max_constant_bytes.map(Answer::of),
        // Like an extension, images can be hidden but not made up.
        CL_DEVICE_IMAGE_SUPPORT if profile.image_support == Some(false) => Some(Answer::of(0_u32)),
        CL_DEVICE_HALF_FP_CONFIG if !keeps("cl_khr_fp16") => Some(Answer::of(0_u64)),
        CL_DEVICE_DOUBLE_FP_CONFIG if !keeps("cl_khr_fp64") => Some(Answer::of(0_u64)),
        CL_DEVICE_EXTENSIONS => {
            let mut kept = twin().wrapped.extensions.clone()?;
            kept.retain(|extension| keeps(extension));
            Some(Answer::text(&kept.join(" ")))
        }
        CL_DEVICE_EXTENSIONS_WITH_VERSION => {
            // SAFETY: the device is the wrapped driver's.
            let all = unsafe { ask!(clGetDeviceInfo(twin().device.id(), name)) }?;
            let kept = all.0.chunks_exact(size_of::<cl_name_version>()).filter(|entry| {
                let name = entry[size_of::<cl_version>()..].split(|byte| *byte == 0).next();
                keeps(&String::from_utf8_lossy(name.unwrap_or_default()))
            });
            Some(Answer(kept.flatten().copied().collect()))
        }
        _ => None,
    }
}

fn known(name: &str) -> Option<Answer> {
    (!name.is_empty()).then(|| Answer::text(name))
}

fn text(value: &Option<String>) -> Option<Answer> {
    value.as_deref().map(Answer::text)
}

fn numeric(version: &Option<String>) -> Option<Answer> {
    let Version { major, minor } = Version::find(version.as_ref()?)?;
    let minor = u32::from(minor) << CL_VERSION_PATCH_BITS;
    Some(Answer::of(u32::from(major) << (CL_VERSION_MINOR_BITS + CL_VERSION_PATCH_BITS) | minor))
}
