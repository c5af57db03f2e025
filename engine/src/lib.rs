//! Evaluates KataGo and lc0 networks on any OpenCL device, or on the CPU.

mod backend;
mod formats;
mod games;
mod graph;
mod options;
mod selftest;
mod tuning;

pub use options::{BackendKind, Options, Precision};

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
    expose!(backend, formats, games, graph, selftest, tuning);
}
