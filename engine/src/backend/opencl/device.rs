//! Finding devices, and what each one's description means for the kernels.

use clforge_devices::{DeviceType, LocalMemType, Vendor};
use clforge_opencl::{Library, Selector};
use clforge_tune::{Demand, Key, Limits, Reason};

use super::{Design, Dialect, Failure, Kernel, Result, Units, Variant};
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
    /// The newest of a vendor's units that its driver lets kernels reach.
    pub units: Option<Units>,
    /// Of the largest image over a buffer, or 0 if it has no such images.
    pub image_pixels: usize,
    pub(super) handle: Option<clforge_opencl::Device>,
}

impl Device {
    fn all() -> Result<Vec<Self>> {
        let describe = |(index, handle): (usize, clforge_opencl::Device)| {
            let description = handle.describe();
            let units = Units::of(&description, || handle.compute_capability());
            let image_pixels = handle.most_buffer_pixels();
            Self { index, description, units, image_pixels, handle: Some(handle) }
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
            // Mesa's, and Microsoft's layer over Direct3D, stand beside the vendor's for the same GPU.
            let own_driver = device.description.vendor() != Vendor::Mesa
                && device.description.platform.name.trim() != "OpenCLOn12";
            std::cmp::Reverse((device.class(), own_memory, own_driver, device.compute_units()))
        });
        Ok(devices)
    }

    /// A device that is only described. It can be planned for, but not opened.
    pub fn imagined(description: clforge_devices::Device) -> Self {
        let units = Units::of(&description, || None);
        let image_pixels = if description.image_support == Some(false) { 0 } else { 1 << 27 };
        Self { index: 0, description, units, image_pixels, handle: None }
    }

    pub fn name(&self) -> String {
        self.description.model()
    }

    pub fn design(&self) -> Design {
        Design::of(&self.description)
    }

    pub fn class(&self) -> Class {
        let description = &self.description;
        // Rusticl says that of every GPU.
        let has_no_local_memory = description.local_mem_type == Some(LocalMemType::Global)
            && description.vendor() != Vendor::Mesa;
        if self.design() != Design::Other {
            Class::Phone
        } else if description.device_type == Some(DeviceType::Cpu) {
            Class::Cpu
        } else if has_no_local_memory {
            Class::Phone
        } else {
            Class::Desktop
        }
    }

    pub fn has(&self, units: Units) -> bool {
        self.units == Some(units) || (self.units, units) == (Some(Units::Wgmma), Units::Mma)
    }

    /// Whether it has units for products of matrices, NVIDIA's or AMD's.
    pub fn has_tensor_cores(&self) -> bool {
        self.units.is_some_and(|units| units != Units::Dot2)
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

    /// The first limit that `variant` breaks, or that it is for another vendor.
    pub(super) fn allows(&self, variant: &Variant) -> std::result::Result<(), Reason> {
        let mut limits = self.limits();
        match variant.dialect {
            Dialect::OpenCl => {}
            Dialect::Ptx if self.has(Units::Mma) => {}
            // A compute unit's 228 KiB, of which the driver takes one for each work-group.
            Dialect::Hopper(groups) if self.has(Units::Wgmma) => {
                limits.local_memory = (228 / groups as u64 - 2) << 10;
            }
            _ => return Err(Reason::Unsupported),
        }
        limits.check(&Demand::new([variant.lanes, 1, 1], variant.local_memory))
    }

    pub fn compute_units(&self) -> usize {
        self.description.compute_units.unwrap_or(1).max(1) as usize
    }

    /// Whether it claims to compute in 16 bits. Storing in 16 bits needs no extension.
    pub fn has_half_type(&self) -> bool {
        self.description.has_extension("cl_khr_fp16")
    }

    /// The bytes of the largest buffer. Kernels index with 32 bits, which also bounds it.
    pub(super) fn largest_buffer(&self) -> usize {
        self.description.max_alloc_bytes.unwrap_or(128 << 20).min(1 << 30) as usize
    }

    /// The bytes that one network may take. A phone's GPU shares its memory with every app, and
    /// the system ends one that takes much.
    pub fn memory_budget(&self) -> u64 {
        let all = self.description.global_mem_bytes;
        match self.class() {
            Class::Phone => all.map_or(256 << 20, |all| (all / 8).clamp(128 << 20, 512 << 20)),
            _ => all.unwrap_or(u64::MAX),
        }
    }

    /// The arithmetic that one launch may hold at first: about a tenth of a second on the slowest device of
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
