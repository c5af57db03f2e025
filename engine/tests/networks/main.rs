//! Reading networks, and running them on the CPU.

mod embedded;
mod generate;
mod katago;
