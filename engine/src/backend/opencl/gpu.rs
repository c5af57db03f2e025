//! An open device, and the kernels that have been built for it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use clforge_opencl::{Context, Program, Queue};
use clforge_tune::Reason;

use super::binaries::{Binaries, Borrowed};
use super::{Device, Dialect, Failure, Result, Variant};

/// Counts the driver's slow calls as they return, so that another thread can tell a hang from a
/// long job. It also tells the driver's thread when its time is up.
#[derive(Clone, Debug, Default)]
pub struct Pulse(Arc<(AtomicU32, Mutex<Option<Instant>>)>);

impl Pulse {
    pub fn beat(&self) {
        self.0.0.fetch_add(1, Ordering::Relaxed);
    }

    pub fn count(&self) -> u32 {
        self.0.0.load(Ordering::Relaxed)
    }

    /// From `until` on, nothing is compiled or launched.
    pub fn stop_at(&self, until: Option<Instant>) {
        *self.0.1.lock().unwrap_or_else(PoisonError::into_inner) = until;
    }

    /// Fails if the time was up at `now`.
    pub fn in_time(&self, now: Instant) -> Result<()> {
        match *self.0.1.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(until) if now >= until => {
                Err(Failure::new(Reason::Interrupted, "the time ran out"))
            }
            _ => Ok(()),
        }
    }
}

/// A variant that the device can launch.
#[derive(Debug)]
pub(super) struct Built {
    pub variant: Variant,
    pub kernel: RefCell<clforge_opencl::Kernel>,
    /// Where it came from, until its answers have been judged.
    origin: RefCell<Option<Origin>>,
}

#[derive(Debug)]
enum Origin {
    Source(Program),
    Disk { _file: Borrowed },
}

#[derive(Debug)]
pub struct Gpu {
    pub device: Device,
    pub(super) queue: Queue,
    pub(super) pulse: Pulse,
    binaries: Option<Binaries>,
    /// Failures are kept too, so that nothing is compiled twice.
    built: RefCell<HashMap<Variant, Result<Rc<Built>>>>,
    /// The first program that the compiler has refused since this was last taken.
    pub refused: RefCell<Option<Failure>>,
}

impl Gpu {
    /// Compiled kernels are kept under `cache`, if there is one.
    pub fn open(device: Device, cache: Option<&Path>, pulse: Pulse) -> Result<Rc<Self>> {
        let unreal = || Failure::new(Reason::Unsupported, "no driver lists this device");
        let queue = Context::new(&device.handle.ok_or_else(unreal)?)?.queue()?;
        let binaries = cache.map(|folder| Binaries::new(folder, &device.key()));
        pulse.beat();
        let (built, refused) = Default::default();
        Ok(Rc::new(Self { device, queue, pulse, binaries, built, refused }))
    }

    pub(super) fn context(&self) -> &Context {
        self.queue.context()
    }

    /// Builds `variant`, unless it breaks a limit of the device or, once built, one of its own.
    pub(super) fn build(&self, variant: &Variant) -> Result<Rc<Built>> {
        let mut built = self.built.borrow_mut();
        if let Some(known) = built.get(variant) {
            return known.clone();
        }
        self.pulse.in_time(Instant::now())?;
        let result = self.compile(variant).map(Rc::new).map_err(|Failure { reason, text }| {
            Failure::new(reason, format!("{}: {text}", variant.name()))
        });
        self.pulse.beat();
        if let Err(failure @ Failure { reason: Reason::BuildFailed, .. }) = &result {
            self.refused.borrow_mut().get_or_insert_with(|| failure.clone());
        }
        built.insert(variant.clone(), result.clone());
        result
    }

    fn compile(&self, variant: &Variant) -> Result<Built> {
        let refused = |reason: Reason| Failure::new(reason, reason.to_string());
        let failed = |error: clforge_opencl::Error| {
            let text: String = error.to_string().replace('\n', " ").chars().take(600).collect();
            Failure::new(Reason::BuildFailed, text)
        };
        self.device.allows(variant).map_err(refused)?;

        let stored = self.binaries.as_ref().and_then(|it| it.borrow(&variant.source()));
        let loaded = stored.and_then(|(binary, _file)| {
            let program = self.context().build_binary(&binary, &variant.options()).ok()?;
            Some((program.kernel(variant.name()).ok()?, Origin::Disk { _file }))
        });
        let (kernel, origin) = match loaded {
            Some(loaded) => loaded,
            None => {
                let program = self.program(variant).map_err(failed)?;
                (program.kernel(variant.name()).map_err(failed)?, Origin::Source(program))
            }
        };
        let allowed = kernel.limits()?.max_work_group_size;
        if variant.lanes as u64 > allowed {
            let text = format!("it may have {allowed} work-items, and needs {}", variant.lanes);
            return Err(Failure::new(Reason::KernelLimit, text));
        }
        Ok(Built { variant: variant.clone(), kernel: kernel.into(), origin: Some(origin).into() })
    }

    fn program(&self, variant: &Variant) -> clforge_opencl::Result<Program> {
        let source = variant.source();
        #[cfg(test)]
        let source = super::tests::with_emulation(source);
        let program = self.context().build(&source, &variant.options())?;
        let Dialect::Hopper(groups) = variant.dialect else { return Ok(program) };
        // NVIDIA's binaries are PTX. Any that is not as expected stays covered, and is refused.
        let ptx = String::from_utf8_lossy(&program.binary()?).into_owned();
        let edits = [
            (".target sm_90,", ".target sm_90a,"),
            ("//sm_90a ", ""),
            (".reqntid", &format!(".minnctapersm {groups}\n.reqntid")),
        ];
        if !edits.iter().all(|(old, _)| ptx.contains(old)) {
            return Err(clforge_opencl::Error::Invalid("the driver's binary is not PTX for sm_90"));
        }
        let ptx = edits.iter().fold(ptx, |ptx, (old, new)| ptx.replace(old, new));
        self.context().build_binary(ptx.as_bytes(), &variant.options())
    }

    /// Keeps a kernel on disk. It is called only once the kernel has given right answers.
    pub(super) fn keep(&self, built: &Built) {
        if let (Some(binaries), Some(Origin::Source(program))) =
            (&self.binaries, built.origin.take())
        {
            binaries.save(&built.variant.source(), &program.binary().unwrap_or_default());
            self.pulse.beat();
        }
    }

    /// Removes from the disk a kernel that took part in a wrong answer.
    pub(super) fn discard(&self, built: &Built) {
        built.origin.take();
        if let Some(binaries) = &self.binaries {
            binaries.forget(&built.variant.source());
        }
    }
}
