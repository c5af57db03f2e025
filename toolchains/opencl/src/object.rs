//! What the wrappers share: calling a function that may be missing, the two-step queries, and
//! releasing an object.

use std::ptr;

use bytemuck::Pod;

use crate::ffi::{self, c_void};
use crate::{Error, Library, Result};

/// Calls a function that returns an error code.
macro_rules! call {
    ($library:expr, $name:ident($($argument:expr),*)) => {
        match &$library.api().$name {
            Ok(function) => $crate::error::check(stringify!($name), function($($argument),*)),
            Err(_) => Err($crate::Error::Missing(stringify!($name))),
        }
    };
}

/// Calls a function that returns a pointer, and supplies its last argument, the error code.
macro_rules! create {
    ($library:expr, $name:ident($($argument:expr),*)) => {
        match &$library.api().$name {
            Ok(function) => {
                let mut code = 0;
                let made = function($($argument,)* &mut code);
                if code == 0 && made.is_null() {
                    code = $crate::ffi::CL_OUT_OF_RESOURCES;
                }
                $crate::error::check(stringify!($name), code).map(|()| made)
            }
            Err(_) => Err($crate::Error::Missing(stringify!($name))),
        }
    };
}

/// Queues a command that waits for no event, and stores its own in `$event` unless that is null.
macro_rules! enqueue {
    ($queue:expr, $event:expr, $name:ident($($argument:expr),*)) => {
        call!(
            $queue.context().library(),
            $name($queue.as_raw(), $($argument,)* 0, std::ptr::null(), $event)
        )
    };
}

pub(crate) use call;
pub(crate) use create;
pub(crate) use enqueue;

/// No answer to a query comes near this. A larger size is a driver's garbage.
const MAX_ANSWER: usize = 1 << 30;

/// The last three parameters of a `clGet*Info` function, with the others already bound.
pub trait Query: Fn(usize, *mut c_void, *mut usize) -> Result<()> {}

impl<F: Fn(usize, *mut c_void, *mut usize) -> Result<()>> Query for F {}

pub fn value<T: Pod>(query: impl Query) -> Result<T> {
    let mut value = T::zeroed();
    query(size_of::<T>(), (&raw mut value).cast(), ptr::null_mut())?;
    Ok(value)
}

pub fn bytes(query: impl Query) -> Result<Vec<u8>> {
    let mut size = 0;
    query(0, ptr::null_mut(), &mut size)?;
    let mut bytes = room(size)?;
    if size > 0 {
        query(size, bytes.as_mut_ptr().cast(), ptr::null_mut())?;
    }
    Ok(bytes)
}

pub fn room(size: usize) -> Result<Vec<u8>> {
    if size > MAX_ANSWER {
        return Err(Error::Invalid("the driver claims that an answer is larger than 1 GiB"));
    }
    Ok(vec![0; size])
}

pub fn text(query: impl Query) -> Result<String> {
    let bytes = bytes(query)?;
    Ok(String::from_utf8_lossy(bytes.split(|byte| *byte == 0).next().unwrap_or(&[])).into_owned())
}

/// The handles that a `clGet*IDs` function lists.
pub fn list<T>(query: impl Fn(u32, *mut *mut T, *mut u32) -> Result<()>) -> Result<Vec<*mut T>> {
    let mut count = 0;
    query(0, ptr::null_mut(), &mut count)?;
    let count = count.min(u16::MAX.into());
    let mut handles = vec![ptr::null_mut(); count as usize];
    if count > 0 {
        query(count, handles.as_mut_ptr(), ptr::null_mut())?;
    }
    handles.retain(|handle| !handle.is_null());
    Ok(handles)
}

/// A kind of object that is counted.
pub trait Counted {
    /// # Safety
    /// `raw` is a reference that the caller owns, from `library`.
    unsafe fn release(library: Library, raw: *mut Self) -> Result<()>;
}

macro_rules! counted {
    ($($object:ident: $release:ident),*) => {$(
        impl Counted for ffi::$object {
            unsafe fn release(library: Library, raw: *mut Self) -> Result<()> {
                // SAFETY: the caller's promise.
                unsafe { call!(library, $release(raw)) }
            }
        }
    )*};
}

counted!(
    _cl_context: clReleaseContext,
    _cl_command_queue: clReleaseCommandQueue,
    _cl_mem: clReleaseMemObject,
    _cl_program: clReleaseProgram,
    _cl_kernel: clReleaseKernel,
    _cl_event: clReleaseEvent
);

/// One reference to a driver's object.
#[derive(Debug)]
pub struct Owned<T: Counted> {
    pub library: Library,
    pub raw: *mut T,
}

// SAFETY: OpenCL's calls are thread-safe, but for clSetKernelArg, which `Kernel` puts behind `&mut`.
unsafe impl<T: Counted> Send for Owned<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Counted> Sync for Owned<T> {}

impl<T: Counted> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: this is the reference that creating the object gave. A failure leaves only a leak.
        let _ = unsafe { T::release(self.library, self.raw) };
    }
}
