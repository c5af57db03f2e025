//! What goes wrong in a call, and the guard that keeps a panic on this side of the boundary.

use std::panic::{self, AssertUnwindSafe};

use clforge_engine::Error;

/// Why a call failed. Later versions may add kinds.
// With a fixed type, a kind that is added later is a valid value in a C++ program built today.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClfErrorKind {
    /// A fault of the library itself.
    Internal = 0,
    /// An argument is missing or makes no sense.
    Argument = 1,
    /// A network cannot be read, is damaged, or is of a kind that is not supported.
    Model = 2,
    /// A record, FEN, size, komi or rule set was refused, or a position is of the wrong game.
    Position = 3,
    /// A move cannot be played.
    IllegalMove = 4,
    /// The device that was asked for is missing or failed.
    Device = 5,
    /// Tuning failed, or a tuning file was refused.
    Tuning = 6,
    /// The caller asked to stop.
    Cancelled = 7,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub kind: ClfErrorKind,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn argument(message: impl Into<String>) -> Self {
        Self { kind: ClfErrorKind::Argument, message: message.into() }
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self { kind: ClfErrorKind::Internal, message: message.into() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::Model(_) => ClfErrorKind::Model,
            Error::Position(_) => ClfErrorKind::Position,
            Error::IllegalMove { .. } => ClfErrorKind::IllegalMove,
            Error::Device(_) => ClfErrorKind::Device,
            Error::Tuning(_) => ClfErrorKind::Tuning,
            Error::Setting(_) => ClfErrorKind::Argument,
            Error::Cancelled => ClfErrorKind::Cancelled,
            _ => ClfErrorKind::Internal,
        };
        Self { kind, message: error.to_string() }
    }
}

/// Runs one call of the API. A panic becomes a [`Failure`]. The panic hook is the host's.
pub fn guard<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Failure::internal(format!("internal error: {text}")))
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_panic_on_any_thread_becomes_a_failure_and_reaches_the_hosts_hook() {
        const IS_CHILD: &str = "CLFORGE_TEST_PANIC";
        if std::env::var_os(IS_CHILD).is_some() {
            panic::set_hook(Box::new(|_| println!("the host heard")));
            let worker = || std::thread::spawn(|| panic!("index {}", 7)).join();
            let failure = guard::<()>(|| worker().map_err(|cause| panic::resume_unwind(cause)));
            return println!("{:?}", failure.unwrap_err());
        }
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["a_panic_on_any_thread", "--nocapture"]).env(IS_CHILD, "1");
        let ran = clforge_testkit::run(&mut child).success();
        assert_eq!(
            ran.says("the host heard")
                .says(r#"kind: Internal, message: "internal error: index 7""#)
                .stderr,
            ""
        );
    }
}
