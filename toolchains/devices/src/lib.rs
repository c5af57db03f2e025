//! Descriptions of OpenCL devices: what a driver reports, the published limits of well-known
//! devices, and a reader for the output of `clinfo`. Nothing here calls a driver.

pub mod clinfo;
mod device;
mod profile;
mod vendor;

pub use device::{Device, DeviceType, LocalMemType, Platform, Version};
pub use profile::{Profile, UnknownProfile};
pub use vendor::Vendor;
