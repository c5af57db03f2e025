//! A machine with chosen OpenCL libraries, and the two programs that search it.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs, thread};

use clforge_opencl::{Arg, Context, LIBRARY_VARIABLE, Library, System};
use clforge_testkit::{Ran, compile_c, run};
use tempfile::TempDir;

const ROOT: &str = "ROOT";
const CHILD: &str = "CLFORGE_SEARCH_TEST_CHILD";

pub struct Machine {
    folder: TempDir,
}

impl Machine {
    /// In the process that [`Self::rust_program`] starts, this is that program.
    pub fn new() -> Self {
        if env::var_os(CHILD).is_some() {
            println!("{}", squares().unwrap_or_else(|error| error.to_string()));
            process::exit(0);
        }
        let machine = Self { folder: tempfile::tempdir().unwrap() };
        machine.library("confine", include_str!("c/confine.c"), &[]);
        machine
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn library(&self, name: &str, source: &str, flags: &[&str]) -> PathBuf {
        compile_c(self.path(name), source, &[&["-shared", "-fPIC"], flags].concat())
    }

    /// Makes these its only OpenCL libraries, each under a name or a path.
    pub fn install(&self, libraries: &[(&str, &Path)]) {
        let _ = fs::remove_dir_all(self.path(ROOT));
        for (name, library) in libraries {
            let link = self.path(ROOT).join(name.trim_start_matches('/'));
            fs::create_dir_all(link.parent().unwrap()).unwrap();
            symlink(library, link).unwrap();
        }
    }

    /// Links C `source` with the forwarder for `system`.
    pub fn c_program(&self, system: System, source: &str) -> Command {
        let flags = [clforge_forwarder::FLAGS, &["-c", "-Wall", "-Wextra", "-Werror"]].concat();
        let object = self.path(&format!("{system:?}.o"));
        compile_c(&object, &clforge_forwarder::source(system), &flags);
        let flags = [object.to_str().unwrap(), "-pthread", "-ldl"];
        self.confined(&compile_c(object.with_extension(""), source, &flags))
    }

    /// What `c/squares.c` does, through clforge-opencl: the running test, started again.
    pub fn rust_program(&self) -> Command {
        let mut command = self.confined(&env::current_exe().unwrap());
        command.args(["--exact", thread::current().name().unwrap(), "--ignored", "--nocapture"]);
        command.env(CHILD, "1");
        command
    }

    fn confined(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env("LD_PRELOAD", self.path("confine")).env(ROOT, self.path(ROOT));
        command.env("OCL_ICD_VENDORS", pocl()).env_remove(LIBRARY_VARIABLE);
        command
    }
}

fn squares() -> clforge_opencl::Result<String> {
    let device = Library::find()?.devices()?[0];
    println!("device {};", device.describe().name);
    let context = Context::new(&device)?;
    let source = "kernel void square(global int *to) { int i = get_global_id(0); to[i] = i * i; }";
    let mut kernel = context.build(source, "")?.kernel("square")?;
    let (queue, buffer, mut values) = (context.queue()?, context.buffer(16)?, [0_i32; 4]);
    kernel.set_args(&[Arg::Buffer(&buffer)])?;
    queue.launch(&kernel, &[4], None)?;
    queue.read(&buffer, 0, &mut values)?;
    Ok(format!("{values:?}"))
}

/// The ICD loader.
pub fn loader() -> PathBuf {
    installed("libOpenCL.so.1")
}

/// A driver that is meant for a loader, and exports almost nothing.
pub fn pocl() -> PathBuf {
    installed("libpocl.so.2")
}

fn installed(name: &str) -> PathBuf {
    let Ran { stdout, .. } = run(Command::new("cc").arg(format!("-print-file-name={name}")));
    fs::canonicalize(stdout.trim()).unwrap_or_else(|_| panic!("{name} is missing: see ci/test"))
}
