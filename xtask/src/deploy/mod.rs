//! Bringing a build to a machine, for `smoke`, `run`, `test` and `tune` alike.
//!
//! A [`Subject`] gives a [`Payload`] for each target, which a [`Stage`] delivers.

mod flags;
mod libraries;
mod payload;
mod stage;
mod subject;
pub mod testing;
pub mod twin;
mod twinned;

pub use self::payload::Payload;
pub use self::stage::{Conditions, Stage};
pub use self::subject::{Built, Source, Subject};
pub use self::twinned::Twinned;
