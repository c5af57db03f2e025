//! Refusing the settings and flags of `dist` that could have no effect.

use anyhow::{Result, bail, ensure};
use clforge_targets::Target;

use crate::builder::Distribution;
use crate::machine::On;
use crate::package::aar;
use crate::package::manifest::{Entry, Manifest};
use crate::smoke::{Require, Run};
use crate::support::console::Usage;

/// The packages that are released under one name have one AAR.
pub fn android_settings(distribution: &Distribution) -> Result<()> {
    let mut owners =
        distribution.project.packages.iter().filter(|it| !it.settings.android.is_default());
    let Some(first) = owners.next() else { return Ok(()) };
    if let Some(second) = owners.next() {
        let (first, second) = (&first.name, &second.name);
        bail!("{first} and {second} share one AAR: keep the `android` settings in one of them");
    }
    aar::Names::new(first, "0").map(drop)
}

/// Each word of `--target` must concern some distribution, and with none the defaults must.
pub fn targets(words: &[String], distributions: &[Distribution]) -> Result<()> {
    let none = [Vec::new()];
    let each = words.iter().map(|word| Target::select(&[word])).collect::<Result<Vec<_>, _>>()?;
    for (index, wanted) in if each.is_empty() { &none[..] } else { &each }.iter().enumerate() {
        let found =
            distributions.iter().map(|it| it.targets(wanted)).collect::<Result<Vec<_>>>()?;
        if !distributions.is_empty() && found.concat().is_empty() {
            let word = words.get(index).map_or("the default targets", String::as_str);
            bail!("`dist.targets` leaves out {word}: add to it, or give a --target that it names");
        }
    }
    Ok(())
}

pub fn signing(command: &[String], entries: &[Entry]) -> Result<()> {
    ensure!(
        command.is_empty() || entries.iter().any(|entry| !entry.build_ids.is_empty()),
        "there is no program or shared library to sign: remove --sign, or unset CLFORGE_SIGN"
    );
    Ok(())
}

/// Each name of `--except` must be that of a distribution.
pub fn exceptions(names: &[String], manifest: &Manifest) -> Result<()> {
    let mut distributions: Vec<_> = manifest.archives().map(|it| &*it.name).collect();
    distributions.dedup();
    if let Some(name) = names.iter().find(|name| !distributions.contains(&name.as_str())) {
        let distributions = distributions.join(", ");
        bail!(Usage(format!(
            "--except {name} names no distribution: this release has {distributions}"
        )));
    }
    Ok(())
}

/// Each machine of `--on` must have run some archive.
pub fn machines(on: &[On], runs: &[Run]) -> Result<()> {
    let ran = runs.iter().filter(|run| run.evidence.shortfall(Require::Run).is_none());
    let names: Vec<_> = ran.filter_map(|run| run.machine.as_deref()).collect();
    for machine in on {
        let is_it = |name: &&str| match machine {
            On::All => true,
            On::Adb(None) => name.starts_with("adb"),
            On::Qemu(root) => {
                root.canonicalize().is_ok_and(|it| **name == On::Qemu(it).to_string())
            }
            _ => **name == machine.to_string(),
        };
        ensure!(
            names.iter().any(is_it),
            "no archive could run on {machine}: give a --target that suits it and a program or a \
             check to run, or remove that --on"
        );
    }
    Ok(())
}
