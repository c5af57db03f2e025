//! The generators of the tests, which also write the first inputs.

#[path = "../../tests/networks/generate/mod.rs"]
pub mod generate;
