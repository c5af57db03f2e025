//! A kernel tuner that survives crashing, hanging and lying drivers. It knows nothing of OpenCL
//! or of what the kernels compute.
//!
//! The caller lists candidates ([`Config::grid`]), filters them by the device's [`Limits`] into a
//! [`Task`], and supplies a [`Runner`] that builds, checks and times one candidate. A [`Search`]
//! spends a time budget on the tasks, writing to a [`Journal`] before each candidate. Wrapped in
//! a [`Worker`], the runner lives in a process of its own with a deadline. Results go to a
//! [`Store`].
//!
//! ```
//! use clforge_tune::{Config, Job, Journal, Outcome, Search, Task};
//!
//! let task = Task::new("copy", Config::grid(&[("WIDTH", &[1, 2, 4, 8])]));
//! let mut runner = |job: &Job| Outcome::Seconds(1.0 / f64::from(job.config.get("WIDTH")));
//! let results = Search::default().run(&[task], &mut runner, &mut Journal::in_memory(), &mut |_| true);
//! assert_eq!(results.tasks[0].fastest.as_ref().unwrap().config.get("WIDTH"), 8);
//! ```

#[cfg(unix)]
#[allow(unsafe_code)]
mod fatal;
mod files;
mod journal;
#[cfg(windows)]
#[allow(unsafe_code)]
mod orphan;
mod outcome;
mod process;
mod sampling;
mod search;
mod space;
mod store;
mod tripwire;
mod worker;

pub use files::{fingerprint, write_atomically};
pub use journal::Journal;
#[cfg(windows)]
pub use orphan::outlive;
pub use outcome::{Job, Outcome, Reason, Runner, Tally};
pub use process::{End, Process};
pub use sampling::sample;
pub use search::{Fastest, Progress, Results, Search, TaskResult};
pub use space::{Config, Demand, Limits, Task};
pub use store::{Key, Record, Store, StoreError};
pub use tripwire::Tripwire;
pub use worker::{Worker, serve};
