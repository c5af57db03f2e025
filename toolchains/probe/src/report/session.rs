//! What happened when a child process met a driver.

use clforge_devices::{Device, Platform};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    /// The dynamic linker's message, if the library did not load.
    pub load_error: Option<String>,
    /// Whether its functions came through Pixel's `loadOpenCLPointer`.
    pub gated: bool,
    /// Whether it was asked for its platforms, and answered.
    pub listed: bool,
    /// The error code of `clGetPlatformIDs`.
    pub error: Option<i32>,
    pub platforms: Vec<SeenPlatform>,
    /// How the process ended, if that was not by itself and not during a device's [`Check`].
    pub death: Option<Death>,
    /// The last of what the driver printed.
    pub output: String,
}

impl Session {
    pub fn devices(&self) -> impl Iterator<Item = &SeenDevice> {
        self.platforms.iter().flat_map(|platform| &platform.devices)
    }

    pub(crate) fn devices_mut(&mut self) -> impl Iterator<Item = &mut SeenDevice> {
        self.platforms.iter_mut().flat_map(|platform| &mut platform.devices)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SeenPlatform {
    pub platform: Platform,
    /// The error code of `clGetDeviceIDs`.
    pub error: Option<i32>,
    pub devices: Vec<SeenDevice>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SeenDevice {
    pub device: Device,
    /// Empty when the device was only listed.
    pub checks: Vec<Check>,
    /// The largest work-group that the fp32 test kernel allows.
    pub kernel_work_group_size: Option<u64>,
    pub bench: Option<Bench>,
}

impl SeenDevice {
    /// Whether two sessions saw one device. Free memory and clocks change between processes.
    pub fn is_same(&self, other: &Self) -> bool {
        let (one, other) = (&self.device, &other.device);
        (&one.name, &one.platform, &one.pci_address)
            == (&other.name, &other.platform, &other.pci_address)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub test: Test,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Test {
    Fp32,
    /// `vload_half` and `vstore_half`, which every device has.
    Fp16Storage,
    /// `cl_khr_fp16`, where it is claimed.
    Fp16Arithmetic,
    Bench,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Passed,
    Wrong {
        /// How many launches gave a wrong value, out of `launches`.
        wrong_launches: u32,
        launches: u32,
        first: String,
    },
    Failed {
        stage: Stage,
        code: Option<i32>,
        message: String,
    },
    Died(Death),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Death {
    pub stage: Stage,
    pub end: End,
    /// The last of what was printed.
    pub output: String,
}

/// The step that a child is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    #[default]
    Start,
    Load,
    Platforms,
    Devices,
    Context,
    Build,
    Kernel,
    Launch,
    Release,
    Exit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum End {
    Exit(i32),
    Signal(i32),
    /// It was killed after this many seconds in one stage.
    Timeout(u64),
    #[default]
    Unknown,
}

/// Peak rates, in units of 10^9 a second.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bench {
    pub bandwidth_gbps: f64,
    pub fp32_gflops: f64,
    pub fp16_gflops: Option<f64>,
    pub upload_gbps: f64,
    pub download_gbps: f64,
    /// From a launch's being queued to its start, by the driver's clock.
    pub launch_microseconds: f64,
}
