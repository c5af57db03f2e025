//! Platforms and devices, and what they say about themselves.

use clforge_devices::{DeviceType, LocalMemType};

use crate::ffi::{self, cl_device_id, cl_platform_id};
use crate::object::{Query, bytes, call, list, text, value};
use crate::{Code, Error, Library, Result};

#[derive(Clone, Copy, Debug)]
pub struct Platform {
    library: Library,
    id: cl_platform_id,
}

// SAFETY: a platform lives as long as its library, and queries on it are thread-safe.
unsafe impl Send for Platform {}
// SAFETY: as for `Send`.
unsafe impl Sync for Platform {}

impl Platform {
    pub(crate) fn new(library: Library, id: cl_platform_id) -> Self {
        Self { library, id }
    }

    /// The handle, for use with [`Library::api`].
    pub fn id(self) -> cl_platform_id {
        self.id
    }

    pub fn describe(self) -> clforge_devices::Platform {
        let text = |name| {
            // SAFETY: `text` passes room for as many bytes as it states.
            text(|room, to, size| unsafe {
                call!(self.library, clGetPlatformInfo(self.id, name, room, to, size))
            })
            .ok()
        };
        let mut platform = clforge_devices::Platform::default();
        platform.name = text(ffi::CL_PLATFORM_NAME).unwrap_or_default();
        platform.vendor = text(ffi::CL_PLATFORM_VENDOR);
        platform.version = text(ffi::CL_PLATFORM_VERSION);
        platform.profile = text(ffi::CL_PLATFORM_PROFILE);
        platform
    }

    /// Empty when the driver says that it has none, in either of the ways that drivers do.
    pub fn devices(self) -> Result<Vec<Device>> {
        match self.devices_or_code() {
            // A virtual Mac answers CL_INVALID_VALUE.
            Err(Error::Call {
                code: Code(ffi::CL_DEVICE_NOT_FOUND | ffi::CL_INVALID_VALUE),
                ..
            }) => Ok(Vec::new()),
            other => other,
        }
    }

    /// As [`Self::devices`], but an empty platform's error code is kept, for a diagnosis.
    pub fn devices_or_code(self) -> Result<Vec<Device>> {
        let all = ffi::CL_DEVICE_TYPE_ALL.into();
        // SAFETY: `list` passes room for as many entries as it asks for.
        let ids = list(|room, to, count| unsafe {
            call!(self.library, clGetDeviceIDs(self.id, all, room, to, count))
        })?;
        Ok(ids.into_iter().map(|id| Device { platform: self, id }).collect())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Device {
    platform: Platform,
    id: cl_device_id,
}

// SAFETY: a root device lives as long as its library, and queries on it are thread-safe.
unsafe impl Send for Device {}
// SAFETY: as for `Send`.
unsafe impl Sync for Device {}

impl Device {
    pub fn platform(&self) -> Platform {
        self.platform
    }

    pub(crate) fn library(&self) -> Library {
        self.platform.library
    }

    /// The handle, for use with [`Library::api`].
    pub fn id(&self) -> cl_device_id {
        self.id
    }

    /// Its strings and limits. Whatever the driver refuses to tell is `None`.
    pub fn describe(&self) -> clforge_devices::Device {
        let text = |name| text(self.query(name)).ok();
        let uint = |name| value::<u32>(self.query(name)).ok();
        let ulong = |name| value::<u64>(self.query(name)).ok();
        let group_size = value::<usize>(self.query(ffi::CL_DEVICE_MAX_WORK_GROUP_SIZE));
        let mut device = clforge_devices::Device::default();
        device.name = text(ffi::CL_DEVICE_NAME).unwrap_or_default();
        device.platform = self.platform.describe();
        device.device_type = self.device_type();
        device.vendor_name = text(ffi::CL_DEVICE_VENDOR);
        device.vendor_id = uint(ffi::CL_DEVICE_VENDOR_ID);
        device.version = text(ffi::CL_DEVICE_VERSION);
        device.opencl_c_version = text(ffi::CL_DEVICE_OPENCL_C_VERSION);
        device.driver_version = text(ffi::CL_DRIVER_VERSION);
        device.profile = text(ffi::CL_DEVICE_PROFILE);
        device.compute_units = uint(ffi::CL_DEVICE_MAX_COMPUTE_UNITS);
        device.clock_mhz = uint(ffi::CL_DEVICE_MAX_CLOCK_FREQUENCY);
        device.max_work_group_size = group_size.ok().map(|size| size as u64);
        device.max_work_item_sizes = self.item_sizes();
        device.local_mem_bytes = ulong(ffi::CL_DEVICE_LOCAL_MEM_SIZE);
        device.local_mem_type = match uint(ffi::CL_DEVICE_LOCAL_MEM_TYPE) {
            Some(ffi::CL_LOCAL) => Some(LocalMemType::Local),
            Some(ffi::CL_GLOBAL) => Some(LocalMemType::Global),
            _ => None,
        };
        device.global_mem_bytes = ulong(ffi::CL_DEVICE_GLOBAL_MEM_SIZE);
        device.max_alloc_bytes = ulong(ffi::CL_DEVICE_MAX_MEM_ALLOC_SIZE);
        device.max_constant_bytes = ulong(ffi::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE);
        device.image_support = uint(ffi::CL_DEVICE_IMAGE_SUPPORT).map(|flag| flag != 0);
        if let Some(list) = text(ffi::CL_DEVICE_EXTENSIONS) {
            device.set_extensions(&list);
        }
        if device.has_extension("cl_amd_device_attribute_query") {
            device.board_name = text(ffi::CL_DEVICE_BOARD_NAME_AMD);
        }
        device.pci_address = self.pci_address(&device);
        device
    }

    /// Whether it works in the host's own memory, as a phone's GPU does.
    pub fn has_unified_memory(&self) -> bool {
        value::<u32>(self.query(ffi::CL_DEVICE_HOST_UNIFIED_MEMORY)).is_ok_and(|flag| flag != 0)
    }

    /// The pixels of the largest [`Image`](crate::Image), or 0 if it has none.
    pub fn most_buffer_pixels(&self) -> usize {
        let has_images = value::<u32>(self.query(ffi::CL_DEVICE_IMAGE_SUPPORT)).unwrap_or(0) != 0;
        let most = value(self.query(ffi::CL_DEVICE_IMAGE_MAX_BUFFER_SIZE));
        most.ok().filter(|_| has_images).unwrap_or(0)
    }

    /// The major and minor compute capability of an NVIDIA GPU, which decides what PTX it takes.
    pub fn compute_capability(&self) -> Option<(u32, u32)> {
        let uint = |name| value::<u32>(self.query(name)).ok();
        let major = uint(ffi::CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV)?;
        Some((major, uint(ffi::CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV)?))
    }

    pub(crate) fn is_gpu(&self) -> bool {
        self.device_type() == Some(DeviceType::Gpu)
    }

    fn device_type(&self) -> Option<DeviceType> {
        DeviceType::from_bits(value(self.query(ffi::CL_DEVICE_TYPE)).ok()?)
    }

    fn item_sizes(&self) -> Option<[u64; 3]> {
        let bytes = bytes(self.query(ffi::CL_DEVICE_MAX_WORK_ITEM_SIZES)).ok()?;
        let sizes: [usize; 3] = bytemuck::pod_read_unaligned(bytes.get(..size_of::<[usize; 3]>())?);
        Some(sizes.map(|size| size as u64))
    }

    fn pci_address(&self, described: &clforge_devices::Device) -> Option<String> {
        let [domain, bus, device, function] = if described.has_extension("cl_khr_pci_bus_info") {
            value::<[u32; 4]>(self.query(ffi::CL_DEVICE_PCI_BUS_INFO_KHR)).ok()?
        } else if described.has_extension("cl_amd_device_attribute_query") {
            // A 32-bit kind, which is 1 for PCIe, then padding, and three bytes at the very end.
            let topology = value::<[u8; 24]>(self.query(ffi::CL_DEVICE_TOPOLOGY_AMD)).ok()?;
            let [1, .., bus, device, function] = topology else { return None };
            [0, bus, device, function].map(u32::from)
        } else {
            return None;
        };
        Some(format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x}"))
    }

    fn query(&self, name: ffi::cl_device_info) -> impl Query {
        // SAFETY: whoever runs a query passes room for as many bytes as it states.
        move |room, to, size| unsafe {
            call!(self.library(), clGetDeviceInfo(self.id, name, room, to, size))
        }
    }
}
