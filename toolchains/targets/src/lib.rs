//! What clforge knows about its targets. Nothing here touches a file or starts a process: a
//! [`Plan`] is a function of a [`Target`] and of facts that the caller discovered.
//!
//! Internal to clforge, which needs exactly this version.

#![doc(hidden)]

pub mod android;
pub mod cxx;
mod explain;
mod invoke;
pub mod macos;
mod minimum;
mod plan;
mod stub;
mod target;
pub mod windows;
mod zig;

pub use invoke::{HEADER_VARIABLES, Tool};
pub use minimum::{MinimumOs, Version};
pub use plan::{Compiler, OpenCl, Plan, Route, Toolchain, Zig};
pub use stub::opencl_stub;
pub use target::{Arch, Family, Target};

/// The source that decides what a call of the compiler becomes, to tell one clforge's from another's.
pub const INVOCATION_RULES: [&str; 6] = [
    include_str!("cxx.rs"),
    include_str!("explain.rs"),
    include_str!("invoke.rs"),
    include_str!("plan.rs"),
    include_str!("target.rs"),
    include_str!("zig.rs"),
];

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("no target is called `{name}`; there are {known}")]
    UnknownTarget { name: String, known: String },
    #[error("`{name}` stands for several targets; choose one of {members}")]
    SeveralTargets { name: String, members: String },
    #[error("`{0}` is not a version such as 2.28 or 11.0")]
    BadVersion(String),
    #[error("{what} {value} is out of range: the choices run from {lowest} to {highest}")]
    OutOfRange { what: &'static str, value: String, lowest: String, highest: String },
}
