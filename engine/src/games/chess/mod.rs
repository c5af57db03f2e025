//! Chess, as lc0's networks understand it.

mod evaluation;
mod features;
mod fen;
mod game;
mod notation;
mod pgn;
mod view;

pub use evaluation::{ChessEvaluation, move_index, policy, value};
pub use features::encode;
pub use game::{Ending, Game};
pub use pgn::main_line;
