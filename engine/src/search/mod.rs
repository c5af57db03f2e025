//! Monte Carlo graph search with PUCT, for any [`Game`] of two players who take turns.
//!
//! A [`Tree`] is given a [`Root`], grown with [`Tree::run`], and read as a [`Report`]. Each worker
//! thread gathers a batch of leaves under virtual loss, has the game evaluate them, and backs the
//! answers up. Workers share no lock but that of the node in hand, since a node keeps a copy of each
//! child's statistics.
//!
//! A node's value is recomputed from its children's at each visit, so that children can be weighed
//! and shared among parents. Its key includes its ply, so the graph has no cycle, and counting
//! references frees what a new root leaves behind. Values and utilities are White's throughout.

mod cache;
mod game;
mod node;
mod params;
mod report;
mod select;
mod stats;
mod table;
#[cfg(test)]
mod tests;
mod tree;
mod worker;

pub use cache::Cache;
pub use game::{Evaluation, Game, Value};
pub use node::{Node, Step};
pub use params::Params;
pub use report::{Line, Report, draw_by_temperature};
pub use stats::{Proof, Stats};
pub use tree::{End, Limits, Progress, Root, Tree};

pub use crate::evaluator::Width;
