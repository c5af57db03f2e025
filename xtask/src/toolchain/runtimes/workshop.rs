//! Compiling a library's files, on every core and with signs of life.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use clforge_targets::Plan;

use crate::support::cache::Cache;
use crate::support::{meter, process, progress};
use crate::toolchain::Tools;
use crate::toolchain::wrapper::is_wrapper;

const DEADLINE: Duration = Duration::from_secs(1800);
const FLAGS: &str =
    "-c -w -g0 -fPIC -DNDEBUG -fvisibility=hidden -ffunction-sections -fdata-sections";

pub struct Workshop<'a> {
    pub plan: &'a Plan,
    /// Where the library goes.
    pub folder: &'a Path,
    pub scratch: tempfile::TempDir,
    tools: Tools,
    what: &'a str,
}

impl<'a> Workshop<'a> {
    pub fn new(what: &'a str, cache: &Cache, plan: &'a Plan, folder: &'a Path) -> Result<Self> {
        let tools = Tools::install(cache, plan, None, None)?;
        Ok(Self { plan, folder, scratch: tempfile::tempdir_in(folder)?, tools, what })
    }

    /// Compiles each file with its own flags, and gives the objects.
    pub fn compile(&self, files: &[(PathBuf, &[String])]) -> Result<Vec<PathBuf>> {
        announce("Compiling", &format!("{}, once", self.what));
        let objects: Vec<PathBuf> = (0..files.len()).map(|it| format!("{it}.o").into()).collect();
        let next = AtomicUsize::new(0);
        let work = || loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some((file, flags)) = files.get(index) else { return Ok(()) };
            let mut command = Command::new(&self.tools.cc);
            command.args(FLAGS.split(' ')).args(*flags).arg(file).arg("-o").arg(&objects[index]);
            self.run(&mut command).inspect_err(|_| next.store(files.len(), Ordering::Relaxed))?;
        };
        let state = || {
            let reached = next.load(Ordering::Relaxed).min(files.len());
            format!("{}: file {reached} of {}", self.what, files.len())
        };
        let on_every_core = || {
            thread::scope(|scope| {
                let cores = thread::available_parallelism().map_or(1, usize::from);
                let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
                workers
                    .into_iter()
                    .try_for_each(|it| -> Result<()> { it.join().expect("no panic") })
            })
        };
        meter::during(state, on_every_core)?;
        Ok(objects)
    }

    pub fn link(&self, objects: &[PathBuf], flags: &str, name: &str) -> Result<()> {
        let mut command = Command::new(&self.tools.cc);
        command.args(objects).args(flags.split_whitespace());
        self.run(command.arg("-o").arg(self.folder.join(name)))
    }

    pub fn archive(&self, objects: &[PathBuf], name: &str) -> Result<()> {
        let file = self.folder.join(name);
        fs::create_dir_all(file.parent().unwrap_or(self.folder))?;
        self.run(Command::new(&self.tools.ar).arg("crs").arg(file).args(objects))
    }

    fn run(&self, command: &mut Command) -> Result<()> {
        // These would bring the host's headers back.
        for variable in clforge_targets::HEADER_VARIABLES {
            command.env_remove(variable);
        }
        process::read(command.current_dir(&self.scratch), DEADLINE).map(drop)
    }
}

/// Says that a long step begins. A build system keeps what a compiler prints, so a compiler says
/// it on the terminal.
pub fn announce(verb: &str, what: &str) {
    let is_compiler = std::env::args_os().next().is_some_and(|it| is_wrapper(it.as_ref()));
    let is_hidden = is_compiler && !io::stderr().is_terminal();
    match is_hidden.then(|| File::options().write(true).open("/dev/tty")) {
        Some(Ok(mut terminal)) => drop(writeln!(terminal, "\n{verb:>12} {what}")),
        _ => progress::status(verb, what),
    }
}
