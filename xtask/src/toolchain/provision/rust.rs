//! A Rust compiler together with a standard library for the target.

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use super::{Supply, rust_std};
use crate::support::{cache, process, progress};
use crate::toolchain::discover::Rust;

/// The newest release for which conda-forge has every target's standard library.
const FALLBACK: &str = "1.93.1";
/// Marks a standard library that belongs to the fallback compiler.
const FALLBACK_MARK: &str = "fallback";

#[derive(Clone, Debug)]
pub struct RustFor {
    pub rust: Rust,
    /// Holds the target's standard library. It is the compiler's own sysroot if that has one.
    pub sysroot: PathBuf,
    /// Whether `rust` takes the place of the user's compiler.
    pub is_fallback: bool,
}

impl RustFor {
    /// What rustc must be given as `--sysroot`.
    pub fn other_sysroot(&self) -> Option<&Path> {
        Some(&*self.sysroot).filter(|sysroot| *sysroot != self.rust.sysroot)
    }
}

pub fn for_target(supply: &mut Supply, rust: &Rust, triple: &str) -> Result<RustFor> {
    let own = RustFor { rust: rust.clone(), sysroot: rust.sysroot.clone(), is_fallback: false };
    if rust.has_std(triple) {
        return Ok(own);
    }
    let entry = format!("rust-std/{triple}-{}-{}", rust.release, cache::key(&rust.version));
    if supply.cache.get(&entry).is_none() {
        let by_hand = format!("rustup target add {triple}");
        if !supply.lacks(format!("Rust's standard library for {triple}"), Some(by_hand.clone())) {
            return Ok(own);
        }
        let has_it = || rust.has_std(triple);
        let Err(refusal) = rustup(supply, rust, &["target", "add", triple], has_it) else {
            return Ok(own);
        };
        progress::note(format_args!("{refusal:#}\nTrying conda-forge."));
        let cache = supply.cache.clone();
        cache.get_or_fill(&entry, |folder| without_rustup(supply, rust, triple, folder)).map_err(
            |error| {
                anyhow!(
                    "cannot get Rust's standard library for {triple}: {error:#}\n\
                     Where rustup can download, run\n  {by_hand}"
                )
            },
        )?;
    }
    let sysroot = supply.cache.path(&entry);
    if !sysroot.join(FALLBACK_MARK).exists() {
        return Ok(RustFor { sysroot, ..own });
    }
    Ok(RustFor { rust: fallback(supply)?.unwrap_or(own.rust), sysroot, is_fallback: true })
}

/// Tries the routes that keep the user's compiler before the one that does not.
fn without_rustup(supply: &mut Supply, rust: &Rust, triple: &str, sysroot: &Path) -> Result<()> {
    let Err(error) = rust_std::download(&supply.cache, rust, triple, sysroot) else {
        return Ok(());
    };
    progress::detail(format_args!("{error:#}"));
    let built = source(supply, rust).and_then(|it| rust_std::compile(rust, &it, triple, sysroot));
    let Err(error) = built else { return Ok(()) };
    progress::detail(format_args!("{error:#}"));
    let fallback = fallback(supply)?.context("the compiler was not fetched")?;
    rust_std::download(&supply.cache, &fallback, triple, sysroot)?;
    Ok(fs::write(sysroot.join(FALLBACK_MARK), "")?)
}

/// `None` in a survey that finds it missing.
fn fallback(supply: &mut Supply) -> Result<Option<Rust>> {
    let (name, spec) = (format!("rust-{FALLBACK}"), format!("rust={FALLBACK}"));
    // Its dependencies are a whole C toolchain, which the plan supplies.
    let root = supply.conda(&format!("Rust {FALLBACK}"), &name, &[&spec, "--no-deps"])?;
    let [rustc, cargo] = ["rustc", "cargo"].map(|it| root.join(format!("bin/{it}{EXE_SUFFIX}")));
    rustc.is_file().then(|| Rust::ask(rustc, cargo)).transpose()
}

/// The source of `rust`'s standard library.
fn source(supply: &Supply, rust: &Rust) -> Result<PathBuf> {
    rust.source().map_or_else(|| rust_std::download_source(&supply.cache, &rust.release), Ok)
}

fn rustup(supply: &Supply, rust: &Rust, words: &[&str], is_done: impl Fn() -> bool) -> Result<()> {
    ensure!(rust.is_from_rustup(), "{} was not installed by rustup", rust.version);
    // Two at once would damage the toolchain.
    let _lock = supply.cache.lock("rustup")?;
    if !is_done() {
        process::read(Command::new("rustup").args(words), Duration::from_secs(1800))?;
    }
    ensure!(is_done(), "rustup did not add it to {}", rust.sysroot.display());
    Ok(())
}
