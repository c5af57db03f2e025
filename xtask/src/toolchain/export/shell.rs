//! A plan as environment variables.

use std::collections::BTreeMap;
use std::env;

use super::heading;
use crate::support::process;
use crate::toolchain::{Prepared, opencl};

/// What cargo needs, and what make, configure, CMake and pkg-config read.
pub fn variables(Prepared { plan, tools, environment, .. }: &Prepared) -> BTreeMap<String, String> {
    let mut variables: BTreeMap<_, _> = environment.iter().cloned().collect();
    let toolchain_file = environment.iter().find(|it| it.0.starts_with("CMAKE_TOOLCHAIN_FILE"));
    let mut set = |name: &str, value: String| variables.insert(name.to_owned(), value);
    for (name, program, usual) in [
        ("CC", &tools.cc, "cc"),
        ("CXX", &tools.cxx, "c++"),
        ("AR", &tools.ar, "ar"),
        ("RANLIB", &tools.ranlib, "ranlib"),
    ] {
        set(name, program.display().to_string());
        // Without these, build scripts would compile for the host with the target's tools.
        let for_host = format!("HOST_{name}");
        let own = env::var(&for_host).or_else(|_| env::var(name));
        if cfg!(unix) {
            set(&for_host, own.unwrap_or(usual.to_owned()));
        }
    }
    if let Some((_, file)) = toolchain_file {
        set("CMAKE_TOOLCHAIN_FILE", file.clone());
    }
    if opencl::root(&plan.opencl).is_some() {
        let given = env::var_os("PKG_CONFIG_PATH");
        set("PKG_CONFIG_PATH", opencl::pkg_config_path(plan, given.as_deref()));
    }
    variables
}

pub fn sh(prepared: &Prepared) -> String {
    script(prepared, |name, value| format!("export {name}={}", process::quote(value)))
}

pub fn powershell(prepared: &Prepared) -> String {
    script(prepared, |name, value| format!("$env:{name} = {}", process::powershell_string(value)))
}

fn script(prepared: &Prepared, assign: impl Fn(&str, &str) -> String) -> String {
    // A shell can set no name with a dash. Whatever reads such a name reads it with `_` too.
    let line = |(name, value): (String, String)| assign(&name.replace(['-', '.'], "_"), &value);
    let mut lines: Vec<_> = variables(prepared).into_iter().map(line).collect();
    // Last, since an unquoted `eval $(...)` joins the lines, and a comment would end them all.
    lines.push(format!("# {}\n", heading(&prepared.plan)));
    lines.join("\n")
}
