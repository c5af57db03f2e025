//! Finding devices, and what each one's description means for the kernels.

use clforge_devices::{DeviceType, LocalMemType, Vendor};
use clforge_opencl::{Library, Selector};
use clforge_tune::{Key, Limits, Reason};

use super::kernels::HAS_TENSOR_CORE_KERNELS;
use super::{Failure, Kernel, Result};
use crate::Precision;

/// The kinds of device that want different kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Cpu,
    /// A GPU with few registers, no fast local memory and an impatient watchdog.
    Phone,
    Desktop,
}

/// Which kernels may be used, fewest first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kernels {
    /// The smallest ones, on work-groups of one item.
    Safe,
    /// All but those written for one vendor.
    Portable,
    #[default]
    All,
}

/// A device that a driver lists. No context has been made on it.
#[derive(Clone, Debug)]
pub struct Device {
    /// The number that `--device` knows it by.
    pub index: usize,
    pub description: clforge_devices::Device,
    /// Whether it takes the kernels in `kernels/nvidia`.
    pub tensor_cores: bool,
    pub(super) handle: Option<clforge_opencl::Device>,
}

impl Device {
    fn all() -> Result<Vec<Self>> {
        let describe = |(index, handle): (usize, clforge_opencl::Device)| {
            let description = handle.describe();
            // The vendor comes first: other compilers can die on PTX instead of refusing it.
            let tensor_cores = HAS_TENSOR_CORE_KERNELS
                && description.vendor() == Vendor::Nvidia
                && handle.compute_capability().is_some_and(|capability| capability >= (8, 0));
            Self { index, description, tensor_cores, handle: Some(handle) }
        };
        Ok(Library::find()?.devices()?.into_iter().enumerate().map(describe).collect())
    }

    /// The devices that `wanted` names, or all of them, the most promising first. There is at
    /// least one.
    pub fn ranked(wanted: Option<&str>) -> Result<Vec<Self>> {
        let mut devices = Self::all()?;
        if devices.is_empty() {
            return Err(Failure::new(Reason::Unsupported, "the OpenCL library has no device"));
        }
        if let Some(selector) = wanted.and_then(|text| text.parse::<Selector>().ok()) {
            let described: Vec<_> = devices.iter().map(|one| one.description.clone()).collect();
            devices = selector.matches(&described)?.iter().map(|&at| devices[at].clone()).collect();
        }
        // Clocks are left out: phones report 1 or 5 MHz. Compute units compare only roughly across
        // vendors, so a card with memory of its own comes before any that shares the host's.
        devices.sort_by_cached_key(|device| {
            let own_memory = device.handle.is_some_and(|handle| !handle.has_unified_memory());
            let own_driver = device.description.vendor() != Vendor::Mesa;
            std::cmp::Reverse((device.class(), own_memory, own_driver, device.compute_units()))
        });
        Ok(devices)
    }

    /// A device that is only described. It can be planned for, but not opened.
    #[cfg(test)]
    pub fn imagined(description: clforge_devices::Device) -> Self {
        Self { index: 0, description, tensor_cores: false, handle: None }
    }

    pub fn name(&self) -> String {
        self.description.model()
    }

    pub fn class(&self) -> Class {
        let description = &self.description;
        if matches!(description.vendor(), Vendor::Arm | Vendor::Qualcomm | Vendor::Imagination) {
            Class::Phone
        } else if description.device_type == Some(DeviceType::Cpu) {
            Class::Cpu
        } else if description.local_mem_type == Some(LocalMemType::Global) {
            Class::Phone
        } else {
            Class::Desktop
        }
    }

    /// The precisions to try, best first.
    pub fn precisions(&self, wanted: Option<Precision>) -> &'static [Precision] {
        match wanted {
            Some(Precision::Fp16) => &[Precision::Fp16],
            // A CPU would spend more on converting than it saves on memory.
            None if self.class() != Class::Cpu => &[Precision::Fp16, Precision::Fp32],
            _ => &[Precision::Fp32],
        }
    }

    /// What the driver does not say is taken to be the least that OpenCL allows.
    pub fn limits(&self) -> Limits {
        let size = |size: u64| usize::try_from(size).unwrap_or(usize::MAX).max(1);
        Limits::new(
            self.description.max_work_group_size.map_or(1, size),
            self.description.max_work_item_sizes.unwrap_or([1; 3]).map(size),
            self.description.local_mem_bytes.unwrap_or(1 << 10),
        )
    }

    pub fn compute_units(&self) -> usize {
        self.description.compute_units.unwrap_or(1).max(1) as usize
    }

    /// Whether it claims to compute in 16 bits. Storing in 16 bits needs no extension.
    pub fn has_half_math(&self) -> bool {
        self.description.has_extension("cl_khr_fp16")
    }

    /// The bytes of the largest buffer. Kernels index with 32 bits, which also bounds it.
    pub(super) fn largest_buffer(&self) -> usize {
        self.description.max_alloc_bytes.unwrap_or(128 << 20).min(1 << 30) as usize
    }

    /// The arithmetic that one launch may hold: about a tenth of a second on the slowest device of
    /// each class, far below what wakes a watchdog or stalls a screen.
    pub(super) fn flops_per_launch(&self, kernels: Kernels) -> f64 {
        let flops = match self.class() {
            Class::Cpu => return 1e10,
            Class::Phone => 5e8,
            Class::Desktop => 1e9 * self.compute_units() as f64,
        };
        if kernels == Kernels::Safe { flops / 64.0 } else { flops }
    }

    /// What tuning results and compiled kernels are valid for.
    pub fn key(&self) -> Key {
        let (description, name) = (&self.description, self.name());
        let versions = [&description.driver_version, &description.platform.version];
        let parts = versions.into_iter().flatten().map(|version| version.trim());
        let driver = [description.platform.name.trim()].into_iter().chain(parts);
        // Mesa puts the versions of LLVM and Linux in the name, where they belong to the driver.
        let (device, versions) = match name.split_once(", LLVM ") {
            Some((device, versions)) => (format!("{device})"), Some(versions)),
            None => (name.clone(), None),
        };
        let driver = driver.chain(versions).collect::<Vec<_>>().join("; ");
        Key::new(device, driver, Kernel::fingerprint())
    }
}
