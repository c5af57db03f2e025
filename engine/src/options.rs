//! What a caller may ask of the engine about where and how it computes.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Serialize;

/// What computes a network.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum BackendKind {
    /// The engine's own vectorised code.
    Cpu,
    /// An OpenCL device, which may itself be a CPU.
    OpenCl,
}

/// The width of the numbers that a network is computed in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Precision {
    /// 32-bit floats.
    Fp32,
    /// 16-bit floats, on an OpenCL device or an arm64 processor that passes a check of the whole network.
    Fp16,
}

/// Where and how to compute. The default leaves every choice to the engine and writes no file.
///
/// ```
/// use clforge_engine::{BackendKind, Options};
///
/// let mut options = Options::default();
/// options.backend = Some(BackendKind::OpenCl);
/// options.cache_dir = Some("cache/tuning".into());
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// `None` prefers a GPU that passes its check, and falls back to the CPU.
    pub backend: Option<BackendKind>,
    /// Which OpenCL device: an index, part of a name, `gpu` or `cpu`. `None` takes the best.
    pub device: Option<String>,
    /// `None` takes fp16 where it is accurate enough and, on a GPU, timed faster.
    pub precision: Option<Precision>,
    /// How many CPU threads compute. `None` is one for each core, except ARM's little ones.
    pub threads: Option<NonZeroUsize>,
    /// The folder for tuning results and compiled kernels. With `None`, nothing is read or kept.
    pub cache_dir: Option<PathBuf>,
    /// The bytes of the host's memory for the network, its faster layouts on the CPU, and one
    /// player's trees and cache together. `None` allows the last 4 GiB, or 256 MiB on Android and in
    /// 32-bit programs.
    pub memory: Option<usize>,
    /// Leaves out the kernels that were written for one vendor. Not part of the stable API.
    #[doc(hidden)]
    pub portable: bool,
    /// Passes over the tuning results. Not part of the stable API.
    #[doc(hidden)]
    pub untuned: bool,
}

impl Options {
    /// The bytes for the CPU backend's layouts of the weights, and those for search. `None` if the
    /// network alone is too large.
    pub(crate) fn memory_shares(&self, parameters: u64) -> Option<[usize; 2]> {
        /// The program, its threads' stacks and a batch's tensors.
        const OVERHEAD: u64 = 24 << 20;
        let is_small = cfg!(any(target_os = "android", target_pointer_width = "32"));
        let [layouts, search] =
            if is_small { [192, 256] } else { [512, 4095] }.map(|it: usize| it << 20);
        let Some(memory) = self.memory else { return Some([layouts, search]) };
        let left = (memory as u64).checked_sub(OVERHEAD + 9 * parameters / 2)? as usize;
        let layouts = layouts.min(left / 2).min((22 * parameters).try_into().unwrap_or(usize::MAX));
        Some([layouts, left - layouts])
    }
}

impl fmt::Display for BackendKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cpu => "cpu",
            Self::OpenCl => "opencl",
        })
    }
}

impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Fp32 => "fp32",
            Self::Fp16 => "fp16",
        })
    }
}
