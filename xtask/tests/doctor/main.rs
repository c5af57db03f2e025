//! `clforge doctor` on real runtimes, on twins, and on folders that stand for other machines.
//! Tests named `fault_NN_…` are those of `docs/faults.md`.
#![cfg(target_os = "linux")]

mod android;
mod devices;
mod files;
mod idle;
mod linux;
mod loading;
mod machines;
mod pastes;
mod program;
mod runtimes;
mod windows;
mod world;
