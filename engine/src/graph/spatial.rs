//! A position's input at each point.

use std::borrow::Cow;
use std::sync::Arc;

/// [`Graph::SPATIAL`](super::Graph::SPATIAL) for one sample. Clones share the values.
#[derive(Clone, Debug, PartialEq)]
pub enum Spatial {
    /// `[y][x][channel]`.
    Floats(Arc<Vec<f32>>),
    /// Zeros and ones, with channel `c` in bit `c` of its point's word. Floats would take a large GPU
    /// longer to receive than a small network to compute.
    Bits { channels: usize, words: Arc<Vec<u32>> },
}

impl Spatial {
    pub fn floats(&self) -> Cow<'_, [f32]> {
        match self {
            Self::Floats(floats) => Cow::Borrowed(floats),
            Self::Bits { channels, words } => {
                let mut floats = Vec::with_capacity(self.values());
                for word in words.iter() {
                    floats.extend((0..*channels).map(|channel| (word >> channel & 1) as f32));
                }
                Cow::Owned(floats)
            }
        }
    }

    pub fn words(&self) -> Option<&[u32]> {
        match self {
            Self::Floats(_) => None,
            Self::Bits { words, .. } => Some(words),
        }
    }

    /// The length of [`Self::floats`].
    pub fn values(&self) -> usize {
        match self {
            Self::Floats(floats) => floats.len(),
            Self::Bits { channels, words } => channels * words.len(),
        }
    }
}

impl From<Vec<f32>> for Spatial {
    fn from(floats: Vec<f32>) -> Self {
        Self::Floats(floats.into())
    }
}
