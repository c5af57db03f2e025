//! The search for the library to use. The forwarder repeats it in C: keep the two alike.

use std::env;
use std::ffi::OsString;
use std::fmt::{self, Display};
use std::sync::OnceLock;

use crate::{Device, Error, LIBRARY_VARIABLE, Library, Result, System};

/// How the search went.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Search {
    pub chosen: Option<Library>,
    /// Every other candidate that was tried.
    pub rejected: Vec<Rejected>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rejected {
    pub name: String,
    pub reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// With the dynamic linker's message.
    Unopened(String),
    NotOpenCl,
    NoPlatform,
    /// It would not list its platforms.
    Failed(Box<Error>),
    /// It works, and another offers at least as much.
    Outranked,
}

/// What a library has to offer, least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Offer {
    Platform,
    Device,
    Gpu,
}

impl Library {
    /// The library that [`Search::get`] chose.
    pub fn find() -> Result<Self> {
        let search = Search::get();
        search.chosen.ok_or_else(|| Error::NoDriver(search.rejected.clone()))
    }
}

impl Search {
    /// Searches once in the life of the process: in `CLFORGE_OPENCL_LIBRARY` alone if that is
    /// set, and otherwise among this system's candidates.
    ///
    /// The first library that shows a GPU wins, else the first with a device, else the first with
    /// a platform. A machine can have two loaders of which only one sees its GPU.
    pub fn get() -> &'static Self {
        static SEARCH: OnceLock<Search> = OnceLock::new();
        SEARCH.get_or_init(|| match env::var_os(LIBRARY_VARIABLE).filter(|name| !name.is_empty()) {
            Some(name) => Self::among([name]),
            None => Self::among(System::CURRENT.candidates().into_iter().map(OsString::from)),
        })
    }

    fn among(candidates: impl IntoIterator<Item = OsString>) -> Self {
        let mut best: Option<(Library, Offer)> = None;
        let mut rejected = Vec::new();
        for candidate in candidates {
            let examined =
                Library::open(candidate).and_then(|library| Ok((library, offer(library)?)));
            let loser = match examined {
                Ok(new) if best.is_none_or(|old| new.1 > old.1) => best.replace(new),
                Ok(new) => Some(new),
                Err(refusal) => {
                    rejected.push(refusal);
                    None
                }
            };
            rejected.extend(loser.map(|(library, _)| reject(library, Reason::Outranked)));
            if matches!(best, Some((_, Offer::Gpu))) {
                break;
            }
        }
        Self { chosen: best.map(|(library, _)| library), rejected }
    }
}

fn offer(library: Library) -> Result<Offer, Rejected> {
    match library.platforms() {
        Ok(platforms) if platforms.is_empty() => Err(reject(library, Reason::NoPlatform)),
        Err(error) => Err(reject(library, Reason::Failed(Box::new(error)))),
        Ok(_) => Ok(match library.devices().unwrap_or_default() {
            devices if devices.iter().any(Device::is_gpu) => Offer::Gpu,
            devices if devices.is_empty() => Offer::Platform,
            _ => Offer::Device,
        }),
    }
}

fn reject(library: Library, reason: Reason) -> Rejected {
    Rejected { name: library.name().to_owned(), reason }
}

impl Rejected {
    /// Whether there is no such file, as opposed to one that does not work.
    pub fn is_absent(&self) -> bool {
        let Reason::Unopened(message) = &self.reason else { return false };
        let name = &self.name;
        // glibc, bionic, musl and dyld. A missing dependency puts its own name there instead.
        let forms = [
            format!("{name}: cannot open shared object file: No such"),
            format!("library \"{name}\" not found"),
            format!("library {name}: No such file"),
            format!("'{name}' (no such file"),
        ];
        // Windows has one error for both.
        forms.iter().any(|form| message.contains(form))
            || name == "OpenCL.dll" && message.ends_with("(os error 126)")
    }
}

impl Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.name;
        match &self.reason {
            _ if self.is_absent() => write!(f, "{name} was not found"),
            Reason::Unopened(message) => write!(f, "{name} cannot be loaded: {message}"),
            Reason::NotOpenCl => write!(f, "{name} does not export clGetPlatformIDs"),
            Reason::NoPlatform => write!(f, "{name} has no platform"),
            Reason::Failed(error) => write!(f, "{name} does not work: {error}"),
            Reason::Outranked => write!(f, "{name} offers no more than the chosen library"),
        }
    }
}

impl std::error::Error for Rejected {}
