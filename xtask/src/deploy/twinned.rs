//! A twin on a stage.

use std::env;
use std::io::Write;

use anyhow::{Result, bail};
use clforge_devices::Device;
use clforge_targets::{Family, Target};
use clforge_twin::{LAUNCH_VARIABLE, PROFILE_VARIABLE};

use super::stage::Stage;
use crate::deploy::twin;
use crate::helper;
use crate::helper::Kind;
use crate::machine::{Machine, Workspace};
use crate::support::{progress, variables};
use crate::toolchain::Options;

/// What a twin writes in the run's folder when it sees a launch.
const LAUNCHED: &str = ".launched";

/// The twin that programs meet in place of the machine's drivers.
pub struct Twinned {
    pub profile: String,
    /// The real device, where it is known.
    pub beneath: Option<Device>,
    /// What puts a program on it.
    pub variables: Vec<(String, String)>,
}

impl Twinned {
    /// Why no twin can run there, if none can.
    pub fn refusal(machine: &Machine, target: &Target) -> Option<String> {
        let is_emulated = machine.shares_files() && !machine.is_local();
        (target.family != Family::Linux || is_emulated).then(|| {
            format!("twins run on Linux, here or over ssh, and not for {target} on {machine}")
        })
    }

    pub fn set(stage: &Stage, request: &twin::Request) -> Result<Self> {
        if let Some(reason) = Self::refusal(stage.machine, stage.payload.target) {
            bail!(reason);
        }
        let mut twin = if stage.machine.is_local() {
            let twin = twin::environment(request)?;
            twin.announce();
            Self { profile: twin.profile, beneath: Some(twin.wrapped), variables: twin.variables }
        } else {
            let twin::Portable { profile, mut variables, .. } = twin::portable(request)?;
            progress::status("Twin", format_args!("{profile} on {}", stage.machine));
            variables.extend(push(stage, request)?);
            Self { profile, beneath: None, variables }
        };
        // A twin has one device, and `--device` has chosen the one beneath it.
        twin.variables.push((variables::DEVICE.to_owned(), String::new()));
        twin.variables.push(launch_variable(stage));
        Ok(twin)
    }

    /// A twin that the caller set up, as in `clforge twin mali-g72 -- clforge smoke`. It would
    /// otherwise pass for a real GPU.
    pub fn unasked(stage: &Stage) -> Option<Self> {
        let given = stage.environment().into_iter().rfind(|(name, _)| name == PROFILE_VARIABLE);
        let inherited = env::var(PROFILE_VARIABLE).ok().filter(|_| stage.machine.shares_files());
        let value = given.map(|(_, value)| value).or(inherited).filter(|it| !it.is_empty())?;
        let profile = serde_json::from_str::<Device>(&value).map_or(value, |it| it.model());
        Some(Self { profile, beneath: None, variables: vec![launch_variable(stage)] })
    }

    /// The real device on which it has seen a launch since it was last asked.
    pub fn launched(&self, workspace: &Workspace) -> Result<Option<Device>> {
        Ok(serde_json::from_str(&workspace.take(LAUNCHED)?).ok())
    }
}

fn launch_variable(stage: &Stage) -> (String, String) {
    (LAUNCH_VARIABLE.to_owned(), stage.workspace.path(LAUNCHED))
}

/// Sends the twin's library, and gives the variables with which a loader finds it.
fn push(stage: &Stage, request: &twin::Request) -> Result<[(String, String); 4]> {
    let options = Options { offline: request.offline, ..Options::default() };
    let library = helper::get(Kind::Twin, stage.machine.target(), &options)?;
    let library = stage.workspace.push(&library, ".twin/libclforge_twin.so")?;
    let mut entry = tempfile::NamedTempFile::new()?;
    writeln!(entry, "{library}")?;
    stage.workspace.push(entry.path(), ".twin/clforge-twin.icd")?;
    let device = request.wrap.as_deref().unwrap_or_default();
    Ok(twin::loader_variables(&stage.workspace.path(".twin/"), &library, device))
}
