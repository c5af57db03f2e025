//! A plan, written out for other build systems.

mod cmake;
mod conan;
mod meson;
mod shell;
mod vcpkg;

use std::path::PathBuf;

use anyhow::Result;
use clforge_targets::{Arch, Plan};
pub use cmake::{by_abi as cmake_by_abi, toolchain as cmake_toolchain};
pub use conan::profile as conan_profile;
pub use meson::machine_file as meson_machine_file;
pub use shell::{powershell, sh, variables};
pub use vcpkg::triplet as vcpkg_triplet;

use crate::support::files;
use crate::toolchain::Tools;

/// The first line of each format, without its comment sign.
fn heading(plan: &Plan) -> String {
    let minimum = plan.minimum_os().map(|minimum| format!(" ({minimum})")).unwrap_or_default();
    format!("Written by `clforge env` for {}{minimum}.", plan.target)
}

/// Writes the file `name` beside the plan's tools, for a package manager's own toolchain file to
/// include. Included directly, the plan's file would leave the compilers to that one.
fn included_toolchain(tools: &Tools, name: &str) -> Result<PathBuf> {
    let text = format!(
        "set(clforge_outer \"${{CMAKE_TOOLCHAIN_FILE}}\")\n\
         set(CMAKE_TOOLCHAIN_FILE {})\n\
         include(\"${{CMAKE_TOOLCHAIN_FILE}}\")\n\
         set(CMAKE_TOOLCHAIN_FILE \"${{clforge_outer}}\")\n\
         set(CMAKE_POSITION_INDEPENDENT_CODE TRUE)\n",
        cmake::quote(&slashed(&tools.cmake_toolchain()))
    );
    let file = tools.cc.with_file_name(name);
    files::update(&file, text.as_bytes(), None)?;
    Ok(file)
}

/// The processor as `uname -m` names it on Linux.
fn processor(arch: Arch) -> &'static str {
    match arch {
        Arch::Arm64 => "aarch64",
        Arch::Arm | Arch::X86_64 | Arch::Other => arch.name(),
    }
}

/// CMake and Meson read forward slashes on every host.
fn slashed(path: &std::path::Path) -> String {
    path.display().to_string().replace(std::path::MAIN_SEPARATOR, "/")
}
