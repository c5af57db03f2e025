//! The twin for tests that cannot depend on the toolkit. Naming this crate as a dev-dependency
//! makes cargo build the driver, and [`environment`] puts a child process on it:
//!
//! ```no_run
//! let twin = clforge_twin_library::environment("mali-g72", "crash:build=3;kernel-limit=64");
//! std::process::Command::new("clinfo").envs(twin).status().unwrap();
//! ```

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::ffi::OsString;
use std::path::PathBuf;

pub use clforge_twin::DRIVER_VARIABLE;
use clforge_twin::{FAULTS_VARIABLE, Faults, PROFILE_VARIABLE};

clforge_twin::export_driver!();

/// The driver, which cargo puts beside the running test.
pub fn path() -> PathBuf {
    let name = format!("{DLL_PREFIX}clforge_twin_library{DLL_SUFFIX}");
    let path = std::env::current_exe().unwrap().with_file_name(name);
    assert!(path.is_file(), "cargo did not build {}", path.display());
    path
}

/// The variables under which a program sees only a twin of `profile`, with `faults`.
///
/// It wraps PoCL. To wrap another driver, set [`DRIVER_VARIABLE`] after these.
pub fn environment(profile: &str, faults: &str) -> Vec<(&'static str, OsString)> {
    faults.parse::<Faults>().unwrap_or_else(|error| panic!("{error}"));
    // Unlike ocl-icd, Khronos's loader takes only a folder there, and libraries in the second.
    vec![
        ("OCL_ICD_VENDORS", path().into()),
        ("OCL_ICD_FILENAMES", path().into()),
        (PROFILE_VARIABLE, profile.into()),
        (FAULTS_VARIABLE, faults.into()),
        (DRIVER_VARIABLE, "libpocl.so.2".into()),
    ]
}
