//! What clforge knows about its targets. Nothing here touches a file or starts a process: a
//! [`Plan`] is a function of a [`Target`] and of facts that the caller discovered.

pub mod android;
mod floor;
mod plan;
mod target;

pub use floor::{Floors, Version};
pub use plan::{Compiler, OpenCl, Plan, Route, Toolchain};
pub use target::{Arch, Family, Target};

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
