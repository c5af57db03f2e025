//! A loaded network, before any device has it.

use std::fmt;
use std::io::{self, Read};
use std::path::Path;

use crate::formats::{self, Network, Spec};
use crate::{Cancel, Error, GameKind};

/// A KataGo or lc0 network whose every weight has been checked. Clones share the weights.
#[derive(Clone)]
pub struct Model {
    network: Network,
}

impl Model {
    /// Loads the network in a file. Its format and compression are recognised by content.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self { network: formats::load(path.as_ref())? })
    }

    /// Loads a network from the bytes of its file, such as an app's asset.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        Ok(Self { network: formats::read("network", bytes)? })
    }

    /// Loads a network as it streams in, as from a descriptor. `name` stands for it in errors. It
    /// ends with [`Error::Cancelled`] soon after `cancel` is set.
    pub fn read(name: &str, source: impl Read, cancel: &Cancel) -> Result<Self, Error> {
        struct Cancellable<'a, R>(R, &'a Cancel);
        impl<R: Read> Read for Cancellable<'_, R> {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                if self.1.is_set() {
                    Err(io::Error::other("cancelled"))
                } else {
                    self.0.read(buffer)
                }
            }
        }
        match formats::read(name, Cancellable(source, cancel)) {
            _ if cancel.is_set() => Err(Error::Cancelled),
            network => Ok(Self { network: network? }),
        }
    }

    /// Whether it is one of KataGo's human-SL networks, which need a profile.
    pub fn is_human(&self) -> bool {
        matches!(&self.network.spec, Spec::Go(spec) if spec.is_human)
    }

    /// The name that the network gives itself, or else that of its file.
    pub fn name(&self) -> &str {
        &self.network.name
    }

    /// Which game it evaluates.
    pub fn game(&self) -> GameKind {
        match self.network.spec {
            Spec::Go(_) => GameKind::Go,
            Spec::Chess(_) => GameKind::Chess,
        }
    }

    /// Its architecture in a few words, for a person.
    pub fn description(&self) -> &str {
        &self.network.description
    }

    /// How many learned values it has.
    pub fn parameters(&self) -> u64 {
        self.network.parameters
    }

    /// Not part of the stable API.
    #[doc(hidden)]
    pub fn network(&self) -> &Network {
        &self.network
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").field("name", &self.name()).finish_non_exhaustive()
    }
}

#[doc(hidden)]
impl From<formats::Error> for Error {
    fn from(error: formats::Error) -> Self {
        Self::Model(error.to_string())
    }
}
