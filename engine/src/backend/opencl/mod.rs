//! The OpenCL backend: the whole network stays on the device.
//!
//! A [`Gpu`] is an open device with its compiled kernels. A [`Session`] runs one graph on it,
//! with the kernels that its [`Choices`] prefer. Both trust the driver and belong to one thread:
//! [`select`](crate::select) adds the checks and the deadline that make them safe to rely on.

mod binaries;
mod choices;
mod compare;
mod design;
mod device;
mod exercises;
mod families;
mod gpu;
mod kernels;
mod layers;
mod pace;
mod peak;
mod plan;
mod session;
mod storage;
#[cfg(test)]
mod tests;
mod tile;
mod transfer;
mod weights;

pub use binaries::Binaries;
pub use choices::{Choices, GemmTask};
use clforge_tune::Reason;
pub use compare::compare;
pub use design::{Design, Units};
pub use device::{Class, Device, Kernels};
pub use exercises::Exercise;
pub use gpu::{Gpu, Pulse};
pub use kernels::{Dialect, Kernel, Stored, Variant};
pub use layers::{GemmShape, Layers, gemm_shapes};
pub use plan::default_variants;
pub use session::Session;
pub use tile::Tile;

pub use super::draft::random_samples;

/// Why a device, or one way of using it, did not work.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{text}")]
pub struct Failure {
    pub reason: Reason,
    pub text: String,
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn new(reason: Reason, text: impl Into<String>) -> Self {
        Self { reason, text: text.into() }
    }

    /// Of a search for devices: whether there simply is none, as opposed to a driver that failed.
    pub fn is_absence(&self) -> bool {
        self.reason == Reason::Unsupported
    }
}

impl From<clforge_opencl::Error> for Failure {
    fn from(error: clforge_opencl::Error) -> Self {
        let reason = match error {
            clforge_opencl::Error::NoDriver(_) => Reason::Unsupported,
            clforge_opencl::Error::NoMatch { .. } => Reason::NoSuchDevice,
            _ => Reason::LaunchFailed,
        };
        Self::new(reason, error.to_string())
    }
}

impl From<Failure> for super::Error {
    fn from(failure: Failure) -> Self {
        Self(failure.text)
    }
}

#[doc(hidden)]
impl From<Failure> for crate::Error {
    fn from(failure: Failure) -> Self {
        Self::Device(failure.text)
    }
}

/// The length of a stored row of `channels`. Vectors of up to 8 are then aligned.
const fn pitch(channels: usize) -> usize {
    channels.next_multiple_of(8)
}
