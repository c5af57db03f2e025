//! A context on one device.

use std::ptr;
use std::sync::Arc;

use crate::object::{Owned, create};
use crate::{Device, Library, Result, ffi};

/// Clones share one context, and whatever is made from it keeps it alive.
#[derive(Clone, Debug)]
pub struct Context {
    object: Arc<Owned<ffi::_cl_context>>,
    device: Device,
}

impl Context {
    pub fn new(device: &Device) -> Result<Self> {
        let library = device.library();
        let properties = [ffi::CL_CONTEXT_PLATFORM as isize, device.platform().id() as isize, 0];
        // SAFETY: the properties end with 0, and there is one device.
        let raw = unsafe {
            create!(
                library,
                clCreateContext(properties.as_ptr(), 1, &device.id(), None, ptr::null_mut())
            )
        }?;
        Ok(Self { object: Arc::new(Owned { library, raw }), device: *device })
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub(crate) fn library(&self) -> Library {
        self.object.library
    }

    pub(crate) fn raw(&self) -> ffi::cl_context {
        self.object.raw
    }

    /// Drivers do not reliably notice an object of another context, least of all another driver's.
    pub(crate) fn require_same(&self, other: &Self) -> Result<()> {
        if Arc::ptr_eq(&self.object, &other.object) {
            return Ok(());
        }
        Err(crate::Error::Invalid("the objects belong to different contexts"))
    }
}
