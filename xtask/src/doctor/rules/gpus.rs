//! Linux from the PCI bus upward. For a GPU that no driver offers, the first missing link.

use clforge_devices::Vendor;
use clforge_probe::report::{Driver, Linux, PciGpu};

use super::nodes::{self, KFD};
use super::{drivers, idle, platforms, rocm};
use crate::doctor::case::{Case, file_name, label};
use crate::doctor::packages::Package;
use crate::support::finding::{Finding, Severity};

struct Maker {
    name: &'static str,
    pci_id: u32,
    vendor: Vendor,
    /// The kernel drivers that its runtime works on. The first is the one to load.
    modules: &'static [&'static str],
    /// How the name of its runtime's library starts.
    library: &'static str,
    package: Package,
    /// The variables that hide its GPUs.
    filters: &'static [&'static str],
}

const MAKERS: [Maker; 3] = [
    Maker {
        name: "AMD",
        pci_id: 0x1002,
        vendor: Vendor::Amd,
        modules: &["amdgpu"],
        library: "libamdocl",
        package: Package::Rocm,
        filters: &["ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"],
    },
    Maker {
        name: "NVIDIA",
        pci_id: 0x10de,
        vendor: Vendor::Nvidia,
        modules: &["nvidia"],
        library: "libnvidia-opencl",
        package: Package::Nvidia,
        filters: &["CUDA_VISIBLE_DEVICES"],
    },
    Maker {
        name: "Intel",
        pci_id: 0x8086,
        vendor: Vendor::Intel,
        modules: &["i915", "xe"],
        library: "libigdrcl",
        package: Package::Intel,
        filters: &[],
    },
];

pub fn findings(case: &Case) -> Vec<Finding> {
    match &case.report.linux {
        Some(linux) if linux.wsl => Vec::from_iter(wsl(case, linux)),
        Some(linux) => {
            MAKERS.iter().flat_map(|maker| Walk::new(case, linux, maker).run()).collect()
        }
        None => Vec::new(),
    }
}

/// Whose runtime `driver` is, by its name.
pub fn vendor(driver: &Driver) -> Vendor {
    let name = file_name(&driver.library).to_lowercase();
    let other = if name.contains("mali") { Vendor::Arm } else { Vendor::Other };
    MAKERS.iter().find(|maker| name.starts_with(maker.library)).map_or(other, |it| it.vendor)
}

/// Whether a finding here says why the runtime of `vendor` has no device.
pub fn explains(case: &Case, vendor: Vendor) -> bool {
    let maker = MAKERS.iter().find(|maker| maker.vendor == vendor);
    case.report.linux.as_ref().zip(maker).is_some_and(|(linux, maker)| match linux.wsl {
        true => !case.has_gpu(),
        false => !Walk::new(case, linux, maker).run().is_empty(),
    })
}

fn wsl(case: &Case, linux: &Linux) -> Option<Finding> {
    let (state, fix) = match nodes::find(linux, "/dev/dxg") {
        Some(_) => (
            "WSL reaches GPUs through /dev/dxg: it never has /dev/kfd, nor a module to load",
            "Update the GPU's driver in Windows, and install its maker's runtime for WSL here.\n\
             Where the maker has none with OpenCL, run the program in Windows itself.",
        ),
        None => (
            "/dev/dxg, through which WSL 2 reaches GPUs, does not exist",
            "Update the GPU's driver in Windows. Then run there, for WSL 2:\nwsl --update",
        ),
    };
    let finding = Finding::new("wsl", case.loss(), "no GPU can be used under this WSL");
    (!case.has_gpu()).then(|| finding.evidence(state).fix(fix))
}

struct Walk<'a> {
    case: &'a Case<'a>,
    linux: &'a Linux,
    maker: &'static Maker,
    runtime: Option<&'a Driver>,
    /// Whether the maker's platform was seen, with no device.
    is_empty: bool,
}

impl<'a> Walk<'a> {
    fn new(case: &'a Case<'a>, linux: &'a Linux, maker: &'static Maker) -> Self {
        let is_makers = |driver: &&Driver| {
            file_name(&driver.library).starts_with(maker.library)
                || (maker.vendor != Vendor::Intel // whose runtime for CPUs has such a platform too
                    && driver.session.platforms.iter().any(|it| platforms::vendor(it) == maker.vendor))
        };
        let runtime = case.report.drivers.iter().find(is_makers);
        let mut empty = platforms::empty(case).into_iter();
        let is_empty = empty.any(|(_, seen)| platforms::vendor(seen) == maker.vendor);
        Self { case, linux, maker, runtime, is_empty }
    }

    fn run(&self) -> Vec<Finding> {
        let gpus = self.gpus();
        if gpus.is_empty() && self.is_empty && self.maker.vendor == Vendor::Amd {
            let bus = "no AMD GPU is on the PCI bus, as far as this process can see";
            let finding = nodes::check(self.case, self.linux, KFD, self.case.idleness());
            return Vec::from_iter(finding.map(|finding| finding.evidence(bus)));
        }
        let idle = gpus.iter().filter(|gpu| !self.is_served(gpu));
        let empty = self.runtime.filter(|it| it.session.devices().next().is_none());
        let said = empty
            .iter()
            .flat_map(|it| [format!("{} gives no device", label(it)), it.session.output.clone()]);
        let finding = |gpu| Some(self.missing_link(gpu)?.evidence(self.describe(gpu)));
        idle.filter_map(finding).map(|finding| finding.facts(said.clone())).collect()
    }

    /// A container may show ROCm's topology and no PCI bus.
    fn gpus(&self) -> Vec<PciGpu> {
        let on_bus = self.linux.gpus.iter().filter(|gpu| gpu.vendor_id == self.maker.pci_id);
        let on_bus: Vec<_> = on_bus.cloned().collect();
        if !on_bus.is_empty() || self.maker.vendor != Vendor::Amd {
            return on_bus;
        }
        let offered = self.linux.kfd_gpus.iter().map(|gpu| PciGpu {
            address: gpu.address.clone().unwrap_or_default(),
            driver: Some(self.maker.modules[0].to_owned()),
            ..PciGpu::default()
        });
        offered.collect()
    }

    fn describe(&self, gpu: &PciGpu) -> String {
        let (name, PciGpu { address, vendor_id, device_id, .. }) = (self.maker.name, gpu);
        match vendor_id {
            0 => format!("the kernel offers an {name} GPU to ROCm, and no OpenCL driver lists it"),
            _ => format!("the {name} GPU [{vendor_id:04x}:{device_id:04x}] at {address} is idle"),
        }
    }

    /// Mesa's serving a GPU does not excuse the maker's runtime, if that is installed too.
    fn is_served(&self, gpu: &PciGpu) -> bool {
        let mut devices = self.case.devices.iter().map(|it| &it.seen.device);
        devices.any(|device| {
            let is_makers = device.vendor() == self.maker.vendor;
            let is_it = match &device.pci_address {
                Some(address) if !gpu.address.is_empty() => *address == gpu.address,
                _ => is_makers || device.vendor_id == Some(self.maker.pci_id),
            };
            device.is_gpu() && is_it && (is_makers || self.runtime.is_none())
        })
    }

    /// Whoever installed the runtime wants the GPU.
    fn severity(&self) -> Severity {
        match (self.runtime, self.case.has_gpu()) {
            (Some(_), false) => Severity::Error,
            (Some(_), true) => Severity::Warning,
            (None, _) => self.case.idleness(),
        }
    }

    fn missing_link(&self, gpu: &PciGpu) -> Option<Finding> {
        let (case, linux, severity) = (self.case, self.linux, self.severity());
        let node = |path| nodes::check(case, linux, path, severity);
        let is_sound = self.runtime.is_some_and(|it| drivers::trouble(case, it).is_none());
        let is_idle =
            is_sound && self.runtime.is_some_and(|it| it.session.devices().next().is_none());
        let below = self.kernel_driver(gpu).or_else(|| match self.maker.vendor {
            Vendor::Amd => (rocm::skipped(case, linux, gpu, severity))
                .or_else(|| node(KFD))
                .or_else(|| node(nodes::RENDER)),
            Vendor::Nvidia => node("/dev/nvidiactl").or_else(|| self.nvidia_mismatch()),
            _ => node(nodes::RENDER).or_else(|| {
                idle::old_intel(case, gpu, severity).filter(|_| self.runtime.is_none() || is_sound)
            }),
        });
        below.or_else(|| self.runtime_missing()).or_else(|| self.filtered()).or_else(|| match self
            .maker
            .vendor
        {
            Vendor::Amd if is_sound => rocm::unsupported(case, linux, gpu, severity),
            Vendor::Nvidia => {
                node("/dev/nvidia-uvm").or_else(|| is_idle.then(|| idle::nvidia(severity)))
            }
            Vendor::Intel if is_idle => Some(idle::intel(case, severity)),
            _ => None,
        })
    }

    fn kernel_driver(&self, gpu: &PciGpu) -> Option<Finding> {
        let (linux, module, address) = (self.linux, self.maker.modules[0], &gpu.address);
        let (summary, fix) = match gpu.driver.as_deref() {
            Some(bound) if self.maker.modules.contains(&bound) => return None,
            Some(bound) => (
                format!(
                    "the GPU at {address} is driven by {bound}, and the runtime needs {module}"
                ),
                format!("Have {module} take the card. Mesa's Rusticl works on radeon and nouveau."),
            ),
            None => {
                (format!("no kernel driver is bound to the GPU at {address}"), self.load(module))
            }
        };
        let unbuilt = linux.dkms_unbuilt.iter().filter(|name| name.starts_with(module));
        let finding = Finding::new("kernel-driver-missing", self.severity(), summary)
            .facts(unbuilt.map(|name| format!("DKMS has not built {name} for the running kernel")))
            .facts((linux.secure_boot == Some(true)).then_some("Secure Boot is on"));
        Some(finding.facts(&linux.kernel_log).fix(fix))
    }

    fn load(&self, module: &str) -> String {
        let linux = self.linux;
        let place = if linux.container.is_some() { "On the host, not in here. " } else { "" };
        let steps = if linux.dkms_unbuilt.iter().any(|name| name.starts_with(module)) {
            "Install this kernel's headers, then build the module:\nsudo dkms autoinstall"
        } else if linux.secure_boot == Some(true) {
            "If the module's key is refused, enrol it and restart:\n\
             sudo mokutil --import /var/lib/dkms/mok.pub\nThen:"
        } else {
            "Install the kernel driver if need be, and load it:"
        };
        format!("{place}{steps}\nsudo modprobe {module}")
    }

    fn nvidia_mismatch(&self) -> Option<Finding> {
        let (module, file) = (self.linux.nvidia_module.as_ref()?, self.runtime?.path.as_ref()?);
        let version = file.split_once(".so.")?.1;
        let summary =
            format!("NVIDIA's kernel module is {module}, and its libraries are {version}");
        let finding = Finding::new("nvidia-mismatch", self.severity(), summary)
            .evidence(file)
            .fix("An update does this until the next restart:\nsudo reboot");
        (version.contains('.') && version != module).then_some(finding)
    }

    fn runtime_missing(&self) -> Option<Finding> {
        let install = |package| self.case.distribution.install(package);
        let fix = match self.maker.vendor {
            Vendor::Nvidia if self.linux.container.is_some() => {
                "Start the container with these, which bring the host's libraries in:\n\
                 --gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility"
                    .to_owned()
            }
            Vendor::Nvidia => format!("Install it:\n{}", install(Package::Nvidia)),
            _ => format!(
                "Install it:\n{}\nor Mesa's Rusticl:\n{}",
                install(self.maker.package),
                install(Package::Rusticl)
            ),
        };
        let summary = format!("{}'s OpenCL runtime is not installed", self.maker.name);
        let finding = Finding::new("runtime-missing", self.severity(), summary).fix(fix);
        self.runtime.is_none().then_some(finding)
    }

    fn filtered(&self) -> Option<Finding> {
        let is_set = |name: &&str| Some((name.to_string(), self.case.variable(name)?));
        let (name, value) = self.maker.filters.iter().find_map(is_set)?;
        let summary = format!("{name}={value} may be what hides a GPU");
        let finding = Finding::new("devices-filtered", self.case.idleness(), summary);
        Some(finding.fix(format!("To see every GPU:\nunset {name}")))
    }
}
