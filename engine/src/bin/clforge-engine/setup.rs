//! The head of a report on a network's answers or speed.

use std::io;
use std::path::{self, Path, PathBuf};

use clforge_engine::Model;
use clforge_engine::internals::select::Status;
use serde::Serialize;

/// Which network ran, and on what.
#[derive(Serialize)]
pub struct Setup {
    model: PathBuf,
    pub name: String,
    #[serde(flatten)]
    pub status: Status,
}

impl Setup {
    pub fn new(file: &Path, model: &Model, status: Status) -> io::Result<Self> {
        Ok(Self { model: path::absolute(file)?, name: model.name().to_owned(), status })
    }

    /// Such as `Mali-G710, opencl backend, tuned fp16`.
    pub fn device(&self) -> String {
        let Status { device, kind, kernels, precision, .. } = &self.status;
        let kernels = kernels.clone().unwrap_or_else(|| precision.to_string());
        format!("{device}, {kind} backend, {kernels}")
    }
}
