//! The engine on twins of other devices, and on drivers that crash, hang and lie.

#![cfg(target_os = "linux")]

#[path = "../common/compare.rs"]
mod compare;
mod injected;
mod profiles;
mod stopped;
mod twin;
