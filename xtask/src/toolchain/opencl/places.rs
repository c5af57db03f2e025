//! The places where OpenCL may be installed, in the order in which they are tried.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use clforge_targets::{Family, Target};

use super::rocm::Rocm;
use crate::support::process;
use crate::toolchain::discover::Host;

/// What other projects' finders read: CLBlast's, CMake's own, and that of older SDKs.
pub const ROOT_VARIABLES: [&str; 3] = ["OPENCL_ROOT", "OpenCL_ROOT", "OCL_ROOT"];
pub const FRAMEWORK: &str = "System/Library/Frameworks/OpenCL.framework";
/// The folders in which the dynamic linker looks unasked.
pub const SYSTEM_LIBRARY_FOLDERS: [&str; 6] = [
    "usr/local/lib",
    "usr/lib/x86_64-linux-gnu",
    "usr/lib/aarch64-linux-gnu",
    "usr/lib/arm-linux-gnueabihf",
    "usr/lib64",
    "usr/lib",
];
const LOADER_NAMES: [&str; 2] = ["libOpenCL.so", "libOpenCL.so.1"];
const PKG_CONFIG_DEADLINE: Duration = Duration::from_secs(30);

/// The machine that is searched.
pub struct Surroundings<'a> {
    pub host: &'a Host,
    /// Stands for `/`.
    pub root: &'a Path,
    pub macos_sdk: Option<&'a Path>,
    /// A shell that has read `clforge env` points its variables in here, at another plan's files.
    pub own_prefixes: &'a Path,
}

pub struct Place {
    pub source: String,
    /// Folders that may be the one with `cl.h` in it.
    pub header_folders: Vec<PathBuf>,
    pub library_folders: Vec<PathBuf>,
    /// Whether its library was put there for this machine to run.
    pub is_hosts: bool,
}

impl Place {
    /// A folder in the usual shape of an SDK, a system or a `jniLibs`.
    pub fn prefix(source: &str, prefix: &Path, target: &Target) -> Self {
        let own = target.abi.iter().chain([&target.compiler_target]);
        let own = own.flat_map(|name| [format!("lib/{name}"), name.clone()]);
        let usual = ["lib64", "lib", "lib/x64", "lib/x86_64", ""].map(str::to_owned);
        Self {
            source: source.to_owned(),
            header_folders: vec![prefix.join("include/CL"), prefix.join("CL")],
            library_folders: own.chain(usual).map(|folder| prefix.join(folder)).collect(),
            is_hosts: true,
        }
    }

    pub fn rocm(rocm: &Rocm, target: &Target) -> Self {
        Self {
            source: rocm.to_string(),
            header_folders: rocm.include_dir.iter().map(|folder| folder.join("CL")).collect(),
            library_folders: rocm.loader_dir.iter().cloned().collect(),
            is_hosts: !target.rocm,
        }
    }
}

impl Surroundings<'_> {
    /// Everything after the user's own choice.
    pub fn places(&self, target: &Target, rocm: Option<&Rocm>) -> Vec<Place> {
        let rocm = rocm.map(|rocm| Place::rocm(rocm, target));
        let mut places = self.variables(&ROOT_VARIABLES, target);
        places.extend(self.pkg_config());
        places.extend(self.system());
        if target.rocm {
            return rocm.into_iter().chain(places).collect();
        }
        places.extend(rocm);
        places.extend(self.variables(&["CUDA_PATH", "CUDA_HOME"], target));
        let cuda = ["usr/local/cuda", "opt/cuda"].map(|folder| self.root.join(folder));
        let installed = cuda.iter().filter(|prefix| prefix.is_dir());
        places.extend(installed.map(|prefix| Place::prefix("CUDA", prefix, target)));
        places.extend(self.macos_sdk.filter(|_| target.family == Family::Macos).map(|sdk| Place {
            source: "the macOS SDK".to_owned(),
            header_folders: vec![sdk.join(FRAMEWORK).join("Headers")],
            library_folders: Vec::new(),
            is_hosts: false,
        }));
        places
    }

    pub fn is_searched_by_loader(&self, folder: &Path) -> bool {
        SYSTEM_LIBRARY_FOLDERS.iter().any(|system| self.root.join(system) == folder)
    }

    fn variables(&self, names: &[&str], target: &Target) -> Vec<Place> {
        let place = |name: &&str| {
            let prefix = self.host.path(name).filter(|it| !it.starts_with(self.own_prefixes))?;
            Some(Place::prefix(name, &prefix, target))
        };
        names.iter().filter_map(place).collect()
    }

    fn pkg_config(&self) -> Option<Place> {
        let program = self.host.program("pkg-config").or_else(|| self.host.program("pkgconf"))?;
        let given = self.host.variables.get(std::ffi::OsStr::new("PKG_CONFIG_PATH"));
        let folders = given.into_iter().flat_map(std::env::split_paths);
        let path = std::env::join_paths(folders.filter(|it| !it.starts_with(self.own_prefixes)));
        let path = path.ok()?;
        let ask = |package: &str, variable: &str| {
            let mut command = Command::new(&program);
            command.env_clear().envs(&self.host.variables).env("PKG_CONFIG_PATH", &path);
            command.arg(format!("--variable={variable}")).arg(package);
            let answer = process::read(&mut command, PKG_CONFIG_DEADLINE).ok()?;
            let folder = PathBuf::from(answer.replace("\\ ", " "));
            folder.is_absolute().then_some(folder)
        };
        let include = ask("OpenCL", "includedir").or_else(|| ask("OpenCL-Headers", "includedir"));
        Some(Place {
            source: "pkg-config".to_owned(),
            header_folders: vec![include?.join("CL")],
            library_folders: ask("OpenCL", "libdir").into_iter().collect(),
            is_hosts: true,
        })
    }

    fn system(&self) -> Option<Place> {
        let (includes, libraries): (&[&str], &[&str]) = match self.host.os {
            Family::Linux | Family::Android => {
                (&["usr/local/include", "usr/include"], &SYSTEM_LIBRARY_FOLDERS)
            }
            // Homebrew keeps the headers out of the way of Apple's. The library is the framework.
            Family::Macos => (
                &[
                    "opt/homebrew/opt/opencl-headers/include",
                    "usr/local/opt/opencl-headers/include",
                ],
                &[],
            ),
            Family::Windows => return None,
        };
        Some(Place {
            source: "the system".to_owned(),
            header_folders: includes.iter().map(|it| self.root.join(it).join("CL")).collect(),
            library_folders: libraries.iter().map(|it| self.root.join(it)).collect(),
            is_hosts: true,
        })
    }
}

/// The files that `-lOpenCL` may stand for, best first.
pub fn library_names(family: Family) -> Vec<&'static str> {
    match family {
        Family::Android | Family::Linux => [&LOADER_NAMES[..], &["libOpenCL.a"]].concat(),
        Family::Macos => vec!["libOpenCL.dylib", "libOpenCL.a"],
        // Every import library leads to the same DLL, and a static loader would need Visual C++.
        Family::Windows => Vec::new(),
    }
}

pub fn has_headers(include_dir: &Path) -> bool {
    include_dir.join("CL/cl.h").is_file()
}

pub fn is_loader_in(folder: &Path) -> bool {
    LOADER_NAMES.iter().any(|name| folder.join(name).is_file())
}
