//! The variables that make cargo and build scripts follow a plan. `RUSTFLAGS` and `CFLAGS` stay
//! the user's.

use std::env;
use std::path::Path;

use anyhow::Result;
use clforge_targets::Plan;

use super::wrapper::{RustcSettings, Tools, is_own_toolchain_file};
use crate::support::process;
use crate::toolchain::discover::ndk::Ndk;
use crate::toolchain::opencl;
use crate::toolchain::provision::rust::RustFor;

pub fn of(
    plan: &Plan,
    tools: &Tools,
    rust: Option<&RustFor>,
    ndk: Option<&Ndk>,
) -> Result<Vec<(String, String)>> {
    let target = &plan.target;
    let suffix = target.triple.replace('-', "_");
    let mut variables = opencl::environment(plan);
    let mut set = |name: &str, value: String| variables.push((name.to_owned(), value));
    set(&format!("BINDGEN_EXTRA_CLANG_ARGS_{suffix}"), bindgen_arguments(plan, tools, &suffix));
    set(&linker_variable(plan), text(&tools.cc));
    let Tools { cc, cxx, ar, ranlib, .. } = tools;
    for (name, tool) in [("CC", cc), ("CXX", cxx), ("AR", ar), ("RANLIB", ranlib)] {
        set(&format!("{name}_{suffix}"), text(tool));
    }
    let name = format!("CMAKE_TOOLCHAIN_FILE_{suffix}");
    let users = env::var(&name).ok().filter(|file| !is_own_toolchain_file(file));
    set(&name, users.unwrap_or_else(|| text(&tools.cmake_toolchain())));
    // CMake's own choice there is Visual Studio, which ignores the plan's compilers.
    if cfg!(windows) && env::var_os("CMAKE_GENERATOR").is_none() {
        set("CMAKE_GENERATOR", "Ninja".to_owned());
    }
    if let (Some(version), Some(sdk)) = (plan.macos, &plan.sysroot) {
        set("MACOSX_DEPLOYMENT_TARGET", version.to_string());
        set("SDKROOT", text(sdk));
    }
    // bindgen's libclang reads these, and no wrapper stands before it.
    for name in clforge_targets::HEADER_VARIABLES {
        if let Some(rest) = env::var_os(name).and_then(|given| plan.confined(&given)) {
            set(name, text(rest.as_ref()));
        }
    }
    // What cargo-ndk tells build scripts.
    if let (Some(level), Some(abi)) = (plan.api_level, &target.abi) {
        set("CARGO_NDK_ANDROID_PLATFORM", level.to_string());
        set("CARGO_NDK_ANDROID_TARGET", abi.clone());
        set("ANDROID_PLATFORM", level.to_string());
        set("ANDROID_ABI", abi.clone());
    }
    if let (Some(ndk), Some(sysroot)) = (ndk, &plan.sysroot) {
        set("CARGO_NDK_SYSROOT_PATH", text(sysroot));
        set("CARGO_NDK_SYSROOT_TARGET", target.library_folder.clone().unwrap_or_default());
        set("CARGO_NDK_SYSROOT_LIBS_PATH", text(&ndk.libraries(target)));
        let cmake = ndk.root.join("build").join("cmake").join("android.toolchain.cmake");
        set("CARGO_NDK_CMAKE_TOOLCHAIN_PATH", text(&cmake));
        set("CLANG_PATH", plan.cc[0].clone());
    }
    if let Some(rust) = rust.filter(|it| it.is_fallback) {
        set("RUSTC", text(&rust.rust.rustc));
    }
    if let Some(rust) = rust.filter(|it| it.other_sysroot().is_some()) {
        variables.extend(RustcSettings::new(plan, tools, rust)?.variables(tools)?);
    }
    Ok(variables)
}

pub fn linker_variable(plan: &Plan) -> String {
    format!("CARGO_TARGET_{}_LINKER", plan.target.triple.replace('-', "_").to_uppercase())
}

/// bindgen reads only the most specific of its variables, so the user's is carried over.
fn bindgen_arguments(plan: &Plan, tools: &Tools, suffix: &str) -> String {
    const NAME: &str = "BINDGEN_EXTRA_CLANG_ARGS";
    // Marks the value as clforge's, for when it comes back from a shell that ran `clforge env`.
    let mark = format!("-DCLFORGE_PLAN={}", tools.key());
    let given = [format!("{NAME}_{suffix}"), NAME.to_owned()]
        .into_iter()
        .find_map(|name| env::var(name).ok().filter(|value| !value.contains("-DCLFORGE_PLAN=")));
    let own = plan.bindgen_flags.iter().chain([&mark]).map(|word| process::quote(word));
    own.chain(given).collect::<Vec<_>>().join(" ")
}

fn text(path: &Path) -> String {
    path.display().to_string()
}
