//! Chooses the real device beneath a twin. Each driver is asked in a child process.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clforge_devices::Device;
use clforge_opencl::{Library, Selector};
use clforge_twin::installed_drivers;

use super::Request;
use crate::support::{process, progress};

const DEADLINE: Duration = Duration::from_secs(60);
/// Marks the child's answer among whatever the driver prints.
const ANSWER: &str = "clforge-devices ";

pub struct Wrapped {
    pub library: String,
    /// Among that library's devices.
    pub index: usize,
    pub device: Device,
}

/// The child's part: prints the devices of the driver `library`.
pub fn survey(library: &str) -> Result<()> {
    let devices = Library::open_icd(library)?.devices()?;
    let devices: Vec<Device> = devices.iter().map(clforge_opencl::Device::describe).collect();
    println!("\n{ANSWER}{}", serde_json::to_string(&devices)?);
    Ok(())
}

fn ask(request: &Request, library: &str) -> Result<Vec<Device>> {
    let mut command = Command::new(env::current_exe()?);
    command.arg("twin").arg(format!("--survey={library}")).envs(request.variables.clone());
    let ran = process::capture(&mut command, &[], DEADLINE)?;
    let Some(answer) = ran.stdout.lines().find_map(|line| line.strip_prefix(ANSWER)) else {
        bail!("{}: {}", ran.end, ran.stderr.trim().trim_start_matches("error: "));
    };
    let devices: Vec<Device> = serde_json::from_str(answer)?;
    ensure!(!devices.is_empty(), "it has no device");
    Ok(devices)
}

/// What either ICD loader would load.
fn installed(request: &Request) -> Vec<String> {
    let listed = request.setting("OCL_ICD_FILENAMES").unwrap_or_default();
    let vendors =
        request.setting("OCL_ICD_VENDORS").or_else(|| request.setting("OPENCL_VENDOR_PATH"));
    let listed = listed.split(':').filter(|name| !name.is_empty()).map(str::to_owned);
    listed.chain(installed_drivers(vendors.map(PathBuf::from).as_deref())).collect()
}

pub fn choose(request: &Request, wrap: Option<&str>, wants_fp16: bool) -> Result<Wrapped> {
    let names_a_driver =
        |text: &str| text.contains('/') || text.contains(".so") || text.ends_with(".icd");
    let (libraries, selector) = match wrap {
        Some(driver) if names_a_driver(driver) => {
            // The program may change its folder before it loads the twin.
            let path = Path::new(driver);
            let is_path = path.exists() || driver.contains('/');
            let path = if is_path { std::path::absolute(path)? } else { path.to_owned() };
            ensure!(!is_path || path.exists(), "cannot wrap {driver}: there is no such file");
            (installed_drivers(Some(&path)), None)
        }
        selector => (installed(request), selector.map(str::parse::<Selector>).transpose()?),
    };
    let (mut found, mut failures) = (Vec::new(), String::new());
    for library in libraries {
        match ask(request, &library) {
            Ok(devices) => {
                found.extend(devices.into_iter().enumerate().map(|(index, device)| Wrapped {
                    library: library.clone(),
                    index,
                    device,
                }))
            }
            Err(error) => {
                progress::detail(format_args!("cannot wrap {library}: {error:#}"));
                failures += &format!("\n  {library}: {error:#}");
            }
        }
    }
    ensure!(
        !found.is_empty(),
        "a twin needs a real OpenCL driver beneath it, and none has a device: install PoCL \
         (pocl-opencl-icd on Debian), or name a driver with --wrap{failures}"
    );
    let devices: Vec<Device> = found.iter().map(|wrapped| wrapped.device.clone()).collect();
    let index = match selector {
        Some(selector) => selector.select(&devices).context("--wrap")?,
        None => devices.iter().position(|it| wants_fp16 && it.fp16 == Some(true)).unwrap_or(0),
    };
    Ok(found.swap_remove(index))
}
