//! Collects what `clforge doctor` needs to know about a machine, and judges none of it.
//!
//! [`examine`] reads files itself, and meets drivers only in child processes with deadlines. The
//! children are this same program, started with arguments that it hands to [`main`].
//!
//! Internal to clforge, which needs exactly this version.

#![doc(hidden)]

mod examine;
mod launcher;
pub mod report;
mod survey;
mod visit;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

pub use examine::examine;
pub use launcher::Launcher;
use serde::{Deserialize, Serialize};
pub use survey::android::public_libraries;
pub use visit::{session_of, visit_arguments};

/// What to examine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Request {
    /// A folder that is read in place of `/`. Paths in environment variables stay as they are.
    pub root: Option<PathBuf>,
    /// How long a driver may take over one step, in place of the default for that step.
    pub timeout_seconds: Option<u64>,
    pub bench: bool,
    /// A command whose view of OpenCL is compared with the machine's. It is read, never run.
    pub program: Vec<String>,
    /// What starts the probe's children, where the kernel cannot run its instruction set.
    pub emulator: Option<String>,
}

impl Request {
    /// The arguments that make `clforge-probe` carry out this request and print the report.
    pub fn arguments(&self) -> io::Result<[String; 2]> {
        Ok(["examine".to_owned(), serde_json::to_string(self)?])
    }
}

/// The whole of `clforge-probe`. `launcher` starts a process that calls this function again.
pub fn main(launcher: &Launcher, arguments: &[String]) -> ExitCode {
    let print = |request: &Request| -> io::Result<()> {
        let report = serde_json::to_string(&examine(request, launcher)?)?;
        writeln!(io::stdout(), "{report}")
    };
    let result = match arguments {
        [] => print(&Request::default()),
        [verb, json] if verb == "examine" => {
            serde_json::from_str(json).map_err(io::Error::from).and_then(|request| print(&request))
        }
        [verb, json] if verb == "visit" => {
            serde_json::from_str(json).map(|task| visit::work(&task)).map_err(io::Error::from)
        }
        _ => {
            eprintln!(
                "usage: clforge-probe >report.json\nthen:  clforge doctor --from report.json"
            );
            return ExitCode::from(2);
        }
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
