//! Which machine runs which target.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clforge_targets::{Family, Target};

use super::{Machine, On};
use crate::support::variables::{self, ANDROID_ROOT, ANDROID_SERIAL};
use crate::support::{process, progress};

/// Where a target's programs run, or why they do not.
#[derive(Clone, Debug)]
pub enum Place {
    Ready(Machine),
    /// The machine that was named cannot run the target, or none was named and none can.
    Unfit {
        machine: Option<String>,
        reason: String,
    },
    /// The machine that was named did not answer.
    Lost {
        machine: String,
        error: String,
    },
}

impl Place {
    pub fn name(&self) -> Option<String> {
        match self {
            Self::Ready(machine) => Some(machine.to_string()),
            Self::Unfit { machine, .. } => machine.clone(),
            Self::Lost { machine, .. } => Some(machine.clone()),
        }
    }
}

/// Each of `targets` on each machine of `on`.
///
/// With no machine, a target gets the best one for it, and `usual` stands in for missing targets.
/// With no target, a machine gets its own, which is not known for one that does not answer.
pub fn pair(
    on: &[On],
    targets: &[&'static Target],
    usual: &[&'static Target],
) -> Result<Vec<(Option<&'static Target>, Place)>> {
    let mut pairs = Vec::new();
    if on.is_empty() {
        for &target in if targets.is_empty() { usual } else { targets } {
            let unfit = |why| Place::Unfit { machine: None, reason: format!("{why:#}") };
            pairs.push((Some(target), best(target).map_or_else(unfit, Place::Ready)));
        }
    }
    for place in connect_all(on)? {
        let Place::Ready(machine) = &place else {
            pairs.extend(targets.iter().map(|target| (Some(*target), place.clone())));
            pairs.extend(targets.is_empty().then_some((None, place)));
            continue;
        };
        let own = [machine.target()];
        for &target in if targets.is_empty() { &own } else { targets } {
            let unfit = |reason| Place::Unfit { machine: place.name(), reason };
            pairs.push((Some(target), machine.refusal(target).map_or(place.clone(), unfit)));
        }
    }
    Ok(pairs)
}

fn connect_all(on: &[On]) -> Result<Vec<Place>> {
    let mut single = Vec::new();
    for one in on.iter().map(On::each).collect::<Result<Vec<_>>>()?.concat() {
        if !single.contains(&one) {
            single.push(one);
        }
    }
    let connect = |on: &On| match Machine::connect(on) {
        Ok(machine) => Place::Ready(machine),
        Err(error) => Place::Lost { machine: on.to_string(), error: format!("{error:#}") },
    };
    Ok(process::all_at_once(&single, connect))
}

/// This machine, else an attached device, else an emulator. The error says what would run `target`.
fn best(target: &Target) -> Result<Machine> {
    let local = Machine::local();
    if local.refusal(target).is_none() {
        return Ok(local);
    }
    let found = match target.family {
        Family::Android => attached(target).map(Ok).or_else(|| android_root(target)),
        Family::Linux => linux_root(target).map(Ok),
        Family::Windows => Machine::connect(&On::Wine).ok().map(Ok),
        Family::Macos => None,
    };
    let advice = match target.family {
        Family::Android => format!("attach a device, or name a system root in {ANDROID_ROOT}"),
        Family::Linux => "give --on ssh:HOST, or install qemu-user and its C library".to_owned(),
        Family::Windows => "install wine, or run `clforge smoke` on Windows".to_owned(),
        Family::Macos => "give --on ssh:HOST with a Mac".to_owned(),
    };
    found.unwrap_or_else(|| bail!("nothing here runs {target}: {advice}"))
}

fn attached(target: &Target) -> Option<Machine> {
    let chosen = variables::get(ANDROID_SERIAL).is_some();
    let places = connect_all(&[if chosen { On::Adb(None) } else { On::All }]);
    let places = places.inspect_err(|error| progress::detail(format_args!("{error:#}"))).ok()?;
    let fit = places.into_iter().filter_map(|place| match place {
        Place::Ready(machine) => Some(machine).filter(|it| it.refusal(target).is_none()),
        Place::Lost { error: why, .. } | Place::Unfit { reason: why, .. } => {
            progress::note(why);
            None
        }
    });
    fit.min_by_key(|machine| !machine.is_native(target))
}

fn android_root(target: &Target) -> Option<Result<Machine>> {
    let root = variables::get(ANDROID_ROOT)?;
    Some(emulator(Path::new(&root), target).context(ANDROID_ROOT))
}

/// Where qemu is told to look, or where distributions put a cross C library.
fn linux_root(target: &Target) -> Option<Machine> {
    let cross = Path::new("/usr").join(&target.compiler_target);
    let named = env::var_os("QEMU_LD_PREFIX").map(PathBuf::from);
    let mut roots = named.into_iter().chain([cross.clone(), cross.join("sys-root")]);
    roots.find_map(|root| {
        emulator(&root, target).inspect_err(|why| progress::detail(format_args!("{why:#}"))).ok()
    })
}

fn emulator(root: &Path, target: &Target) -> Result<Machine> {
    let machine = Machine::connect(&On::Qemu(root.to_owned()))?;
    match machine.refusal(target) {
        Some(reason) => bail!(reason),
        None => Ok(machine),
    }
}
