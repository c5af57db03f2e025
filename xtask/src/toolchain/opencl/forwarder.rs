//! The static library that stands in for `-lOpenCL`, compiled with a target's own C compiler.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use clforge_opencl::System;
use clforge_targets::{Arch, Family, Target};

use crate::support::cache::Cache;
use crate::support::{cache, process};
use crate::toolchain;
use crate::toolchain::{Options, discover};

const DEADLINE: Duration = Duration::from_secs(600);

pub const FILE: &str = "libOpenCL.a";

/// The one beside this program, or else a compiled one.
pub fn get(target: &Target, options: &Options) -> Result<PathBuf> {
    match discover::prebuilt(target, FILE) {
        Some(file) => Ok(file),
        None => Ok(compile(target, options)?.join(FILE)),
    }
}

/// Gives the folder that holds it.
pub fn compile(target: &Target, options: &Options) -> Result<PathBuf> {
    let tools =
        toolchain::plan(target, &Options { forwarder: Some(false), ..options.clone() })?.tools;
    let source = clforge_forwarder::source(match target.family {
        Family::Android if target.arch.is_64_bit() => System::Android64,
        Family::Android => System::Android32,
        Family::Linux => System::Linux,
        Family::Macos => System::MacOs,
        Family::Windows => System::Windows,
    });
    let mut flags = clforge_forwarder::FLAGS.to_vec();
    if target.arch == Arch::Arm64 && target.family != Family::Macos {
        // Otherwise an atomic is a call into a runtime library that the final link may not have.
        flags.push("-mno-outline-atomics");
    }
    let key = cache::key(format!("{} {flags:?} {source}", tools.cc.display()));
    Cache::open()?.get_or_fill(&format!("companions/forwarder-{}-{key}", target.name), |folder| {
        fs::write(folder.join("forwarder.c"), &source)?;
        let run = |command: &mut Command| process::read(command.current_dir(folder), DEADLINE);
        run(Command::new(&tools.cc).args(&flags).args(["-c", "forwarder.c", "-o", "forwarder.o"]))?;
        run(Command::new(&tools.ar).args(["crs", FILE, "forwarder.o"]))?;
        Ok(())
    })
}
