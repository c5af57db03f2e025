//! The engine as GUIs and scripts talk to it, over lines of text from anywhere.

mod analysis;
mod channel;
mod config;
mod fields;
mod go;
mod gtp;
mod nearby;
mod session;
mod uci;

use std::path::PathBuf;

pub use channel::{Input, Keep, Message, Output, Request};
pub use config::Config;
pub use nearby::find_network;
pub use session::Session;

use self::analysis::Analysis;
use self::gtp::Gtp;
use self::uci::Uci;
use crate::{Error, Evaluator, Options};

/// A language in which programs talk to an engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// The Go Text Protocol, with KataGo's extensions.
    Gtp,
    /// KataGo's analysis protocol, in JSON.
    Analysis,
    /// The Universal Chess Interface, with lc0's options.
    Uci,
}

/// What a protocol starts with.
#[derive(Default)]
pub struct Setup {
    pub network: Option<Evaluator>,
    pub human: Option<Evaluator>,
    pub config: Config,
    /// For UCI, which loads its network when it is first needed, and may be told of another.
    pub model: Option<PathBuf>,
    pub options: Options,
}

/// Checks the set-up, and gives the work of answering `input` until that ends.
pub fn open(
    protocol: Protocol,
    setup: Setup,
    input: Input,
) -> Result<Box<dyn FnOnce() + Send>, Error> {
    fn work<P: Send + 'static>(protocol: P, serve: fn(P)) -> Box<dyn FnOnce() + Send> {
        Box::new(move || serve(protocol))
    }
    Ok(match protocol {
        Protocol::Gtp => work(Gtp::new(setup, input)?, Gtp::serve),
        Protocol::Analysis => work(Analysis::new(setup, input)?, Analysis::serve),
        Protocol::Uci => work(Uci::new(setup, input)?, Uci::serve),
    })
}
