//! The OpenCL headers and library that a target is compiled and linked against.
//!
//! Whatever the search chooses is gathered in one private prefix in the cache. The folders that
//! it came from never reach a compiler: `/usr/include` and `/usr/lib` hold the host's C library too.

pub mod forwarder;
mod includes;
mod places;
mod prefix;
pub mod rocm;
mod search;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::Result;
use clforge_targets::{OpenCl, Plan, Target};
pub use includes::is_included_by;
pub use prefix::{PKG_CONFIG_WITHOUT_PATHS, unpackable};

use self::prefix::Prefix;
use crate::support::cache::Cache;
use crate::support::variables;
use crate::toolchain::Options;
use crate::toolchain::discover::{Fact, Host};

/// The user's say in the search.
#[derive(clap::Args, Clone, Debug, Default)]
#[group(id = "opencl-choice")]
pub struct Choice {
    /// A folder with include/CL/cl.h, or the target's own libOpenCL under lib, or both
    #[arg(long, value_name = "DIR", env = variables::OPENCL_SDK)]
    pub opencl_sdk: Option<PathBuf>,
    /// The ROCm to use, as a folder or a version [default: ROCM_PATH, /opt/rocm, the newest]
    #[arg(long, value_name = "DIR|VERSION")]
    pub rocm: Option<String>,
}

pub struct Sdk {
    /// Its paths exist once [`Self::provide`] has run.
    pub opencl: OpenCl,
    pub facts: Vec<Fact<String>>,
    /// What the user should hear without asking.
    pub notes: Vec<String>,
    prefix: Prefix,
}

/// Changes nothing. `macos_sdk` is Apple's own, where the target has one.
pub fn search(target: &Target, options: &Options, macos_sdk: Option<&Path>) -> Result<Sdk> {
    let cache = Cache::open()?;
    let surroundings = places::Surroundings {
        host: &Host::current(),
        root: Path::new("/"),
        macos_sdk,
        own_prefixes: &cache.path(prefix::FOLDER),
    };
    let found = search::search(target, &options.opencl, &surroundings)?;
    let prefix = Prefix::plan(cache, target, options, &found)?;
    Ok(Sdk {
        opencl: prefix.opencl(&found),
        facts: prefix.explain(&found),
        notes: found.notes,
        prefix,
    })
}

impl Sdk {
    /// What [`Self::provide`] would download, each with the command that installs it by hand.
    pub fn needs(&self) -> Vec<(String, Option<String>)> {
        self.prefix.download().into_iter().collect()
    }

    pub fn provide(&self, plan: &Plan) -> Result<()> {
        self.prefix.fill(plan)
    }
}

/// The folder that holds a plan's `include` and `lib`.
pub fn root(opencl: &OpenCl) -> Option<&Path> {
    opencl.library.as_deref().and_then(Path::parent).or(opencl.include_dir.as_deref())?.parent()
}

/// The variables by which build scripts and other projects' finders locate OpenCL.
pub fn environment(plan: &Plan) -> Vec<(String, String)> {
    let Some(root) = root(&plan.opencl) else { return Vec::new() };
    let text = |path: &Path| path.display().to_string();
    let mut variables = Vec::from(places::ROOT_VARIABLES.map(|name| (name.to_owned(), text(root))));
    // Windows would take the two spellings for one variable.
    variables.retain(|(name, _)| !cfg!(windows) || *name == name.to_uppercase());
    // The pkg-config crate reads these spellings first, and only when it builds for that triple.
    let triple = &plan.target.triple;
    let own = |name: &str| format!("{name}_{}", triple.replace('-', "_"));
    let read = |name: &str| {
        let spellings = [format!("{name}_{triple}"), own(name), format!("TARGET_{name}")];
        spellings.iter().find_map(std::env::var_os)
    };
    let is_set = |name: &&str| read(name).or_else(|| std::env::var_os(name)).is_some();
    let mut given = read("PKG_CONFIG_PATH");
    // It refuses a cross build that nobody has set up. Here it may run, and sees nothing of the host's.
    let setups = ["PKG_CONFIG", "PKG_CONFIG_ALLOW_CROSS", "PKG_CONFIG_SYSROOT_DIR"];
    if *triple != Target::host().triple && !setups.iter().any(is_set) {
        variables.push((own("PKG_CONFIG_ALLOW_CROSS"), "1".to_owned()));
        variables.push((own("PKG_CONFIG_LIBDIR"), pkg_config_path(plan, None)));
    } else {
        given = given.or_else(|| std::env::var_os("PKG_CONFIG_PATH"));
    }
    variables.push((own("PKG_CONFIG_PATH"), pkg_config_path(plan, given.as_deref())));
    variables
}

/// Where pkg-config's files lie below `prefixes`. Those of header libraries are in `share`.
pub fn pkg_config_folders(prefixes: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
    let folders =
        |prefix: &PathBuf| [prefix::PKG_CONFIG, "share/pkgconfig"].map(|it| prefix.join(it));
    prefixes.iter().flat_map(folders).filter(|it| it.ends_with(prefix::PKG_CONFIG) || it.is_dir())
}

/// The search path `given`, between the plan's OpenCL and its other libraries, and without the
/// folders of any other plan.
pub fn pkg_config_path(plan: &Plan, given: Option<&std::ffi::OsStr>) -> String {
    let cache = root(&plan.opencl).and_then(|root| root.ancestors().nth(2));
    let is_foreign = |folder: &PathBuf| {
        !folder.as_os_str().is_empty() && !cache.is_some_and(|all| folder.starts_with(all))
    };
    let own = root(&plan.opencl).map(|root| root.join(prefix::PKG_CONFIG));
    let others = given.into_iter().flat_map(std::env::split_paths).filter(is_foreign);
    let libraries = pkg_config_folders(&plan.prefixes);
    let joined = std::env::join_paths(own.clone().into_iter().chain(others).chain(libraries));
    joined.unwrap_or(own.unwrap_or_default().into()).display().to_string()
}
