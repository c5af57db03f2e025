//! Every environment variable that the engine reads. A test holds `docs/engine.md` to this list.
//!
//! The library reads them in one place, `select::Settings::new`, and the program as it parses its
//! command line.

use std::ffi::OsString;
use std::{env, fmt};

#[derive(Clone, Copy, Debug)]
pub struct Variable(pub &'static str);

/// Stands for `--device`.
pub const DEVICE: Variable = Variable("CLFORGE_DEVICE");
/// Stands for `--cache-dir`.
pub const ENGINE_CACHE: Variable = Variable("CLFORGE_ENGINE_CACHE");
/// The toolkit's cache, in which the engine has a folder.
pub const CACHE: Variable = Variable("CLFORGE_CACHE");
/// `all`, `portable` or `safe`.
pub const KERNELS: Variable = Variable("CLFORGE_KERNELS");
/// Seconds that one call to a driver may take.
pub const DRIVER_DEADLINE: Variable = Variable("CLFORGE_DRIVER_DEADLINE");
/// The instruction set to use in place of the fastest.
pub const CPU_INSTRUCTIONS: Variable = Variable("CLFORGE_CPU_INSTRUCTIONS");

/// Those that a user may set.
pub const DOCUMENTED: [Variable; 6] =
    [DEVICE, ENGINE_CACHE, CACHE, KERNELS, DRIVER_DEADLINE, CPU_INSTRUCTIONS];

/// The id of a parent process that will notice a crash, so that no note of it is needed on disk.
pub const SUPERVISED: Variable = Variable("CLFORGE_ENGINE_SUPERVISED");
/// Set by that parent to why it has retreated to the safe kernels.
pub const CRASHED: Variable = Variable("CLFORGE_ENGINE_CRASHED");
/// Set by that parent to why OpenCL must not be touched again.
pub const NO_OPENCL: Variable = Variable("CLFORGE_ENGINE_NO_OPENCL");

/// Where the system keeps a user's caches.
pub const USER_CACHE: Variable =
    Variable(if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_CACHE_HOME" });

impl Variable {
    /// An empty value counts as none.
    pub fn value(self) -> Option<OsString> {
        env::var_os(self.0).filter(|value| !value.is_empty())
    }

    pub fn text(self) -> Option<String> {
        self.value().map(|value| value.to_string_lossy().into_owned())
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0)
    }
}
