//! The CPU backend, and the plain path that is the reference for every kernel.

pub mod plain;

use std::sync::Arc;

use super::{Backend, Batch, Error, Logits};
use crate::graph::Graph;

pub struct Cpu {
    graph: Arc<Graph>,
}

impl Cpu {
    /// With `threads` as `None`, it uses every core.
    pub fn new(graph: Arc<Graph>, _threads: Option<usize>) -> Result<Self, Error> {
        Ok(Self { graph })
    }
}

impl Backend for Cpu {
    fn run(&mut self, batch: Batch<'_>) -> Result<Vec<Logits>, Error> {
        batch.check(&self.graph)?;
        Ok(batch.0.iter().map(|sample| plain::run(&self.graph, sample)).collect())
    }

    fn device(&self) -> String {
        "CPU".to_owned()
    }
}
