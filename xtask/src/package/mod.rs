//! Releases: archives, an Android library, and the records that go with them.

pub mod aar;
mod contents;
mod dependencies;
pub mod evidence;
mod folder;
mod manifest;
mod merge;
mod notices;
mod product;
mod release;
mod sbom;
mod settings;
mod share;
mod symbols;
mod tarball;

pub use folder::Staging;
pub use manifest::{Kind, Manifest};
pub use merge::merge;
pub use release::{Request, release};
pub use settings::Settings;
