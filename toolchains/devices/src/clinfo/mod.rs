//! Reads the output of `clinfo` as people paste it.
//!
//! It takes the usual form, `--raw`, `--list` and AMD's own program, among prose, prompts, quote
//! marks and code fences, with any spacing, and cut off at either end. What the text does not say
//! stays `None`.

mod line;
mod reader;
mod value;

use crate::{Device, Platform};

/// What one run of `clinfo` showed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// How many platforms it counted, which is more than `platforms` when the text is cut short.
    pub platform_count: Option<usize>,
    pub platforms: Vec<ListedPlatform>,
    /// The ICD loader's maker and version.
    pub loader: Option<String>,
    /// Whether the text goes on with another run, which was not read.
    pub has_second_run: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListedPlatform {
    pub platform: Platform,
    /// How many devices it counted, which is more than `devices` when the text is cut short.
    pub device_count: Option<usize>,
    pub devices: Vec<ListedDevice>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ListedDevice {
    pub device: Device,
    /// The build log and the error, if the one kernel that `clinfo` compiles did not build.
    pub build_failure: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("no line of it is one that clinfo prints")]
pub struct NotClinfo;

/// The lines of `text` that are not empty, without colours, markup and quote marks.
pub fn lines(text: &str) -> impl Iterator<Item = String> {
    text.split(['\n', '\r']).map(line::clean).filter(|line| !line.is_empty())
}

impl Listing {
    pub fn parse(text: &str) -> Result<Self, NotClinfo> {
        reader::read(text).ok_or(NotClinfo)
    }

    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.platforms.iter().flat_map(|platform| &platform.devices).map(|listed| &listed.device)
    }
}
