//! The verb `twin`, and the helpers of a toolkit that has no checkout.

#![cfg(target_os = "linux")]

mod forwarder;
mod installed;
mod twin;

/// On the same file system as what cargo built.
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
