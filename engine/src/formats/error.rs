//! Why a network was refused.

use std::io;

/// A network file that could not be loaded.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {cause}")]
pub struct Error {
    /// The path, or the name that the caller gave to the bytes.
    pub file: String,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("cannot read it: {0}")]
    Io(io::Error),
    /// It is some other kind of file.
    #[error("{0}")]
    NotANetwork(String),
    /// It is a network, of a kind that the engine does not run.
    #[error("{0} not supported")]
    Unsupported(String),
    #[error("{0}")]
    Damaged(String),
    #[error("{0}")]
    TooLarge(String),
}

impl From<io::Error> for Cause {
    /// A cause that had to travel through [`io::Read`] comes out as itself.
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}

impl Cause {
    pub(super) fn cut_short(detail: &str) -> Self {
        Self::Damaged(format!("the file is cut short ({detail}): download it again"))
    }
}
