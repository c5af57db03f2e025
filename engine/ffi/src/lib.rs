//! The clforge engine as a library for C (`include/clfengine.h`) and Java (`clforge.Engine`).
//!
//! `handles` and `failure` are safe Rust that both languages share. `c` and `java` only convert
//! arguments and results.

#[allow(unsafe_code)]
mod c;
mod failure;
mod handles;
#[allow(unsafe_code)]
mod java;
