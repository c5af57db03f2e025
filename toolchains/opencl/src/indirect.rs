//! Libraries that hand out their functions instead of exporting them.

use std::ffi::CString;
use std::mem;
use std::ptr::null_mut;

use clforge_devices::Version;

use crate::error::check;
use crate::ffi::{self, Api, c_char, c_void, cl_platform_id};
use crate::object::{list, text};
use crate::{FUNCTIONS, Function};

/// Replaces each function for which `address` has an answer.
pub fn resolve(api: &mut Api, address: impl Fn(&Function) -> *mut c_void) {
    let mut addresses = FUNCTIONS.iter().map(address);
    macro_rules! each {
        ($($tags:tt fn $name:ident $parameters:tt -> $result:ty;)*) => {
            $(fill(&mut api.$name, addresses.next());)*
        };
    }
    crate::for_each_function!(each);
}

fn fill<F>(function: &mut Result<F, libloading::Error>, address: Option<*mut c_void>) {
    if let Some(address) = address.filter(|address| !address.is_null()) {
        // SAFETY: `F` is the pointer type of the function that was asked for.
        *function = Ok(unsafe { mem::transmute_copy(&address) });
    }
}

/// Pixel's library, which answers by name once it has been enabled.
pub struct Gate(unsafe extern "C" fn(*const c_char) -> *mut c_void);

impl Gate {
    pub fn open(library: &libloading::Library) -> Option<Self> {
        // SAFETY: these are the gate's two signatures, and the library stays loaded.
        unsafe {
            let gate = Self(*library.get(b"loadOpenCLPointer\0").ok()?);
            library.get::<unsafe extern "C" fn()>(b"enableOpenCL\0").ok()?();
            Some(gate)
        }
    }

    pub fn address(&self, function: &Function) -> *mut c_void {
        let name = CString::new(function.name).expect("has no NUL");
        // SAFETY: the gate takes a C string.
        unsafe { self.0(name.as_ptr()) }
    }
}

type ListPlatforms = unsafe extern "system" fn(u32, *mut cl_platform_id, *mut u32) -> i32;
type PlatformInfo =
    unsafe extern "system" fn(cl_platform_id, u32, usize, *mut c_void, *mut usize) -> i32;

/// An installable driver, whose objects all start with a pointer to its dispatch table.
pub struct Icd {
    list_platforms: *mut c_void,
    /// With the platform's version, which tells how long the table is.
    table: Option<(*const *mut c_void, Version)>,
}

impl Icd {
    pub fn open(api: &Api) -> Option<Self> {
        let lookup = api.clGetExtensionFunctionAddress.as_ref().ok()?;
        // SAFETY: it takes a C string.
        let list_platforms = unsafe { lookup(c"clIcdGetPlatformIDsKHR".as_ptr()) };
        if list_platforms.is_null() {
            return None;
        }
        // SAFETY: cl_khr_icd gives that function this signature.
        let table = unsafe { table(mem::transmute::<*mut c_void, ListPlatforms>(list_platforms)) };
        Some(Self { list_platforms, table })
    }

    pub fn address(&self, function: &Function) -> *mut c_void {
        match self.table {
            _ if function.slot == 0 => self.list_platforms,
            Some((table, version)) if function.version <= version && !function.is_extension() => {
                // SAFETY: a table has the slots of its version's functions.
                unsafe { *table.add(function.slot) }
            }
            _ => null_mut(),
        }
    }
}

/// # Safety
/// `list_platforms` is a driver's `clIcdGetPlatformIDsKHR`.
unsafe fn table(list_platforms: ListPlatforms) -> Option<(*const *mut c_void, Version)> {
    // SAFETY: the queries pass the room that they state, and slot 1 is clGetPlatformInfo.
    unsafe {
        let platforms = list(|room, to, count| check("", list_platforms(room, to, count)));
        let platform = *platforms.ok()?.first()?;
        let table = *platform.cast::<*const *mut c_void>();
        let info = mem::transmute::<*mut c_void, Option<PlatformInfo>>(*table.add(1))?;
        let name = ffi::CL_PLATFORM_VERSION;
        let version = text(|room, to, size| check("", info(platform, name, room, to, size)));
        Some((table, Version::find(&version.ok()?)?))
    }
}
