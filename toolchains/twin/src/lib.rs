//! An OpenCL driver that imitates another device on top of a real one, and injects defects.
//!
//! This crate exports no C symbol, so the toolkit can share its settings. A `cdylib` becomes the
//! driver by invoking [`export_driver!`].
//!
//! Internal to clforge, which needs exactly this version.

#![doc(hidden)]

#[cfg(unix)]
#[allow(unsafe_code)]
mod driver;
mod fault;
mod headers;
mod imitation;
mod installed;
#[cfg(unix)]
mod limits;
mod settings;

#[cfg(unix)]
#[doc(hidden)]
pub use driver::extension_function;
pub use fault::{BadFault, Faults};
pub use headers::{headers, include_folders, split_options};
pub use imitation::Imitation;
pub use installed::installed_drivers;
pub use settings::{
    DEVICE_VARIABLE, DRIVER_VARIABLE, FAULTS_VARIABLE, LAUNCH_VARIABLE, PROFILE_VARIABLE, REAL,
    RECORD_VARIABLE, SOURCES_ONLY,
};

/// Defines the one symbol through which a loader finds the driver.
#[macro_export]
macro_rules! export_driver {
    () => {
        #[cfg(unix)]
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        unsafe extern "system" fn clGetExtensionFunctionAddress(
            name: *const ::core::ffi::c_char,
        ) -> *mut ::core::ffi::c_void {
            // SAFETY: OpenCL's callers pass a C string.
            unsafe { $crate::extension_function(name) }
        }
    };
}
