//! How each distribution installs what a fix needs.

use clforge_probe::report::Report;

use crate::support::process::quote;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Package {
    Loader,
    /// What holds the link `libOpenCL.so`.
    Development,
    Headers,
    Pocl,
    Rocm,
    Rusticl,
    Nvidia,
    Intel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Debian,
    /// Its archive has no ROCm runtime, and its Mesa is too old for Rusticl on a Radeon.
    Debian12,
    Ubuntu,
    Fedora,
    Arch,
    Suse,
    Alpine,
    Termux,
    /// A distribution of its own kind, or a paste that does not say.
    Unknown,
}

impl Distribution {
    pub fn of(report: &Report) -> Self {
        let known = |id: &String| match id.as_str() {
            "debian" if report.system.name.iter().any(|it| it.contains("bookworm")) => {
                Some(Self::Debian12)
            }
            "debian" => Some(Self::Debian),
            "ubuntu" => Some(Self::Ubuntu),
            "fedora" | "rhel" => Some(Self::Fedora),
            "arch" => Some(Self::Arch),
            "suse" | "opensuse" => Some(Self::Suse),
            "alpine" => Some(Self::Alpine),
            "termux" => Some(Self::Termux),
            _ => None,
        };
        let termux = report.android.as_ref().and_then(|android| android.termux.as_ref());
        let termux = termux.map(|_| Self::Termux);
        termux.or_else(|| report.system.family.iter().find_map(known)).unwrap_or(Self::Unknown)
    }

    /// The command that installs `package`, or a shell's comment where it has no known name.
    pub fn install(self, package: Package) -> String {
        if self == Self::Debian12 {
            return match package {
                Package::Rocm => "# Debian 12 has no ROCm runtime. From AMD's own repository:\n\
                                  sudo apt install rocm-opencl-runtime"
                    .to_owned(),
                Package::Rusticl => format!(
                    "{} -t bookworm-backports # with backports among apt's sources",
                    Self::Debian.install(package)
                ),
                _ => Self::Debian.install(package),
            };
        }
        match self.installer().zip(self.name_of(package)) {
            Some((installer, name)) => format!("{installer} {name}"),
            None => {
                let name = Self::Debian.name_of(package).unwrap_or_default();
                format!("# install your system's equivalent of Debian's {name}")
            }
        }
    }

    /// The command that installs, or else finds, the package with the library `name`.
    pub fn install_library(self, name: &str, bits: u8) -> String {
        let installer = self.installer().unwrap_or_default();
        match (self, name.split_once(".so.")) {
            // Debian's policy names a library's package after its soname.
            (Self::Debian | Self::Debian12 | Self::Ubuntu, Some((stem, version))) => {
                let dash = if stem.ends_with(|c: char| c.is_ascii_digit()) { "-" } else { "" };
                let package = format!("{stem}{dash}{version}").to_lowercase().replace('_', "-");
                format!("{installer} {} || apt-file search {}", quote(&package), quote(name))
            }
            (Self::Debian | Self::Debian12 | Self::Ubuntu, None) => {
                format!("apt-file search {}", quote(name))
            }
            (Self::Fedora | Self::Suse, _) => {
                let width = if bits == 64 { "()(64bit)" } else { "" };
                format!("{installer} {}", quote(&format!("{name}{width}")))
            }
            (Self::Arch, _) => format!("pacman -F {}", quote(name)),
            (Self::Alpine, _) => format!("{installer} {}", quote(&format!("so:{name}"))),
            _ => format!("# install the package that holds {}", name.escape_debug()),
        }
    }

    fn installer(self) -> Option<&'static str> {
        Some(match self {
            Self::Debian | Self::Debian12 | Self::Ubuntu => "sudo apt install",
            Self::Fedora => "sudo dnf install",
            Self::Arch => "sudo pacman -S",
            Self::Suse => "sudo zypper install",
            Self::Alpine => "sudo apk add",
            Self::Termux => "pkg install",
            Self::Unknown => return None,
        })
    }

    fn name_of(self, package: Package) -> Option<&'static str> {
        use Distribution::{Alpine, Arch, Debian, Fedora, Suse, Termux, Ubuntu};
        Some(match (package, self) {
            (Package::Loader, Debian | Ubuntu) => "ocl-icd-libopencl1",
            (Package::Loader, Suse) => "libOpenCL1",
            (Package::Loader, Alpine) => "opencl-icd-loader",
            (Package::Development, Debian | Ubuntu) => "ocl-icd-opencl-dev",
            (Package::Development, Fedora | Suse) => "ocl-icd-devel",
            (Package::Development, Alpine) => "opencl-icd-loader-dev",
            (Package::Loader | Package::Development, Fedora | Arch | Termux) => "ocl-icd",
            (Package::Headers, _) => "opencl-headers",
            (Package::Pocl, Debian | Ubuntu) => "pocl-opencl-icd",
            (Package::Pocl, Fedora | Arch | Suse | Alpine) => "pocl",
            (Package::Rocm, Debian | Ubuntu) => "rocm-opencl-icd",
            (Package::Rocm, Fedora) => "rocm-opencl",
            (Package::Rocm, Arch) => "rocm-opencl-runtime",
            (Package::Rusticl, Debian | Ubuntu) => "mesa-opencl-icd",
            (Package::Rusticl, Fedora) => "mesa-libOpenCL",
            (Package::Rusticl, Arch) => "opencl-mesa",
            (Package::Rusticl, Suse) => "Mesa-libRusticlOpenCL",
            (Package::Rusticl, Alpine) => "mesa-rusticl",
            (Package::Nvidia, Debian) => "nvidia-opencl-icd",
            (Package::Nvidia, Ubuntu) => {
                "\"libnvidia-compute-$(cut -d. -f1 /sys/module/nvidia/version)\""
            }
            (Package::Nvidia, Fedora) => "xorg-x11-drv-nvidia-cuda",
            (Package::Nvidia, Arch) => "opencl-nvidia",
            (Package::Intel, Debian | Ubuntu) => "intel-opencl-icd",
            (Package::Intel, Fedora | Arch) => "intel-compute-runtime",
            (Package::Intel, Suse) => "intel-opencl",
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn distribution(family: &str) -> Distribution {
        let mut report = Report::default();
        report.system.family = family.split(' ').map(str::to_owned).collect();
        Distribution::of(&report)
    }

    #[test]
    fn debian_12_is_sent_to_where_amds_runtimes_are() {
        let mut report = Report::default();
        report.system.family = vec!["debian".to_owned()];
        let mut advice = |name: &str| {
            report.system.name = Some(format!("Debian GNU/Linux {name}"));
            let packages = [Package::Rocm, Package::Rusticl, Package::Pocl];
            packages.map(|package| Distribution::of(&report).install(package))
        };
        let (old, new) = (advice("12 (bookworm)"), advice("13 (trixie)"));
        assert!(old[0].ends_with("\nsudo apt install rocm-opencl-runtime"), "{old:?}");
        assert!(new[0].ends_with("rocm-opencl-icd") && old[1].contains("-t bookworm-backports"));
        assert_eq!(old[2], new[2]);
    }

    #[test]
    fn a_derivative_gets_the_commands_of_its_nearest_relative() {
        for (family, command) in [
            ("linuxmint ubuntu debian", "sudo apt install rocm-opencl-icd"),
            ("rocky rhel centos fedora", "sudo dnf install rocm-opencl"),
            ("manjaro arch", "sudo pacman -S rocm-opencl-runtime"),
            ("nixos", "# install your system's equivalent of Debian's rocm-opencl-icd"),
        ] {
            assert_eq!(distribution(family).install(Package::Rocm), command);
        }
    }

    #[test]
    fn a_library_is_asked_for_as_each_manager_knows_it() {
        for (family, library, start) in [
            ("debian", "libtinfo.so.5", "sudo apt install libtinfo5 ||"),
            ("debian", "libamd_comgr.so.2", "sudo apt install libamd-comgr2 ||"),
            ("debian", "libhsa-runtime64.so.1", "sudo apt install libhsa-runtime64-1 ||"),
            ("debian", "a;b", "apt-file search 'a;b'"),
            ("fedora", "libtinfo.so.5", "sudo dnf install 'libtinfo.so.5()(64bit)'"),
        ] {
            let command = distribution(family).install_library(library, 64);
            assert!(command.starts_with(start), "{command}");
        }
    }
}
