//! The files of a release: archives, an Android library, and the records that go with them.

pub mod aar;
mod api_level;
pub mod apk;
mod archive;
mod build_paths;
pub mod contents;
pub mod extras;
pub mod manifest;
pub mod notices;
pub mod sbom;
pub mod sources;
mod unpack;

pub use unpack::unpack;
