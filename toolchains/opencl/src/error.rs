//! What can go wrong, with OpenCL's own names for its errors.

use std::fmt::{self, Display};

use crate::{Rejected, ffi};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An OpenCL error code. It prints as `CL_INVALID_VALUE (-30)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code(pub i32);

impl Code {
    pub fn name(self) -> Option<&'static str> {
        ffi::ERRORS.iter().find(|(code, _)| *code == self.0).map(|(_, name)| *name)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        ffi::ERRORS.iter().find(|(_, known)| *known == name).map(|(code, _)| Self(*code))
    }
}

impl Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name().unwrap_or("an unknown error"), self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No candidate is an OpenCL library with a platform.
    #[error("no OpenCL driver: {}", summary(.0))]
    NoDriver(Vec<Rejected>),
    #[error("the OpenCL library lacks {0}")]
    Missing(&'static str),
    #[error("{function} failed with {code}")]
    Call { function: &'static str, code: Code },
    #[error("clBuildProgram failed with {code}{}{log}", if log.is_empty() { "" } else { ":\n" })]
    Build { code: Code, log: String },
    /// The request was refused before it reached the driver.
    #[error("{0}")]
    Invalid(&'static str),
    #[error("no OpenCL device matches `{wanted}`; {}", choices(available))]
    NoMatch { wanted: String, available: Vec<String> },
}

impl Error {
    /// The driver's code, if a driver gave one.
    pub fn code(&self) -> Option<Code> {
        match self {
            Self::Call { code, .. } | Self::Build { code, .. } => Some(*code),
            _ => None,
        }
    }
}

pub(crate) fn check(function: &'static str, code: i32) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Error::Call { function, code: Code(code) }) }
}

/// Most candidates are simply absent from any one machine: the others are the news.
fn summary(rejected: &[Rejected]) -> String {
    let present: Vec<String> =
        rejected.iter().filter(|one| !one.is_absent()).map(ToString::to_string).collect();
    match rejected {
        [only] => only.to_string(),
        [first, rest @ ..] if present.is_empty() => {
            format!("found neither {} nor any of {} other libraries", first.name, rest.len())
        }
        _ => present.join("; "),
    }
}

fn choices(names: &[String]) -> String {
    if names.is_empty() {
        return "there are none".to_owned();
    }
    let numbered = names.iter().enumerate().map(|(index, name)| format!("{index}: {name}"));
    format!("choose from {}", numbered.collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codes_print_with_their_names() {
        assert_eq!(Code(-1).to_string(), "CL_DEVICE_NOT_FOUND (-1)");
        assert_eq!(Code(-1001).to_string(), "CL_PLATFORM_NOT_FOUND_KHR (-1001)");
        assert_eq!(Code(-9999).to_string(), "an unknown error (-9999)");
        for (code, name) in ffi::ERRORS {
            assert_eq!(Code(*code).name(), Some(*name), "two names for {code}");
        }
    }
}
