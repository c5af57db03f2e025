//! Machines for the workspace's tests to reach, made from what `ci/setup/smoke` unpacks.
//!
//! ```text
//! let rig = Adb::start(&[Device::android(shim_root())]);
//! run(rig.attach(&mut clforge).args(["doctor", "--on", &rig.on(0)]));
//! ```
//!
//! Each server lives in namespaces of its own, where the only network is loopback, and ends with
//! its rig or with the test process. `attach` puts a client that enters them first on `PATH`.
#![cfg(target_os = "linux")]

mod adb;
mod qemu;
mod sandbox;
mod ssh;

pub use adb::{Adb, Device};
pub use qemu::{ArmPocl, shim_root};
pub use ssh::Ssh;
