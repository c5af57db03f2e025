//! Checking a project on the machines that it is built for.

mod settings;

pub use self::settings::Settings;
