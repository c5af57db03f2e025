//! Finds the OpenCL library at run time, and wraps the OpenCL 1.2 calls in types that own their
//! objects. A program that uses this crate starts on a machine with no driver.
//!
//! ```no_run
//! use clforge_opencl::{Arg, Context, Library};
//!
//! let devices = Library::find()?.devices()?;
//! let context = Context::new(&devices[0])?;
//! let queue = context.queue()?;
//! let source = "kernel void count(global int *to) { to[get_global_id(0)] = get_global_id(0); }";
//! let mut kernel = context.build(source, "")?.kernel("count")?;
//! let buffer = context.buffer(3 * size_of::<i32>())?;
//! kernel.set_args(&[Arg::Buffer(&buffer)])?;
//! queue.launch(&kernel, &[3], None)?;
//! let mut numbers = [0; 3];
//! queue.read(&buffer, 0, &mut numbers)?;
//! assert_eq!(numbers, [0, 1, 2]);
//! # Ok::<(), clforge_opencl::Error>(())
//! ```
//!
//! The wrappers keep the host's side sound: no transfer outlives its memory, and no object is
//! used after its release. A kernel that writes outside its buffers is beyond their reach.
//!
//! Objects are released when they are dropped. Keep them out of statics and thread-locals, whose
//! destructors can run after the driver's own.

#![allow(unsafe_code)]

mod candidates;
mod context;
mod device;
mod error;
pub mod ffi;
mod functions;
mod image;
mod indirect;
mod library;
mod memory;
mod object;
mod program;
mod queue;
mod search;
mod select;

pub use bytemuck::Pod;
pub use candidates::{LIBRARY_VARIABLE, System};
pub use context::Context;
pub use device::{Device, Platform};
pub use error::{Code, Error, Result};
pub use functions::{FUNCTIONS, Function};
pub use image::Image;
pub use library::Library;
pub use memory::{Buffer, Pinned};
pub use program::{Arg, Kernel, KernelLimits, Program};
pub use queue::{Event, Queue};
pub use search::{Reason, Rejected, Search};
pub use select::Selector;
