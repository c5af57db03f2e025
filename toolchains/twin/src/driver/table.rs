//! The wrapped driver's dispatch table: calling what was in it, and redirecting it.

use std::any::Any;
use std::io;
use std::sync::OnceLock;

use clforge_devices::Version;
use clforge_opencl::Function;
use clforge_opencl::ffi::*;

use super::{Twin, describe, launch, memory, objects, program, query, record};

/// What an OpenCL function returns when it fails.
pub trait Failed {
    fn failed(code: cl_int) -> Self;
}

impl Failed for cl_int {
    fn failed(code: cl_int) -> Self {
        code
    }
}

impl Failed for () {
    fn failed(_: cl_int) {}
}

impl<T> Failed for *mut T {
    fn failed(_: cl_int) -> Self {
        std::ptr::null_mut()
    }
}

/// # Safety
/// `arguments` are those of an OpenCL call.
unsafe fn refuse<R: Failed>(arguments: &[(&str, &dyn Any)]) -> R {
    let error = arguments.iter().find(|(name, _)| *name == "errcode_ret");
    if let Some(error) = error.and_then(|(_, value)| value.downcast_ref::<*mut cl_int>()) {
        // SAFETY: the caller's contract.
        unsafe { query::store(*error, CL_INVALID_OPERATION) };
    }
    R::failed(CL_INVALID_OPERATION)
}

macro_rules! functions {
    ($($tags:tt fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        /// Each function as it answers on a driver that lacks it.
        #[allow(non_snake_case, clippy::unused_unit)]
        mod absent {
            use super::*;
            $(pub unsafe extern "system" fn $name($($argument: $type),*) -> $result {
                // SAFETY: the caller's contract.
                unsafe { refuse(&[$((stringify!($argument), &$argument)),*]) }
            })*
        }

        /// Each function of the wrapped driver.
        #[allow(non_snake_case, clippy::unused_unit)]
        pub mod real {
            use super::*;
            $(pub unsafe extern "system" fn $name($($argument: $type),*) -> $result {
                let function = crate::driver::twin().api.$name.as_ref().copied();
                // SAFETY: the caller's contract.
                unsafe { function.unwrap_or(absent::$name)($($argument),*) }
            })*
        }

        /// The arguments of a call of each function.
        #[allow(non_camel_case_types, clippy::unused_unit)]
        #[expect(dead_code, reason = "the twin takes only the calls that it redirects")]
        pub mod call {
            use super::*;
            $(#[derive(Clone, Copy)]
            pub struct $name { $(pub $argument: $type),* }

            impl $name {
                /// Passes it on to the wrapped driver.
                pub unsafe fn forward(self) -> $result {
                    // SAFETY: the caller's contract.
                    unsafe { real::$name($(self.$argument),*) }
                }

                /// The name and the address of a function that hands each call to `handler`.
                pub fn to(handler: unsafe fn(Self) -> $result) -> (&'static str, *mut c_void) {
                    static HANDLER: OnceLock<unsafe fn($name) -> $result> = OnceLock::new();
                    unsafe extern "system" fn entry($($argument: $type),*) -> $result {
                        // SAFETY: the caller's contract.
                        unsafe { HANDLER.wait()($name { $($argument),* }) }
                    }
                    HANDLER.get_or_init(|| handler);
                    (stringify!($name), entry as *mut c_void)
                }
            })*
        }

        fn refusals() -> Vec<(&'static str, *mut c_void)> {
            vec![$((stringify!($name), absent::$name as *mut c_void)),*]
        }
    };
}

clforge_opencl::for_each_function!(functions);

pub fn redirect(twin: &Twin) -> io::Result<()> {
    let replacements = [
        call::clGetPlatformIDs::to(super::platform_ids),
        call::clGetPlatformInfo::to(describe::platform_info),
        call::clGetDeviceInfo::to(describe::device_info),
        call::clGetDeviceIDs::to(objects::device_ids),
        call::clCreateContext::to(objects::context),
        call::clCreateContextFromType::to(objects::context_from_type),
        call::clReleaseContext::to(objects::release_context),
        call::clCreateBuffer::to(memory::buffer),
        call::clCreateBufferWithProperties::to(memory::buffer_with_properties),
        call::clEnqueueReadBuffer::to(memory::read),
        call::clEnqueueMapBuffer::to(memory::map),
        call::clCreateProgramWithSource::to(program::with_source),
        call::clCreateProgramWithBinary::to(record::with_binary),
        call::clBuildProgram::to(program::build),
        call::clCompileProgram::to(program::compile),
        call::clGetProgramInfo::to(program::info),
        call::clGetProgramBuildInfo::to(program::build_info),
        call::clCreateKernel::to(launch::kernel),
        call::clGetKernelWorkGroupInfo::to(launch::work_group_info),
        call::clEnqueueNDRangeKernel::to(launch::launch),
        call::clEnqueueTask::to(launch::task),
        call::clFinish::to(launch::finish),
        call::clWaitForEvents::to(launch::wait),
    ];
    let version =
        |device: &clforge_devices::Device| Version::find(device.platform.version.as_ref()?);
    let (claimed, length) = (version(&twin.profile), version(&twin.wrapped));
    let function = |name| Function::find(name).expect("both lists come from one macro");
    let refusals = refusals().into_iter().filter(|(name, _)| {
        // Platforms that call themselves 1.1 have had the functions of 1.2 all the same.
        let too_new = claimed.is_some_and(|claimed| function(name).version > claimed)
            && function(name).version.major > 1;
        too_new || (twin.profile.image_support == Some(false) && name.starts_with("clCreateImage"))
    });
    // SAFETY: an installable driver's platform starts with the address of its table.
    let table = unsafe { *twin.device.platform().id().cast::<*mut *mut c_void>() };
    for (name, address) in replacements.into_iter().chain(refusals) {
        if Some(function(name).version) <= length {
            // SAFETY: a table has the slots of its version's functions, and the signature is right.
            unsafe { overwrite(table.add(function(name).slot), address) }?;
        }
    }
    Ok(())
}

/// # Safety
/// `slot` is in a driver's data, and may take `address`.
unsafe fn overwrite(slot: *mut *mut c_void, address: *mut c_void) -> io::Result<()> {
    // SAFETY: the caller's promise. The page holds data, so it loses no right by this.
    unsafe {
        let size = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let page = slot.map_addr(|at| at - at % size);
        if libc::mprotect(page.cast(), size, libc::PROT_READ | libc::PROT_WRITE) != 0 {
            return Err(io::Error::last_os_error());
        }
        slot.write(address);
    }
    Ok(())
}
