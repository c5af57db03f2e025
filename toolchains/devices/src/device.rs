//! What a driver says about a platform and a device.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::Vendor;

/// An OpenCL platform. `None` always means "not known", never "no".
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Platform {
    /// `CL_PLATFORM_NAME`, or empty when it is not known.
    pub name: String,
    pub vendor: Option<String>,
    pub version: Option<String>,
    /// `FULL_PROFILE` or `EMBEDDED_PROFILE`.
    pub profile: Option<String>,
}

/// An OpenCL device. `None` always means "not known", never "no": a paste may be cut short, and
/// a driver may refuse a query.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Device {
    /// `CL_DEVICE_NAME`, or empty when it is not known.
    pub name: String,
    pub platform: Platform,
    #[serde(rename = "type")]
    pub device_type: Option<DeviceType>,
    /// `CL_DEVICE_VENDOR`. [`Device::vendor`] classifies it.
    pub vendor_name: Option<String>,
    pub vendor_id: Option<u32>,
    /// `CL_DEVICE_VERSION`, such as `OpenCL 2.0 Adreno(TM) 650`.
    pub version: Option<String>,
    pub opencl_c_version: Option<String>,
    pub driver_version: Option<String>,
    /// `FULL_PROFILE` or `EMBEDDED_PROFILE`.
    pub profile: Option<String>,
    /// The product's name, where the device's is only that of its chip (AMD).
    pub board_name: Option<String>,
    /// As Linux writes it: `0000:03:00.0`.
    pub pci_address: Option<String>,
    pub compute_units: Option<u32>,
    pub clock_mhz: Option<u32>,
    pub max_work_group_size: Option<u64>,
    pub max_work_item_sizes: Option<[u64; 3]>,
    pub local_mem_bytes: Option<u64>,
    pub local_mem_type: Option<LocalMemType>,
    pub global_mem_bytes: Option<u64>,
    pub max_alloc_bytes: Option<u64>,
    pub max_constant_bytes: Option<u64>,
    pub image_support: Option<bool>,
    /// Whether it claims `cl_khr_fp16`. This can be known when the whole list is not.
    pub fp16: Option<bool>,
    pub extensions: Option<Vec<String>>,
}

impl Device {
    /// Whose driver this is, judged from the strings.
    pub fn vendor(&self) -> Vendor {
        Vendor::of(self)
    }

    /// Whether it is known to be a GPU.
    pub fn is_gpu(&self) -> bool {
        self.device_type == Some(DeviceType::Gpu)
    }

    /// Whether it is known to claim `extension`.
    pub fn has_extension(&self, extension: &str) -> bool {
        match &self.extensions {
            Some(extensions) => extensions.iter().any(|listed| listed == extension),
            None => extension == "cl_khr_fp16" && self.fp16 == Some(true),
        }
    }

    /// Takes the value of `CL_DEVICE_EXTENSIONS`, which also settles `fp16`.
    pub fn set_extensions(&mut self, list: &str) {
        self.extensions = Some(list.split_whitespace().map(str::to_owned).collect());
        self.fp16 = Some(self.has_extension("cl_khr_fp16"));
    }

    /// The OpenCL version that the device implements.
    pub fn opencl_version(&self) -> Option<Version> {
        Version::find(self.version.as_deref()?)
    }

    /// The name that tells this model from others. Most Adreno drivers give the model only in
    /// the version string, and AMD's give only the chip.
    pub fn model(&self) -> String {
        let name = self.name.trim();
        if let Some(board) = self.board_name.as_deref().filter(|board| !board.trim().is_empty()) {
            let board = board.trim();
            return if name.is_empty() { board.to_owned() } else { format!("{board} ({name})") };
        }
        let in_version = self
            .version
            .as_deref()
            .and_then(|version| version.find("Adreno").map(|start| version[start..].trim()));
        match in_version {
            Some(model) if !name.contains(|c: char| c.is_ascii_digit()) => {
                format!("QUALCOMM {model}")
            }
            _ => name.to_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceType {
    Gpu,
    Cpu,
    Accelerator,
    Custom,
}

impl DeviceType {
    /// The type in a `cl_device_type` bit field. The first of GPU, CPU and accelerator wins, for
    /// simulators that claim to be everything.
    pub fn from_bits(bits: u64) -> Option<Self> {
        let all = [Self::Gpu, Self::Cpu, Self::Accelerator, Self::Custom];
        all.into_iter().find(|kind| bits & kind.bits() != 0)
    }

    /// Its `CL_DEVICE_TYPE_*` value.
    pub fn bits(self) -> u64 {
        match self {
            Self::Cpu => 1 << 1,
            Self::Gpu => 1 << 2,
            Self::Accelerator => 1 << 3,
            Self::Custom => 1 << 4,
        }
    }
}

impl Display for DeviceType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "GPU",
            Self::Cpu => "CPU",
            Self::Accelerator => "accelerator",
            Self::Custom => "custom",
        })
    }
}

/// Whether local memory is on the chip, or only a part of global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LocalMemType {
    Local,
    Global,
}

/// A version of OpenCL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u8,
    pub minor: u8,
}

impl Version {
    /// The version in a string such as `OpenCL 1.2 Mesa` or `OpenCL C 2.0`.
    pub fn find(text: &str) -> Option<Self> {
        let rest = text.trim_start().strip_prefix("OpenCL")?;
        let (major, rest) = rest.trim_start_matches([' ', 'C']).split_once('.')?;
        let minor = rest.split(|c: char| !c.is_ascii_digit()).next()?;
        Some(Self { major: major.parse().ok()?, minor: minor.parse().ok()? })
    }
}

impl Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Profile;

    #[test]
    fn versions_are_found_in_what_drivers_say() {
        for (text, version) in [
            ("OpenCL 1.2 ", Some("1.2")),
            ("OpenCL C 2.0 Adreno(TM) 650", Some("2.0")),
            ("OpenCL 3.0(Build 0)", Some("3.0")),
            ("3182.0 (HSA1.1,LC)", None),
            ("OpenCL", None),
        ] {
            assert_eq!(Version::find(text).map(|found| found.to_string()).as_deref(), version);
        }
    }

    #[test]
    fn an_adreno_is_named_by_its_version_string_only_when_its_name_has_no_model() {
        let model = |id| Profile::find(id).unwrap().device.model();
        assert_eq!(model("adreno-650"), "QUALCOMM Adreno(TM) 650");
        assert_eq!(model("adreno-750"), "QUALCOMM Adreno(TM) 750");
        assert_eq!(model("mali-g72"), "Mali-G72 r0p1");
    }

    #[test]
    fn an_extension_is_matched_whole() {
        let mut device = Device::default();
        device.set_extensions("cl_khr_fp16_extra  cl_khr_icd ");
        assert_eq!(device.fp16, Some(false));
        assert!(device.has_extension("cl_khr_icd") && !device.has_extension("cl_khr_fp16"));
    }
}
