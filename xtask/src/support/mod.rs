//! What every layer uses: the cache, files, child processes and the terminal.

pub mod cache;
pub mod console;
pub mod download;
pub mod files;
pub mod finding;
pub mod lock;
pub mod meter;
pub mod paths;
pub mod process;
pub mod progress;
pub mod variables;
