//! The engine measured beside its peers. Every program is given by path and runs as a child.

mod chart;
mod clblast;
mod command;
mod engine;
mod first_answer;
mod katago;
mod peers;
mod row;
mod searches;
mod sgemm;
mod talk;
mod works;

pub use command::{Args, run};

/// How long any one child may take. KataGo's tuning on a CPU driver is the slowest.
const DEADLINE: std::time::Duration = std::time::Duration::from_secs(3600);
