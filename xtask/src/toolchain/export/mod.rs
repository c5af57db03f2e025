//! A plan, written out for other build systems.

mod cmake;
mod meson;
mod shell;

use clforge_targets::{Arch, Plan};
pub use cmake::{by_abi as cmake_by_abi, toolchain as cmake_toolchain};
pub use meson::machine_file as meson_machine_file;
pub use shell::{powershell, sh, variables};

/// The first line of each format, without its comment sign.
fn heading(plan: &Plan) -> String {
    let minimum = plan.minimum_os().map(|minimum| format!(" ({minimum})")).unwrap_or_default();
    format!("Written by `clforge env` for {}{minimum}.", plan.target)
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
