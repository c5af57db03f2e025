//! A plan as a vcpkg triplet.

use anyhow::{Result, bail};
use clforge_targets::{Arch, Family};

use super::cmake::quote;
use super::{heading, included_toolchain, slashed};
use crate::toolchain::Prepared;

pub fn triplet(Prepared { plan, tools, .. }: &Prepared) -> Result<String> {
    let target = &plan.target;
    let mut text = format!(
        "# {}\n# As FOLDER/NAME.cmake:  vcpkg install --overlay-triplets FOLDER --triplet NAME\n",
        heading(plan)
    );
    let mut set =
        |name: &str, value: &str| text += &format!("set(VCPKG_{name} {})\n", quote(value));
    set(
        "TARGET_ARCHITECTURE",
        if target.arch == Arch::X86_64 { "x64" } else { target.arch.name() },
    );
    let system = match target.family {
        Family::Android => "Android",
        Family::Linux => "Linux",
        Family::Macos => "Darwin",
        Family::Windows => bail!("there is no vcpkg triplet for Windows: use --format cmake"),
    };
    set("CMAKE_SYSTEM_NAME", system);
    set("CRT_LINKAGE", "dynamic");
    set("LIBRARY_LINKAGE", "static");
    set("BUILD_TYPE", "release");
    set("CHAINLOAD_TOOLCHAIN_FILE", &slashed(&included_toolchain(tools, "included.cmake")?));
    if !target.is_host() {
        set("MAKE_BUILD_TRIPLET", &format!("--host={}", target.triple));
    }
    plan.api_level.inspect(|level| set("CMAKE_SYSTEM_VERSION", &level.to_string()));
    if let Some(version) = plan.macos {
        set("OSX_ARCHITECTURES", target.arch.name());
        set("OSX_DEPLOYMENT_TARGET", &version.to_string());
    }
    Ok(text)
}
