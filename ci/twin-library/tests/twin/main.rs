//! The twin over real drivers, through a real loader.

#![cfg(target_os = "linux")]

mod compiler;
mod faults;
mod limits;

use std::process::{self, Command};
use std::{env, thread};

use clforge_opencl::{Arg, Context, Kernel, Library, Result};
use clforge_testkit::{Ran, provisioned, run};
use clforge_twin_library::{DRIVER_VARIABLE, environment};

const CHILD: &str = "CLFORGE_TWIN_TEST_CHILD";
const COUNT: &str =
    "kernel void count(global float *to) { to[get_global_id(0)] = get_global_id(0); }";

/// Code to run under a twin. A process has only one twin, and some faults end it, so each run is
/// a new process of the same test, which gets as far as [`Program::new`].
struct Program;

impl Program {
    fn new(body: impl FnOnce() -> Result<()>) -> Self {
        if env::var_os(CHILD).is_none() {
            return Self;
        }
        match body() {
            Ok(()) => println!("done"),
            Err(error) => println!("{error}"),
        }
        process::exit(0)
    }

    fn command(&self, profile: &str, faults: &str) -> Command {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args(["--exact", thread::current().name().unwrap(), "--ignored", "--nocapture"]);
        command.env(CHILD, "1").envs(environment(profile, faults));
        command
    }

    fn run(&self, profile: &str, faults: &str) -> Ran {
        run(&mut self.command(profile, faults))
    }

    fn run_with_fp16(&self, profile: &str, faults: &str) -> Ran {
        let intel = provisioned("intel-opencl/lib/intel-ocl-cpu/libintelocl.so");
        run(self.command(profile, faults).env(DRIVER_VARIABLE, intel))
    }
}

fn context() -> Result<Context> {
    let devices = Library::find()?.devices()?;
    let device = devices.first().ok_or(clforge_opencl::Error::Invalid("no device"))?;
    Context::new(device)
}

/// Runs a kernel whose first argument is its output, and gives the first four values.
fn evaluate(context: &Context, kernel: &mut Kernel, items: usize) -> Result<[f32; 4]> {
    let (queue, buffer) = (context.queue()?, context.buffer(4 * items)?);
    kernel.set_arg(0, Arg::Buffer(&buffer))?;
    queue.launch(kernel, &[items], None)?;
    queue.finish()?;
    let mut values = [0.0; 4];
    queue.read(&buffer, 0, &mut values)?;
    Ok(values)
}
