//! The engine on twins of other devices, and on drivers that crash, hang and lie.

#![cfg(target_os = "linux")]

#[path = "../common/cases.rs"]
mod cases;
mod injected;
mod profiles;
mod stopped;
mod twin;
