//! Reading network files. The format is recognised by content, never by name.

mod ahead;
pub mod embedded;
mod error;
mod katago;
mod lc0;
mod limits;
mod packaging;
mod spec;
mod weights;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

pub use error::{Cause, Error};
pub use spec::{ChessPolicy, ChessSpec, GoSpec, Multipliers, Spec};

use self::packaging::{Content, Stream};
use crate::graph::Graph;

/// A network whose every weight has been checked.
#[derive(Clone, Debug)]
pub struct Network {
    pub name: String,
    /// `katago` or `lc0`.
    pub format: &'static str,
    /// The architecture in a few words.
    pub description: String,
    /// The learned values in the file. A norm's running mean and variance are not counted.
    pub parameters: u64,
    /// A hash of the bits of every weight as decoded, before any arithmetic: the same on every
    /// machine that reads the file properly.
    pub digest: u64,
    pub spec: Spec,
    pub graph: Arc<Graph>,
}

/// Loads the network in a file.
pub fn load(path: &Path) -> Result<Network, Error> {
    let name = path.display().to_string();
    let read = File::open(path)
        .map_err(Cause::Io)
        .and_then(|file| ahead::unwrap(file, |it| decode(&name, it)));
    read.map_err(|cause| Error { file: name, cause })
}

/// Loads a network from a stream or from bytes. `name` stands for it in errors.
pub fn read(name: &str, source: impl Read) -> Result<Network, Error> {
    let read = packaging::unwrap(source).and_then(|it| decode(name, it));
    read.map_err(|cause| Error { file: name.to_owned(), cause })
}

fn decode(name: &str, unwrapped: (Content, Stream<'_>)) -> Result<Network, Cause> {
    let network = match unwrapped {
        (Content::KataGo, stream) => katago::read(stream)?,
        (Content::Lc0, stream) => lc0::read(name, stream)?,
    };
    weights::check_folded(&network.graph)?;
    Ok(network)
}
