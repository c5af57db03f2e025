//! The engine as GUIs and scripts talk to it, over lines of text from anywhere.

mod channel;

pub use channel::{Input, Keep, Message, Output, Request};
