//! Which GPU a driver's strings stand for, as far as the kernels care.

use clforge_devices::{Device, Vendor};

use super::Kernel;

/// The designs of phones' GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Design {
    Mali,
    Adreno,
    /// PowerVR, Xclipse, and those of small boards.
    OtherPhone,
    Other,
}

impl Design {
    /// Under Mesa the platform does not tell, so the names do.
    pub(super) fn of(device: &Device) -> Self {
        let name = device.name.trim().to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let is_freedreno = name.strip_prefix("fd").is_some_and(|rest| rest.parse::<u32>().is_ok());
        match device.vendor() {
            Vendor::Arm => Self::Mali,
            Vendor::Qualcomm => Self::Adreno,
            Vendor::Imagination => Self::OtherPhone,
            _ if has(&["mali", "immortalis"]) => Self::Mali,
            _ if has(&["adreno"]) || is_freedreno => Self::Adreno,
            _ if has(&["xclipse", "powervr", "maleoon", "vivante", "v3d"]) => Self::OtherPhone,
            _ => Self::Other,
        }
    }
}

/// A vendor's units for arithmetic on halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Units {
    /// NVIDIA's, from compute capability 8.0 on.
    Mma,
    /// Those of 9.0, which has `Mma` too.
    Wgmma,
    /// RDNA 2's.
    Dot2,
    /// RDNA 3's.
    Wmma11,
    /// RDNA 4's.
    Wmma12,
    /// CDNA's.
    Mfma,
}

impl Units {
    /// The vendor comes first: other compilers can die on its code instead of refusing it.
    pub(super) fn of(device: &Device, capability: impl Fn() -> Option<(u32, u32)>) -> Option<Self> {
        // AMD's name is that of the chip, such as `gfx90a:sramecc+:xnack-`.
        let chip = device.name.trim().split(':').next()?;
        match device.vendor() {
            Vendor::Nvidia if !Kernel::ATTENTION_MMA.files.is_empty() => match capability()? {
                (9, 0) => Some(Self::Wgmma),
                (8.., _) => Some(Self::Mma),
                _ => None,
            },
            // A twin has AMD's names, but neither its compiler nor its extensions.
            Vendor::Amd if device.has_extension("cl_amd_media_ops") => {
                match chip.strip_prefix("gfx")?.as_bytes() {
                    [b'1', b'0', b'3', _] => Some(Self::Dot2),
                    [b'1', b'1', _, _] => Some(Self::Wmma11),
                    [b'1', b'2', b'0', _] => Some(Self::Wmma12),
                    b"908" | b"90a" | [b'9', b'4' | b'5', _] => Some(Self::Mfma),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use clforge_devices::{DeviceType, LocalMemType};

    use super::super::Class::{Desktop, Phone};
    use super::*;

    #[test]
    fn a_gpu_is_known_by_its_platform_and_its_name() {
        const AMD: &str = "AMD Accelerated Parallel Processing";
        for (platform, name, class, design, units) in [
            ("rusticl", "AMD Radeon RX 7900 XTX (radeonsi, navi31)", Desktop, Design::Other, None),
            ("rusticl", "gfx1100", Desktop, Design::Other, None),
            ("rusticl", "Mali-G610 (Panfrost)", Phone, Design::Mali, None),
            ("rusticl", "FD740", Phone, Design::Adreno, None),
            ("Samsung Mobile GPU Platform", "Samsung Xclipse 920", Phone, Design::OtherPhone, None),
            ("ARM Platform", "Immortalis-G720", Phone, Design::Mali, None),
            (AMD, "gfx1010:xnack-", Desktop, Design::Other, None),
            (AMD, "gfx90c", Desktop, Design::Other, None),
            (AMD, "gfx1030", Desktop, Design::Other, Some(Units::Dot2)),
            (AMD, "gfx1151", Desktop, Design::Other, Some(Units::Wmma11)),
            (AMD, "gfx1201", Desktop, Design::Other, Some(Units::Wmma12)),
            (AMD, "gfx90a:sramecc+:xnack-", Desktop, Design::Other, Some(Units::Mfma)),
        ] {
            let mut device = Device::default();
            (device.platform.name, device.name) = (platform.into(), name.into());
            device.set_extensions("cl_amd_media_ops");
            device.device_type = Some(DeviceType::Gpu);
            device.local_mem_type = Some(if platform == "rusticl" {
                LocalMemType::Global
            } else {
                LocalMemType::Local
            });
            let device = super::super::Device::imagined(device);
            assert_eq!(
                (device.class(), device.design(), device.units),
                (class, design, units),
                "{name}"
            );
        }
    }
}
