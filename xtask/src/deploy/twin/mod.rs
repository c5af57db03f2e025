//! Sets up a twin: which device to imitate, over which real driver, and the variables that put a
//! program on it.

mod wrapped;

use std::fmt::{self, Display};
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use clforge_devices::{Device, Profile};
use clforge_opencl::{LIBRARY_VARIABLE, Selector};
use clforge_targets::Target;
use clforge_twin::{
    DEVICE_VARIABLE, DRIVER_VARIABLE, FAULTS_VARIABLE, Faults, Imitation, PROFILE_VARIABLE, REAL,
};
use serde::Serialize;

pub use self::wrapped::survey;
use crate::helper::Kind;
use crate::support::cache::Cache;
use crate::support::console::Usage;
use crate::support::{cache, progress};
use crate::toolchain::Options;
use crate::{doctor, helper};

#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A profile's id, `real`, or a file that `doctor --from` reads.
    pub profile: String,
    /// Which of a file's devices. By default its first GPU.
    pub device: Option<Selector>,
    /// A driver's library or `.icd` file, or an installed device. By default `CLFORGE_TWIN_DRIVER`.
    pub wrap: Option<String>,
    /// By default `CLFORGE_TWIN_FAULTS`.
    pub faults: Option<String>,
    pub offline: bool,
    /// Those meant for the program, which beat this process's own. Of two, the later counts.
    pub variables: Vec<(String, String)>,
}

/// The variables that a twin on this machine replaces, after it has chosen its driver by them.
pub const READ_VARIABLES: [&str; 3] = ["OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", DRIVER_VARIABLE];

impl Request {
    fn setting(&self, variable: &str) -> Option<String> {
        let given = self.variables.iter().rfind(|(name, _)| name == variable);
        let value = given.map(|(_, value)| value.clone()).or_else(|| env::var(variable).ok());
        value.filter(|value| !value.is_empty())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Twin {
    /// The profile's id, or the file's absolute path.
    pub profile: String,
    /// What the profile says. `None` when nothing is imitated.
    pub device: Option<Device>,
    /// The real device, on which the kernels run.
    pub wrapped: Device,
    pub faults: String,
    pub not_imitated: Vec<&'static str>,
    pub missing_extensions: Vec<String>,
    pub beyond_the_driver: Vec<&'static str>,
    /// To be set for a program on this machine. An empty value is as good as unset.
    #[serde(skip)]
    pub variables: Vec<(String, String)>,
}

/// The part of a twin that needs no driver, and so holds on any machine.
pub struct Portable {
    /// The profile's id, or the file's absolute path.
    pub profile: String,
    /// What the twin's library is to imitate and inject. They do not make a loader find it.
    pub variables: Vec<(String, String)>,
    device: Option<Device>,
    faults: String,
}

pub fn portable(request: &Request) -> Result<Portable> {
    let (profile, device) = read_profile(request)?;
    let faults =
        request.faults.clone().or_else(|| request.setting(FAULTS_VARIABLE)).unwrap_or_default();
    faults.parse::<Faults>().map_err(|error| Usage(error.to_string()))?;
    let described = device.as_ref().map_or(Ok(REAL.to_owned()), serde_json::to_string)?;
    let variables =
        vec![(PROFILE_VARIABLE.into(), described), (FAULTS_VARIABLE.into(), faults.clone())];
    Ok(Portable { profile, variables, device, faults })
}

/// Builds the twin for this machine if need be, and describes it.
pub fn environment(request: &Request) -> Result<Twin> {
    let Portable { profile, mut variables, device, faults } = portable(request)?;
    ensure!(cfg!(target_os = "linux"), "twins run only on Linux");
    let wrap = request.wrap.clone().or_else(|| request.setting(DRIVER_VARIABLE));
    let wants_fp16 = device.as_ref().is_some_and(|device| device.fp16 == Some(true));
    let wrapped = wrapped::choose(request, wrap.as_deref(), wants_fp16)?;

    let options = Options { offline: request.offline, ..Options::default() };
    let library = helper::get(Kind::Twin, Target::host(), &options)?;
    let library = text(&library)?;
    let entry = format!("companions/vendors-{}", cache::key(library));
    let vendors = Cache::open()?.get_or_fill(&entry, |folder| {
        Ok(fs::write(folder.join("clforge-twin.icd"), format!("{library}\n"))?)
    })?;
    variables.extend(loader_variables(text(&vendors)?, library, &wrapped.index.to_string()));
    variables.push((DRIVER_VARIABLE.to_owned(), wrapped.library));
    let Imitation { not_imitated, missing_extensions, beyond_the_driver } =
        device.as_ref().map(|device| Imitation::new(device, &wrapped.device)).unwrap_or_default();
    Ok(Twin {
        profile,
        device,
        wrapped: wrapped.device,
        faults,
        not_imitated,
        missing_extensions,
        beyond_the_driver,
        variables,
    })
}

/// What has programs find the twin's `library`, which the folder `vendors` lists, over `device`.
pub fn loader_variables(vendors: &str, library: &str, device: &str) -> [(String, String); 4] {
    let variables = [
        // The one way to leave a single driver that both ICD loaders understand.
        ("OCL_ICD_VENDORS", vendors),
        ("OCL_ICD_FILENAMES", ""),
        // A program that searches for itself could otherwise find a real GPU past the loader.
        (LIBRARY_VARIABLE, library),
        (DEVICE_VARIABLE, device),
    ];
    variables.map(|(name, value)| (name.to_owned(), value.to_owned()))
}

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not valid UTF-8", path.display()))
}

fn read_profile(request: &Request) -> Result<(String, Option<Device>)> {
    let path = Path::new(&request.profile);
    let named = match Profile::find(&request.profile) {
        Ok(profile) => (profile.id.clone(), Some(profile.device.clone())),
        Err(_) if request.profile == REAL => (REAL.to_owned(), None),
        Err(_) if path.exists() => {
            let device = from_file(path, request.device.as_ref())?;
            return Ok((std::path::absolute(path)?.display().to_string(), Some(device)));
        }
        Err(error) => bail!("{error}; nor is there a file of that name"),
    };
    if request.device.is_some() {
        bail!(Usage("--device picks from a file's devices; --wrap picks the real one".into()));
    }
    Ok(named)
}

fn from_file(path: &Path, selector: Option<&Selector>) -> Result<Device> {
    let mut devices = doctor::read_devices(path)?;
    ensure!(!devices.is_empty(), "{} describes no device", path.display());
    let index = match selector {
        Some(selector) => {
            selector.select(&devices).with_context(|| format!("in {}", path.display()))?
        }
        None => devices.iter().position(Device::is_gpu).unwrap_or(0),
    };
    if selector.is_none() && devices.len() > 1 {
        let (file, count) = (path.display(), devices.len());
        progress::note(format_args!("{file} has {count} devices: --device picks another"));
    }
    Ok(devices.swap_remove(index))
}

impl Twin {
    /// Says on standard error what the twin is, and what it does not show.
    pub fn announce(&self) {
        progress::status("Twin", self);
        self.caveats().into_iter().for_each(progress::note);
    }

    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = vec![
            "a twin shows limits and known defects, never speed or the vendor's compiler"
                .to_owned(),
        ];
        for (list, heading) in [
            (self.not_imitated.join(", "), "not imitated, since the profile lacks them"),
            (self.missing_extensions.join(", "), "not offered, since the real driver lacks them"),
            (self.beyond_the_driver.join(", "), "reported, but beyond the real driver"),
            (self.faults.clone(), "injected"),
        ] {
            caveats.extend((!list.is_empty()).then(|| format!("{heading}: {list}")));
        }
        caveats
    }
}

impl Display for Twin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let imitated = self.device.as_ref().map_or("nothing imitated".into(), Device::model);
        let (real, platform) = (self.wrapped.model(), &self.wrapped.platform.name);
        write!(f, "{} ({imitated}) on {real} ({platform})", self.profile)
    }
}
