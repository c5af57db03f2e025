//! The engine on twins of other devices, and on drivers that crash, hang and lie.

#![cfg(target_os = "linux")]

#[path = "../common/cases.rs"]
mod cases;
mod injected;
#[path = "../common/katago.rs"]
#[expect(dead_code, reason = "only its parser is used")]
mod katago;
mod profiles;
mod recorded;
mod stopped;
mod twin;
