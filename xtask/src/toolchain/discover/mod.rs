//! Finding what is installed. A search changes nothing, and keeps what it rejected.

pub mod compilers;
mod fact;
mod gradle;
mod host;
pub mod macos_sdk;
pub mod ndk;
mod rust;

use std::path::PathBuf;

use clforge_targets::Target;
pub use fact::Fact;
pub use host::Host;
pub use rust::{Rust, cargo_config};

/// Where a release keeps the helper `file` for `target`, from the folder of `clforge`.
pub fn prebuilt_place(target: &Target, file: &str) -> String {
    format!("companions/{}/{file}", target.triple)
}

/// That helper, if this program came with it.
pub fn prebuilt(target: &Target, file: &str) -> Option<PathBuf> {
    let program = crate::support::paths::own_program().and_then(dunce::canonicalize).ok()?;
    Some(program.with_file_name(prebuilt_place(target, file))).filter(|path| path.is_file())
}
