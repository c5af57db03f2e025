//! Finding what is installed. A search changes nothing, and keeps what it rejected.

mod fact;
mod host;

pub use fact::Fact;
pub use host::{Host, Os};
