//! Whose driver a device runs on.

use crate::Device;

/// The maker of the driver, and so of the compiler that kernels meet. It need not be the maker
/// of the chip: a GeForce under macOS is `Apple`, and a Radeon under Rusticl is `Mesa`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Vendor {
    Amd,
    Apple,
    /// Mali.
    Arm,
    /// PowerVR.
    Imagination,
    Intel,
    /// Clover and Rusticl.
    Mesa,
    /// NVIDIA's own driver: the only one that takes inline PTX.
    Nvidia,
    Pocl,
    /// Adreno.
    Qualcomm,
    Other,
}

/// How each driver's platform name starts, in lower case.
const PLATFORMS: &[(&str, Vendor)] = &[
    ("amd accelerated parallel processing", Vendor::Amd),
    ("apple", Vendor::Apple),
    ("arm platform", Vendor::Arm),
    ("clover", Vendor::Mesa),
    ("intel", Vendor::Intel),
    ("nvidia cuda", Vendor::Nvidia),
    ("portable computing language", Vendor::Pocl),
    ("powervr", Vendor::Imagination),
    ("qualcomm", Vendor::Qualcomm),
    ("rusticl", Vendor::Mesa),
];

/// What a device's own strings give away when its platform is not known. Mesa and PoCL come
/// first, since they drive other makers' chips under those makers' names.
const DEVICES: &[(&str, Vendor)] = &[
    ("mesa", Vendor::Mesa),
    ("pocl", Vendor::Pocl),
    ("mali", Vendor::Arm),
    ("adreno", Vendor::Qualcomm),
    ("powervr", Vendor::Imagination),
    ("apple", Vendor::Apple),
    ("cuda", Vendor::Nvidia),
    ("gfx", Vendor::Amd),
];

impl Vendor {
    pub(crate) fn of(device: &Device) -> Self {
        let platform = device.platform.name.trim().to_lowercase();
        let found = if platform.is_empty() {
            let version = device.version.as_deref().unwrap_or_default();
            let strings = format!("{} {version}", device.name).to_lowercase();
            DEVICES.iter().find(|(word, _)| strings.contains(word))
        } else {
            PLATFORMS.iter().find(|(start, _)| platform.starts_with(start))
        };
        found.map_or(Self::Other, |(_, vendor)| *vendor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Profile;

    #[test]
    fn the_driver_decides_and_not_the_chip() {
        for (id, vendor) in [
            ("geforce-gt-330m", Vendor::Apple),
            ("apple-intel-cpu", Vendor::Apple),
            ("mesa-clover", Vendor::Mesa),
            ("gfx1030", Vendor::Amd),
            ("mali-g710", Vendor::Arm),
            ("adreno-505", Vendor::Qualcomm),
            ("powervr-g6230", Vendor::Imagination),
        ] {
            assert_eq!(Profile::find(id).unwrap().device.vendor(), vendor, "{id}");
        }
    }

    #[test]
    fn a_device_with_no_platform_is_known_by_its_strings() {
        let vendor = |name: &str, version: &str| {
            Device { name: name.into(), version: Some(version.into()), ..Device::default() }
                .vendor()
        };
        assert_eq!(vendor("NVIDIA H200", "OpenCL 3.0 CUDA"), Vendor::Nvidia);
        assert_eq!(vendor("NVIDIA H200", "OpenCL 3.0 PoCL HSTR: CUDA-sm_90"), Vendor::Pocl);
        assert_eq!(vendor("GeForce GT 330M", "OpenCL 1.0"), Vendor::Other);
    }
}
