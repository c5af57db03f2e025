//! The driver itself.
//!
//! It wraps no object. It loads the real driver, and redirects the few entries of that driver's
//! dispatch table which it has to answer differently. All other calls, and those of vendors'
//! extensions, reach the real driver with the real driver's own handles.
//!
//! Each function here that takes an OpenCL call is `unsafe` for one reason: its pointers must be
//! as the OpenCL specification demands. The `SAFETY` comments call that "the caller's contract".

mod describe;
mod inject;
mod launch;
mod memory;
mod objects;
mod program;
mod query;
mod record;
mod source;
mod table;

use std::env;
use std::ffi::CStr;
use std::io::Write;
use std::ptr::null_mut;
use std::sync::OnceLock;

use clforge_devices::{Device, Profile};
use clforge_opencl::ffi::*;
use clforge_opencl::{Library, Selector};

use self::inject::{Facts, Injector};
use self::table::{call, real};
use crate::fault::Stage;
use crate::limits::Limits;
use crate::{
    DEVICE_VARIABLE, DRIVER_VARIABLE, FAULTS_VARIABLE, Faults, PROFILE_VARIABLE, REAL,
    installed_drivers,
};

type Failure = Box<dyn std::error::Error>;

struct Twin {
    /// Empty for [`REAL`].
    profile: Device,
    imitates: bool,
    faults: Faults,
    injector: Injector,
    /// The real driver's functions, as they were before any was redirected.
    api: &'static Api,
    device: clforge_opencl::Device,
    wrapped: Device,
}

static TWIN: OnceLock<Twin> = OnceLock::new();

fn twin() -> &'static Twin {
    TWIN.get().expect("nothing is redirected until it has started")
}

impl Twin {
    fn start() -> Result<Self, Failure> {
        let mut profile = match setting(PROFILE_VARIABLE) {
            None => return Err(format!("{PROFILE_VARIABLE} is not set").into()),
            Some(text) if text == REAL => Device::default(),
            Some(text) if text.starts_with('{') => serde_json::from_str(&text)?,
            Some(id) => Profile::find(&id)?.device.clone(),
        };
        let imitates = profile != Device::default();
        let faults: Faults = setting(FAULTS_VARIABLE).unwrap_or_default().parse()?;
        profile.driver_version = faults.driver_version.clone().or(profile.driver_version);
        let (library, device) = match setting(DRIVER_VARIABLE) {
            Some(driver) => open(&driver)?,
            None => installed_drivers(None)
                .iter()
                .find_map(|driver| open(driver).ok())
                .ok_or("no installed OpenCL driver has a device to wrap")?,
        };
        let injector = Injector::new(&faults.triggered);
        Ok(Self {
            profile,
            imitates,
            faults,
            injector,
            api: library.api(),
            wrapped: device.describe(),
            device,
        })
    }

    fn limits(&self) -> Limits<'_> {
        Limits { profile: &self.profile, kernel_limit: self.faults.kernel_limit }
    }
}

fn setting(variable: &str) -> Option<String> {
    env::var(variable).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn open(driver: &str) -> Result<(Library, clforge_opencl::Device), Failure> {
    // The twin's own library would wait for ever for itself to start.
    if driver.contains("libclforge_twin") {
        return Err("a twin cannot wrap a twin".into());
    }
    let library = Library::open_icd(driver)?;
    let devices = library.devices()?;
    let described: Vec<Device> = devices.iter().map(clforge_opencl::Device::describe).collect();
    let selector: Selector = setting(DEVICE_VARIABLE).as_deref().unwrap_or("0").parse()?;
    Ok((library, devices[selector.select(&described)?]))
}

fn say(message: impl std::fmt::Display) {
    // Unlike `eprintln!`, this does not panic when standard error is closed.
    let _ = writeln!(std::io::stderr(), "{message}");
}

/// The twin's `clGetExtensionFunctionAddress`.
///
/// # Safety
/// `name` is null or a C string.
pub unsafe fn extension_function(name: *const c_char) -> *mut c_void {
    if name.is_null() {
        return null_mut();
    }
    // SAFETY: the caller's contract.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"clIcdGetPlatformIDsKHR" => call::clGetPlatformIDs::to(platform_ids).1,
        b"clGetPlatformInfo" => call::clGetPlatformInfo::to(describe::platform_info).1,
        // The second version of the ICD interface would lead a loader past the table.
        other if other.starts_with(b"clIcd") || TWIN.get().is_none() => null_mut(),
        // SAFETY: the caller's contract.
        _ => unsafe { real::clGetExtensionFunctionAddress(name) },
    }
}

unsafe fn platform_ids(call: call::clGetPlatformIDs) -> cl_int {
    let call::clGetPlatformIDs { num_entries: room, platforms, num_platforms: count } = call;
    static LOADED: OnceLock<Result<(), cl_int>> = OnceLock::new();
    if let Err(code) = LOADED.get_or_init(load) {
        // SAFETY: the caller's contract.
        unsafe { query::store(count, 0) };
        return *code;
    }
    // SAFETY: the caller's contract.
    unsafe { query::list_one(twin().device.platform().id(), room, platforms, count) }
}

fn load() -> Result<(), cl_int> {
    let report = |error: Failure| {
        say(format_args!("clforge twin: {error}"));
        CL_PLATFORM_NOT_FOUND_KHR
    };
    let started = Twin::start().map_err(report)?;
    TWIN.get_or_init(|| started);
    twin().injector.enter(Stage::Load, &Facts::default())?;
    table::redirect(twin()).map_err(|error| report(error.into()))?;
    extern "C" fn unload() {
        let _ = twin().injector.enter(Stage::Unload, &Facts::default());
    }
    // SAFETY: loaders keep a driver that has a platform loaded, and run its handlers otherwise.
    unsafe { libc::atexit(unload) };
    Ok(())
}
