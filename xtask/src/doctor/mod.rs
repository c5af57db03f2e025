//! `doctor`: the probe collects a machine's facts, and pure rules turn them into findings.

mod case;
mod collect;
mod diagnosis;
mod input;
mod messages;
mod packages;
mod pages;
mod redact;
mod request;
mod rules;
mod text;
mod toolchains;

pub use self::collect::{examine, launcher};
pub use self::diagnosis::Diagnosis;
pub use self::input::read_devices;
pub use self::pages::Page;
pub use self::request::Request;
pub use self::toolchains::Toolchain;
