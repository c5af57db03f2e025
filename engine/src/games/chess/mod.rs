//! Chess, as lc0's networks understand it.

mod evaluation;
mod features;
mod fen;
mod game;
mod pgn;
mod view;

pub use evaluation::ChessEvaluation;
pub use features::encode;
pub use game::Game;
pub use pgn::main_line;
