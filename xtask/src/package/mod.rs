//! Releases: archives, an Android library, and the records that go with them.

pub mod aar;
mod contents;
mod dependencies;
mod earlier;
pub mod evidence;
mod folder;
mod manifest;
mod merge;
mod notices;
mod product;
mod public;
mod release;
mod sbom;
mod settings;
mod share;
mod sources;
pub mod symbols;
mod tarball;
mod unused;

pub use folder::Staging;
pub use manifest::{Kind, Manifest};
pub use merge::merge;
pub use release::{Request, release};
pub use settings::Settings;
