//! One opened OpenCL library.

use std::ffi::{CStr, OsStr};
use std::fmt::{self, Debug};
use std::mem::{self, ManuallyDrop};

use crate::ffi::{self, Api, c_char, c_void};
use crate::object::{call, list};
use crate::{Code, Device, Error, Platform, Reason, Rejected, Result};

/// An ICD loader or a vendor's library. It is never unloaded: drivers start threads and register
/// exit handlers that outlive any handle to them.
#[derive(Clone, Copy)]
pub struct Library(&'static Loaded);

struct Loaded {
    api: Api,
    name: String,
    gated: bool,
}

impl Library {
    /// Opens the library of this name or path, whether or not it has a platform.
    pub fn open(name: impl AsRef<OsStr>) -> Result<Self, Rejected> {
        let (file, name) = (name.as_ref(), name.as_ref().to_string_lossy().into_owned());
        // SAFETY: running a driver's initialisers is what the caller asks for.
        let library = match unsafe { libloading::Library::new(file) } {
            Ok(library) => library,
            Err(error) => return Err(Rejected { name, reason: Reason::Unopened(cause(&error)) }),
        };
        let gate = Gate::open(&library);
        // SAFETY: a function with one of OpenCL's names has OpenCL's signature.
        let api = unsafe { Api::from_library(library) }.expect("every function is optional");
        let mut api = ManuallyDrop::new(api);
        if let Some(gate) = &gate {
            gate.resolve(&mut api);
        }
        if api.clGetPlatformIDs.is_err() {
            return Err(Rejected { name, reason: Reason::NotOpenCl });
        }
        let loaded = Loaded { api: ManuallyDrop::into_inner(api), name, gated: gate.is_some() };
        Ok(Self(Box::leak(Box::new(loaded))))
    }

    /// The name or path by which it was opened.
    pub fn name(self) -> &'static str {
        &self.0.name
    }

    /// Whether its functions came through `loadOpenCLPointer`, as on Pixel phones.
    pub fn is_gated(self) -> bool {
        self.0.gated
    }

    /// The raw functions, for what the wrappers do not cover.
    pub fn api(self) -> &'static Api {
        &self.0.api
    }

    /// Empty when a loader has no driver.
    pub fn platforms(self) -> Result<Vec<Platform>> {
        // SAFETY: `list` passes room for as many entries as it asks for.
        let found =
            list(|room, to, count| unsafe { call!(self, clGetPlatformIDs(room, to, count)) });
        match found {
            Err(Error::Call { code: Code(ffi::CL_PLATFORM_NOT_FOUND_KHR), .. }) => Ok(Vec::new()),
            found => Ok(found?.into_iter().map(|id| Platform::new(self, id)).collect()),
        }
    }

    /// The devices of all platforms, in the order that `--device` numbers them. A platform that
    /// fails is an error only when no other has a device.
    pub fn devices(self) -> Result<Vec<Device>> {
        let (mut devices, mut failure) = (Vec::new(), None);
        for platform in self.platforms()? {
            match platform.devices() {
                Ok(found) => devices.extend(found),
                Err(error) => failure = Some(error),
            }
        }
        failure.filter(|_| devices.is_empty()).map_or(Ok(devices), Err)
    }
}

impl Debug for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Library").field(&self.name()).finish()
    }
}

/// The system's own words, which libloading keeps as the innermost cause.
fn cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}

/// Pixel's library exports no OpenCL function. It hands them out once it has been enabled.
struct Gate(unsafe extern "C" fn(*const c_char) -> *mut c_void);

impl Gate {
    fn open(library: &libloading::Library) -> Option<Self> {
        // SAFETY: these are the gate's two signatures, and the library stays loaded.
        unsafe {
            let gate = Self(*library.get(b"loadOpenCLPointer\0").ok()?);
            library.get::<unsafe extern "C" fn()>(b"enableOpenCL\0").ok()?();
            Some(gate)
        }
    }

    fn resolve(&self, api: &mut Api) {
        macro_rules! each {
            ($($tags:tt fn $name:ident $parameters:tt -> $result:ty;)*) => {
                $(self.fill(&mut api.$name, concat!(stringify!($name), "\0"));)*
            };
        }
        crate::for_each_function!(each);
    }

    fn fill<F>(&self, function: &mut Result<F, libloading::Error>, name: &str) {
        let name = CStr::from_bytes_with_nul(name.as_bytes()).expect("ends with its only NUL");
        // SAFETY: the gate takes a C string.
        let address = unsafe { self.0(name.as_ptr()) };
        if !address.is_null() {
            // SAFETY: `F` is the pointer type of the function of this name.
            *function = Ok(unsafe { mem::transmute_copy(&address) });
        }
    }
}
