//! One opened OpenCL library.

use std::ffi::OsStr;
use std::fmt::{self, Debug};
use std::mem::ManuallyDrop;

use crate::ffi::{self, Api};
use crate::indirect::{self, Gate, Icd};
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
    /// Opens the library of this name or path, whether or not it has a platform. It may be a
    /// loader, a phone's library, Pixel's gate, or a driver that is meant for a loader.
    pub fn open(name: impl AsRef<OsStr>) -> Result<Self, Rejected> {
        Self::load(name.as_ref(), false)
    }

    /// Opens what an `.icd` file names as a loader would, ignoring what else it exports.
    pub fn open_icd(name: impl AsRef<OsStr>) -> Result<Self, Rejected> {
        Self::load(name.as_ref(), true)
    }

    fn load(file: &OsStr, as_icd: bool) -> Result<Self, Rejected> {
        let name = file.to_string_lossy().into_owned();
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
            indirect::resolve(&mut api, |function| gate.address(function));
        }
        if as_icd || api.clGetPlatformIDs.is_err() {
            let Some(icd) = Icd::open(&api) else {
                return Err(Rejected { name, reason: Reason::NotOpenCl });
            };
            indirect::resolve(&mut api, |function| icd.address(function));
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
