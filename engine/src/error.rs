//! The one error type of the public API.

/// Why a call failed. Its `Display` is a whole message that names the cause.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A network cannot be read, is damaged, or is of a kind that is not supported.
    #[error("{0}")]
    Model(String),
    /// A record, FEN, size, komi or rule set was refused, or a position is of the wrong game.
    #[error("{0}")]
    Position(String),
    /// A move cannot be played.
    #[error("move {number} ({text}) is illegal: {reason}")]
    #[non_exhaustive]
    IllegalMove {
        /// Its place among the moves of both sides, counted from 1.
        number: usize,
        /// The move itself.
        text: String,
        /// What is wrong with it.
        reason: String,
    },
    /// The device that was asked for is missing or failed.
    #[error("{0}")]
    Device(String),
    /// Tuning failed, or a tuning file was refused.
    #[error("{0}")]
    Tuning(String),
    /// A setting or a configuration was refused.
    #[error("{0}")]
    Setting(String),
    /// The caller cancelled the work.
    #[error("cancelled")]
    Cancelled,
}
