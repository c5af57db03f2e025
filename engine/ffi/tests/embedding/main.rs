//! The library as C and Java programs use it.
#![cfg(target_os = "linux")]

mod c;
mod example;
mod header;
mod java;

use std::path::{Path, PathBuf};

fn source(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// Where cargo put the shared and the static library.
fn libraries() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().to_owned()
}
