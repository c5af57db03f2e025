//! Plays Go and chess with KataGo's and lc0's networks, on any OpenCL device, or on the CPU.
//!
//! Load a [`Model`], put it on a device with an [`Evaluator`], and give that batches of
//! [`Position`]s. A [`Player`] searches with it, and a [`Session`] speaks a protocol.
//!
//! ```no_run
//! use clforge_engine::{Evaluation, Evaluator, Model, Options, Position};
//!
//! let model = Model::load("b10c128.bin.gz")?;
//! let evaluator = Evaluator::new(&model, &Options::default())?;
//!
//! let mut position = Position::go(19, 19, "japanese".parse()?, 6.5)?;
//! position.play("Q16")?;
//! for evaluation in evaluator.evaluate(&[position])? {
//!     println!("the likeliest move is {}", evaluation.best_moves()[0].0);
//!     if let Evaluation::Go(go) = evaluation {
//!         println!("White leads by {:.1}", go.white_lead);
//!     }
//! }
//! # Ok::<(), clforge_engine::Error>(())
//! ```
//!
//! Every type is `Send` and `Sync`. The library never prints or exits, and writes files only in
//! [`Options::cache_dir`]. OpenCL is opened at run time, so a program starts where there is no
//! driver. Without the default feature `cli`, the command line's dependencies are left out.

mod backend;
mod environment;
mod error;
mod evaluator;
mod formats;
mod games;
mod graph;
mod model;
mod options;
mod player;
mod players;
mod protocols;
mod search;
mod select;
mod selftest;
mod support;
mod tuning;

pub use error::Error;
pub use evaluator::Evaluator;
pub use games::{
    ChessEvaluation, Colour, Evaluation, GameKind, GoEvaluation, Outcome, Position, Record,
    RecordOptions, Rules,
};
pub use model::Model;
pub use options::{BackendKind, Options, Precision};
pub use player::{Analysis, Candidate, Limits, Player};
pub use protocols::{Protocol, Session};
pub use support::Cancel;
pub use tuning::{import_tuning, tune};

/// What the command line and the tests need beyond the API. It may change in any release.
#[doc(hidden)]
pub mod internals {
    macro_rules! expose {
        ($($module:ident),*) => {$(
            pub mod $module {
                pub use crate::$module::*;
            }
        )*};
    }
    expose!(
        backend,
        environment,
        formats,
        games,
        graph,
        players,
        protocols,
        search,
        select,
        selftest,
        tuning
    );
}
