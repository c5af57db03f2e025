//! A plan as a Meson cross file, or for the host a native file.

use std::path::Path;

use anyhow::{Result, ensure};
use clforge_targets::Family;

use super::{heading, processor, slashed};
use crate::toolchain::{Prepared, opencl};

pub fn machine_file(Prepared { plan, tools, .. }: &Prepared) -> Result<String> {
    let target = &plan.target;
    let option = if target.is_host() { "--native-file" } else { "--cross-file" };
    let mut text =
        format!("# {}\n# meson setup {option} FILE build\n\n[binaries]\n", heading(plan));
    for (name, program) in
        [("c", &tools.cc), ("cpp", &tools.cxx), ("ar", &tools.ar), ("ranlib", &tools.ranlib)]
    {
        text += &format!("{name} = [{}]\n", quote(program)?);
    }
    if target.family == Family::Windows {
        text += &format!(
            "windres = [{}, 'rc', '/:auto-includes', 'gnu']\n",
            quote(plan.cc[0].as_ref())?
        );
    }
    // Meson 1.3 renamed the entry, and accepts both when they agree.
    text += "pkgconfig = 'pkg-config'\npkg-config = 'pkg-config'\n";
    let opencl = opencl::root(&plan.opencl).map(|it| it.join(opencl::PKG_CONFIG_WITHOUT_PATHS));
    // Meson keeps the environment's from a cross build. This machine's own prefix has nothing for it.
    let named = std::env::var_os("CMAKE_PREFIX_PATH").unwrap_or_default();
    let named = std::env::split_paths(&named).flat_map(std::path::absolute);
    let named = named.filter(|it| !Path::new("/usr").starts_with(it));
    let prefixes = Vec::from_iter(named.chain(plan.prefixes.clone()));
    let folders = opencl.into_iter().chain(opencl::pkg_config_folders(&prefixes));
    let folder = folders.map(|it| quote(&it)).collect::<Result<Vec<_>>>()?.join(", ");
    if !folder.is_empty() {
        text += &match target.is_host() {
            true => format!("\n[built-in options]\npkg_config_path = [{folder}]\n"),
            false => format!("\n[properties]\npkg_config_libdir = [{folder}]\n"),
        };
    }
    let system = match target.family {
        _ if target.is_host() => return Ok(text),
        Family::Android => "android",
        Family::Linux => "linux",
        Family::Macos => "darwin",
        Family::Windows => "windows",
    };
    let cpu = processor(target.arch);
    Ok(format!(
        "{text}\n[host_machine]\nsystem = '{system}'\ncpu_family = '{cpu}'\ncpu = '{cpu}'\n\
         endian = 'little'\n"
    ))
}

/// A machine file has no escapes: Meson doubles each backslash before it reads a value.
fn quote(path: &Path) -> Result<String> {
    let text = slashed(path);
    let fence = if text.contains('\'') { "'''" } else { "'" };
    ensure!(
        !text.contains(['\n', '\r', '\\']) && !text.contains("'''") && !text.ends_with('\''),
        "Meson cannot spell the path {text:?}: move the cache with CLFORGE_CACHE"
    );
    Ok(format!("{fence}{text}{fence}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_spelled_exactly_or_refused() {
        let quoted = |path: &str| quote(Path::new(path)).ok();
        assert_eq!(quoted("/a b/cc").unwrap(), "'/a b/cc'");
        assert_eq!(quoted("/it's/cc").unwrap(), "'''/it's/cc'''");
        assert_eq!((quoted("/a\nb/cc"), quoted("/a'''b/cc")), (None, None));
    }
}
