//! Running a [`Graph`]. Backends know no game and no file format.

pub mod cpu;
mod draft;
pub mod opencl;

use crate::graph::{Extent, Graph, Shape, Size};
pub use crate::graph::{Logits, Sample};

/// Something that runs one graph, given when it was made.
pub trait Backend: Send {
    /// The raw outputs for each sample, in order. A batch may have any length, and mix board sizes.
    fn run(&mut self, batch: Batch<'_>) -> Result<Vec<Logits>, Error>;

    /// The device, as a person would name it.
    fn device(&self) -> String;
}

/// A device failed, or could not be started.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub String);

#[doc(hidden)]
impl From<Error> for crate::Error {
    fn from(error: Error) -> Self {
        Self::Device(error.0)
    }
}

/// The time that the launches of one kind took in one pass.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Timing {
    pub name: String,
    pub launches: usize,
    pub seconds: f64,
}

/// Samples that are evaluated together.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a>(pub &'a [Sample]);

impl Batch<'_> {
    /// Refuses samples that `graph` cannot take. Backends call it first.
    pub fn check(self, graph: &Graph) -> Result<(), Error> {
        let fixed = graph.has_fixed_board();
        for Sample { size, spatial, global } in self.0 {
            let fits = (1..=graph.board.width).contains(&size.width)
                && (1..=graph.board.height).contains(&size.height)
                && (!fixed || *size == graph.board)
                && spatial.values() == graph.shape(Graph::SPATIAL).len(*size)
                && global.len() == graph.channels(Graph::GLOBAL);
            if !fits {
                let Size { width, height } = size;
                return Err(Error(format!("a {width}x{height} input does not fit this network")));
            }
        }
        Ok(())
    }

    /// The smallest canvas that holds every board.
    pub fn canvas(self) -> Size {
        self.0.iter().fold(Size::square(1), |canvas, sample| Size {
            width: canvas.width.max(sample.size.width),
            height: canvas.height.max(sample.size.height),
        })
    }

    /// Sample `index`'s part of a whole batch's tensor that was computed on `canvas`.
    pub fn crop(self, index: usize, tensor: &[f32], shape: Shape, canvas: Size) -> Vec<f32> {
        let own = &tensor[index * shape.len(canvas)..][..shape.len(canvas)];
        let size = self.0[index].size;
        match shape.extent {
            Extent::Board if size != canvas => {
                (own.chunks(canvas.width * shape.channels).take(size.height))
                    .flat_map(|row| &row[..size.width * shape.channels])
                    .copied()
                    .collect()
            }
            _ => own.to_vec(),
        }
    }
}
