//! Finding what is installed. A search changes nothing, and keeps what it rejected.

pub mod compilers;
mod fact;
mod gradle;
mod host;
pub mod macos_sdk;
pub mod ndk;
mod rust;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clforge_targets::Target;

pub use fact::Fact;
pub use host::{Host, Os};
pub use rust::{Rust, cargo_config};

const MAX_TEXT_BYTES: u64 = 1 << 20;

/// Where a release keeps the companion `file` for `target`, from the folder of `clforge`.
pub fn prebuilt_place(target: &Target, file: &str) -> String {
    format!("companions/{}/{file}", target.triple)
}

/// That companion, if this program came with it.
pub fn prebuilt(target: &Target, file: &str) -> Option<PathBuf> {
    let program = std::env::current_exe().and_then(fs::canonicalize).ok()?;
    Some(program.with_file_name(prebuilt_place(target, file))).filter(|path| path.is_file())
}

/// A small text file that a person wrote, however their editor saved it.
pub fn read_text(file: &Path) -> Result<String> {
    ensure!(fs::metadata(file)?.len() <= MAX_TEXT_BYTES, "it is larger than 1 MiB");
    Ok(encoding_rs::UTF_8.decode(&fs::read(file)?).0.replace("\r\n", "\n").replace('\r', "\n"))
}
