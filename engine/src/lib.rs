//! Evaluates KataGo and lc0 networks on any OpenCL device, or on the CPU.

mod backend;
mod formats;
mod games;
mod graph;
