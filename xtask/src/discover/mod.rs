//! Finding what is installed. A search changes nothing, and keeps what it rejected.

pub mod compilers;
mod fact;
mod gradle;
mod host;
pub mod macos_sdk;
pub mod ndk;
mod rust;

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};

pub use fact::Fact;
pub use host::{Host, Os};
pub use rust::{Rust, cargo_config};

const MAX_TEXT_BYTES: u64 = 1 << 20;

/// A small text file that a person wrote, however their editor saved it.
pub fn read_text(file: &Path) -> Result<String> {
    ensure!(fs::metadata(file)?.len() <= MAX_TEXT_BYTES, "it is larger than 1 MiB");
    Ok(encoding_rs::UTF_8.decode(&fs::read(file)?).0.replace("\r\n", "\n").replace('\r', "\n"))
}
