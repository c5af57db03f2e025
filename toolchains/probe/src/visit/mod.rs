//! A visit: one child process meets one OpenCL library, and tells its parent each step before it
//! takes it. Whatever the driver does to the child, the parent knows how far it came.

mod bench;
mod known_answer;
mod supervisor;
mod worker;

use serde::{Deserialize, Serialize};
pub use supervisor::{Supervisor, Visit, session_of};
pub use worker::work;

use crate::report::{Bench, Outcome, SeenPlatform, Stage, Test};

/// Starts an event's line. Drivers print to the same stream.
const MARK: &str = "\u{1}clforge ";

/// The arguments that make the probe test `library` in its own process, for a caller that watches
/// it and hands what it printed to [`session_of`].
pub fn visit_arguments(library: &str) -> [String; 2] {
    let task = Task {
        driver: None,
        library: Some(library.to_owned()),
        work: Work::Check(0),
        in_app: true,
    };
    ["visit".to_owned(), serde_json::to_string(&task).expect("has string keys")]
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Task {
    /// A driver to load first, so that the dynamic linker's message is not lost in a loader.
    pub driver: Option<String>,
    /// The library to ask for platforms.
    pub library: Option<String>,
    pub work: Work,
    /// An app keeps its signal handlers, which write its tombstone.
    pub in_app: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Work {
    #[default]
    List,
    /// Test each device from this index on.
    Check(usize),
    /// Measure the device of this index.
    Bench(usize),
}

#[derive(Debug, Serialize, Deserialize)]
enum Event {
    Stage(Stage),
    LoadError(String),
    Gated,
    Listed { error: Option<i32> },
    Platform(Box<SeenPlatform>),
    Begin { device: usize, test: Test },
    KernelLimit(u64),
    Measured(Bench),
    End(Outcome),
}
