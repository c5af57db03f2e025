//! The child's side of a visit.

use std::cell::Cell;
use std::io::{self, Write};

use clforge_opencl::{Context, Device, Error, Library, Reason, Result};

use super::{Event, MARK, Task, Work, bench, known_answer};
use crate::report::{Outcome, SeenDevice, SeenPlatform, Stage, Test};

/// Tells the parent, and remembers the stage for an error that comes back.
#[derive(Default)]
pub struct Progress(Cell<Stage>);

impl Progress {
    pub fn enter(&self, stage: Stage) {
        self.0.set(stage);
        tell(&Event::Stage(stage));
    }

    fn failure(&self, error: &Error) -> Outcome {
        let (code, message) = (error.code().map(|code| code.0), error.to_string());
        Outcome::Failed { stage: self.0.get(), code, message: message.chars().take(4000).collect() }
    }
}

pub(super) fn tell(event: &Event) {
    // One write, on a fresh line: the driver may have left its own unfinished.
    let line = format!("\n{MARK}{}\n", serde_json::to_string(event).expect("has string keys"));
    let _ = io::stdout().write_all(line.as_bytes());
}

pub fn work(task: &Task) {
    if !task.in_app {
        restore_signals();
    }
    let progress = Progress::default();
    let devices = open(task, &progress).map(|library| list(library, &progress)).unwrap_or_default();
    for (index, device) in devices.iter().enumerate() {
        match task.work {
            Work::Check(first) if index >= first => check(index, device, &progress),
            Work::Bench(wanted) if index == wanted => {
                attempt(index, Test::Bench, &progress, || {
                    tell(&Event::Measured(bench::measure(&Context::new(device)?, &progress)?));
                    Ok((Outcome::Passed, ()))
                });
            }
            _ => {}
        }
    }
    progress.enter(Stage::Exit);
}

/// Rust's handlers for stack overflow would swallow a signal that a driver raises, and that ends
/// every C program.
#[allow(unsafe_code)]
fn restore_signals() {
    #[cfg(unix)]
    for signal in [libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: it touches no memory, and the default action needs no handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

fn open(task: &Task, progress: &Progress) -> Option<Library> {
    progress.enter(Stage::Load);
    // A driver need not export OpenCL's functions: the loader gets them from its objects.
    if let Some(Err(rejected)) = task.driver.as_ref().map(Library::open)
        && let Reason::Unopened(message) = rejected.reason
    {
        tell(&Event::LoadError(message));
        return None;
    }
    let library = Library::open(task.library.as_ref()?).inspect_err(|rejected| {
        tell(&Event::LoadError(match &rejected.reason {
            Reason::Unopened(message) => message.clone(),
            _ => format!("{} does not export clGetPlatformIDs", rejected.name),
        }));
    });
    library.ok().inspect(|library| {
        if library.is_gated() {
            tell(&Event::Gated);
        }
    })
}

fn list(library: Library, progress: &Progress) -> Vec<Device> {
    let code = |error: &Error| error.code().map(|code| code.0);
    progress.enter(Stage::Platforms);
    let platforms = library.platforms();
    tell(&Event::Listed { error: platforms.as_ref().err().and_then(code) });
    let mut all = Vec::new();
    for platform in platforms.unwrap_or_default() {
        progress.enter(Stage::Devices);
        let found = platform.devices_or_code();
        let error = found.as_ref().err().and_then(code);
        let found = found.unwrap_or_default();
        let describe =
            |device: &Device| SeenDevice { device: device.describe(), ..SeenDevice::default() };
        let devices = found.iter().map(describe).collect();
        tell(&Event::Platform(Box::new(SeenPlatform {
            platform: platform.describe(),
            error,
            devices,
        })));
        all.extend(found);
    }
    all
}

fn check(index: usize, device: &Device, progress: &Progress) {
    let mut context = None;
    let mut run = |test| {
        attempt(index, test, progress, || {
            let context = match &context {
                Some(context) => context,
                None => context.insert(Context::new(device)?),
            };
            known_answer::run(test, context, progress)
        })
    };
    if run(Test::Fp32) {
        run(Test::Fp16Storage);
        if device.describe().fp16 == Some(true) {
            run(Test::Fp16Arithmetic);
        }
    }
    progress.enter(Stage::Release);
}

/// Whether the test passed. What it returns besides is released after the outcome has been told,
/// so that a driver which dies in its cleanup is not taken for one that cannot compute.
fn attempt<T>(
    device: usize,
    test: Test,
    progress: &Progress,
    body: impl FnOnce() -> Result<(Outcome, T)>,
) -> bool {
    tell(&Event::Begin { device, test });
    progress.enter(Stage::Context);
    let (outcome, _objects) = match body() {
        Ok((outcome, objects)) => (outcome, Some(objects)),
        Err(error) => (progress.failure(&error), None),
    };
    let passed = outcome == Outcome::Passed;
    tell(&Event::End(outcome));
    progress.enter(Stage::Release);
    passed
}
