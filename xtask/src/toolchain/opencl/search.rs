//! Choosing among the places.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clforge_targets::{Family, Target};

use super::Choice;
use super::places::{self, FRAMEWORK, Place, Surroundings};
use super::rocm::{self, Rocm};
use crate::binary::{Binary, Format, Kind, Libc};
use crate::toolchain::discover::Fact;

pub struct Found {
    /// The folder with `cl.h` in it.
    pub headers: Fact,
    /// A real loader. Without one, a stub stands in.
    pub library: Fact,
    /// Searched for only where the target has a use for it.
    pub rocm: Option<Fact<Rocm>>,
    /// Whether the linker finds OpenCL.framework by itself.
    pub has_framework: bool,
    pub runpath: Vec<String>,
    pub notes: Vec<String>,
}

pub fn search(target: &Target, choice: &Choice, around: &Surroundings) -> Result<Found> {
    let rocm = rocm::find(choice.rocm.as_deref(), around.host, around.root)?;
    let sdk_has_framework = around.macos_sdk.is_some_and(|sdk| sdk.join(FRAMEWORK).is_dir());
    let mut found = Found {
        headers: Fact::new("OpenCL headers"),
        library: Fact::new("OpenCL library"),
        rocm: None,
        has_framework: target.family == Family::Macos && (target.is_host() || sdk_has_framework),
        runpath: Vec::new(),
        notes: Vec::new(),
    };
    if let Some(folder) = &choice.opencl_sdk {
        found.take_chosen(&std::path::absolute(folder)?, target)?;
    }
    for place in around.places(target, rocm.value.as_ref()) {
        found.consider(&place, target);
    }
    if target.rocm {
        found.follow_rocm(rocm.value.as_ref());
        found.rocm = Some(rocm);
    } else if target.is_host() && target.family == Family::Linux {
        let loader = found.library.value.as_deref().filter(|it| !it.ends_with("libOpenCL.a"));
        let folder = loader.and_then(Path::parent).filter(|it| !around.is_searched_by_loader(it));
        found.runpath.extend(folder.map(|folder| folder.display().to_string()));
    }
    Ok(found)
}

impl Found {
    fn take_chosen(&mut self, folder: &Path, target: &Target) -> Result<()> {
        ensure!(folder.is_dir(), "--opencl-sdk: {} is not a folder", folder.display());
        let place = Place { is_hosts: false, ..Place::prefix("--opencl-sdk", folder, target) };
        self.consider(&place, target);
        if self.headers.value.is_none() && self.library.value.is_none() {
            let refused = self.library.rejected.iter();
            bail!(
                "--opencl-sdk: {} has neither include/CL/cl.h nor an OpenCL library for {target}{}",
                folder.display(),
                refused
                    .map(|it| format!("\n  {}: {}", it.candidate, it.reason))
                    .collect::<String>()
            );
        }
        Ok(())
    }

    fn consider(&mut self, place: &Place, target: &Target) {
        if self.headers.value.is_none() {
            match place.header_folders.iter().find(|folder| folder.join("cl.h").is_file()) {
                Some(folder) => choose(&mut self.headers, folder, place),
                None => self.headers.reject(&place.source, "it has no CL/cl.h"),
            }
        }
        let names = places::library_names(target.family);
        if self.library.value.is_some() || place.library_folders.is_empty() || names.is_empty() {
            return;
        }
        let first_in = |folder: &PathBuf| {
            names.iter().map(|name| folder.join(name)).find(|file| file.is_file())
        };
        let files: Vec<_> = place.library_folders.iter().filter_map(first_in).collect();
        if files.is_empty() {
            self.library.reject(&place.source, format_args!("it has no {}", names[0]));
        }
        for file in files {
            let Err(reason) = check(&file, place, target) else {
                return choose(&mut self.library, &file, place);
            };
            let file = file.display().to_string();
            if self.library.rejected.iter().all(|earlier| earlier.candidate != file) {
                self.library.reject(file, format_args!("{reason:#}"));
            }
        }
    }

    fn follow_rocm(&mut self, rocm: Option<&Rocm>) {
        let Some(rocm) = rocm else {
            self.runpath.push(rocm::USUAL_LIBRARY_FOLDER.to_owned());
            return self.notes.push(format!(
                "no ROCm is installed, and the build needs none. The machine that runs it needs \
                 ROCm's OpenCL runtime (AMD's rocm-opencl-runtime, or Debian 13's rocm-opencl-icd), \
                 an ICD loader in {} or the system's folders, and access to /dev/kfd",
                rocm::USUAL_LIBRARY_FOLDER
            ));
        };
        self.runpath.extend(rocm.loader_dir.iter().map(|folder| folder.display().to_string()));
        let mut note = match &rocm.loader_dir {
            Some(folder) => format!("using {rocm}, with RUNPATH {}", folder.display()),
            None => format!("using {rocm}, which relies on the system's ICD loader"),
        };
        if rocm.include_dir.is_none() && !rocm.is_system {
            note += ". It has no headers: its rocm-opencl-dev package holds them";
        }
        self.notes.push(note);
    }
}

fn choose(fact: &mut Fact, path: &Path, place: &Place) {
    (fact.value, fact.source) = (Some(path.to_owned()), Some(place.source.clone()));
}

/// Why `target` cannot link against `file`, if it cannot.
fn check(file: &Path, place: &Place, target: &Target) -> Result<()> {
    ensure!(!place.is_hosts || target.is_host(), "a cross build never takes the host's library");
    let wanted = match target.family {
        Family::Windows => Libc::Windows,
        Family::Android => Libc::Android,
        Family::Linux => Libc::Glibc,
        Family::Macos => Libc::Apple,
    };
    let slices = Binary::read(file)?;
    let Some(binary) = slices.iter().find(|binary| binary.arch == target.arch) else {
        bail!("it is {} code, and {target} runs {}", slices[0].machine, target.arch.name());
    };
    ensure!((binary.format == Format::MachO) == (wanted == Libc::Apple), "it is not for {wanted}");
    if let Some(system) = binary.system().filter(|its| *its != wanted && !target.is_host()) {
        bail!("it is for {system}, not for {wanted}");
    }
    ensure!(binary.exports.contains("clGetPlatformIDs"), "it does not export clGetPlatformIDs");
    // Programs record this name, and a driver's own would tie them to one vendor.
    let name = binary.name.as_deref().unwrap_or_default();
    ensure!(
        binary.kind == Kind::Objects || name.contains("libOpenCL."),
        "it calls itself `{name}`, so programs linked to it would not ask for libOpenCL"
    );
    Ok(())
}
