//! Positions, records and `eval`, against recorded answers and a live KataGo.

mod recorded;
#[path = "../common/reference.rs"]
mod reference;
