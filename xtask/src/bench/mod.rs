//! The engine measured beside its peers. Every program is given by path and runs as a child.

mod chart;
pub mod clblast;
mod engine;
mod first_answer;
mod gtp;
mod katago;
mod row;
mod works;

pub use chart::chart;
pub use engine::{Backend, Engine};
pub use katago::KataGo;
pub use row::{Results, Work};
pub use works::Bench;

/// How long any one child may take. KataGo's tuning on a CPU driver is the slowest.
const DEADLINE: std::time::Duration = std::time::Duration::from_secs(3600);
