//! Choosing a backend, and leaving it when it fails.
//!
//! No number from a device is returned unless its kernels have matched the CPU on the whole network
//! (`checked`) and it arrived with a right checksum. A failure moves down to ever safer kernels, then to
//! the next device, then to the CPU if the caller allows. The driver runs on a thread of its own,
//! which is abandoned if it hangs.

mod checked;
mod fallback;
mod kernel_sets;
mod on_cpu;
mod reference;
mod settings;
pub mod tripwire;
mod watched;

use std::collections::VecDeque;
use std::sync::Arc;

use checked::is_finite;
use clforge_tune::Reason;
use fallback::Fallback;
pub use kernel_sets::prefers_cpu;
use on_cpu::OnCpu;
pub use reference::{Kind, Reference};
use serde::Serialize;
pub use settings::{Settings, Tuning};
pub use watched::Watched;

use crate::backend::cpu::Cpu;
use crate::backend::opencl::{self, Class, Device, Failure};
use crate::backend::{Backend, Batch, Error, Logits, Timing};
use crate::formats::Network;
use crate::{BackendKind, Options, Precision};

/// What computes now. It can change during a run.
#[derive(Clone, Debug, Serialize)]
pub struct Status {
    #[serde(rename = "backend")]
    pub kind: BackendKind,
    pub device: String,
    pub precision: Precision,
    /// Which OpenCL kernels, such as `tuned fp16`.
    pub kernels: Option<String>,
    /// Why the CPU computes although the caller left the choice open.
    pub fallback: Option<String>,
    /// How many positions the CPU computed, because the device had no finite answer for them.
    #[serde(skip)]
    pub recomputed: usize,
}

impl Status {
    /// Whether the OpenCL kernels are the `tuned`, `default` or `safe` ones, in either precision.
    pub fn uses(&self, kind: &str) -> bool {
        self.kernels.as_ref().is_some_and(|kernels| kernels.starts_with(kind))
    }
}

enum Running {
    Cpu(OnCpu),
    OpenCl(Watched<Fallback>),
    /// Everything that the caller allows has failed, for this reason.
    Nothing(String),
}

/// The best backend that works.
pub struct Selected {
    network: Network,
    options: Options,
    settings: Settings,
    reference: Option<Arc<Reference>>,
    /// The devices not yet tried, best first.
    devices: VecDeque<Device>,
    running: Running,
    status: Status,
    notes: Vec<String>,
    /// Computes those positions.
    stand_in: Option<Cpu>,
}

/// Opens the backend that `options` ask for. It never tunes.
pub fn select(network: &Network, options: &Options) -> Result<Selected, Error> {
    let settings = Settings::new(options)?;
    let devices = match options.backend {
        Some(BackendKind::Cpu) => Ok(Vec::new()),
        _ => devices(options.device.as_deref(), &settings),
    };
    select_among(network, options, settings, devices)
}

/// [`select`], once the devices have been looked for.
pub fn select_among(
    network: &Network,
    options: &Options,
    settings: Settings,
    devices: opencl::Result<Vec<Device>>,
) -> Result<Selected, Error> {
    let mut selected = Selected {
        network: network.clone(),
        options: options.clone(),
        settings,
        reference: None,
        devices: VecDeque::new(),
        running: Running::Nothing(String::new()),
        status: Status {
            kind: BackendKind::Cpu,
            device: String::new(),
            precision: Precision::Fp32,
            kernels: None,
            fallback: None,
            recomputed: 0,
        },
        notes: Vec::new(),
        stand_in: None,
    };
    if options.backend == Some(BackendKind::Cpu) {
        selected.use_cpu(None)?;
        return Ok(selected);
    }
    let mut why = "no OpenCL device is a GPU".to_owned();
    match devices {
        Ok(devices) => selected.devices = devices.into(),
        // A kind of device is a wish, which the CPU may stand in for. A wrong name is a mistake.
        Err(Failure { reason: Reason::NoSuchDevice, text }) if !names_a_kind(options) => {
            return Err(Error(text));
        }
        Err(failure) => why = failure.text,
    }
    // A CPU behind OpenCL is slower than the CPU backend, so it is used only when asked for.
    if may_use_cpu(options) && options.device.is_none() {
        selected.devices.retain(|device| device.class() != Class::Cpu);
    }
    if let Some(crash) = &selected.settings.crashed {
        why.clone_from(crash);
        selected.devices.retain(|device| !prefers_cpu(device, options));
    }
    selected.move_on(why)?;
    Ok(selected)
}

fn may_use_cpu(options: &Options) -> bool {
    options.backend.is_none() && options.precision != Some(Precision::Fp16)
}

fn names_a_kind(options: &Options) -> bool {
    options.device.iter().any(|device| matches!(&*device.trim().to_lowercase(), "gpu" | "cpu"))
}

/// The devices that `wanted` names, or all, best first. There is at least one.
pub fn devices(wanted: Option<&str>, settings: &Settings) -> opencl::Result<Vec<Device>> {
    if let Some(why) = &settings.no_opencl {
        return Err(Failure::new(Reason::Crashed, why));
    }
    let wanted = wanted.map(str::to_owned);
    Watched::start(settings.deadline, drop)?.call(move |()| Device::ranked(wanted.as_deref()))?
}

impl Selected {
    pub fn status(&self) -> &Status {
        &self.status
    }

    /// What a person should know and has not been told yet, apart from [`Status::fallback`]: kernels
    /// that failed their check, or a damaged tuning file.
    pub fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }

    /// Where the device's time goes in `batch`, slowest first.
    pub fn profile(&mut self, batch: Batch<'_>) -> Result<Vec<Timing>, Error> {
        self.run(batch)?;
        if let Running::Cpu(OnCpu { cpu, .. }) = &mut self.running {
            return cpu.profile(batch);
        }
        let samples = batch.0.to_vec();
        self.on_device(move |fallback| fallback.current()?.1.session.profile(Batch(&samples)))
            .map_err(Error)
    }

    /// Leaves what is running, which failed for the reason `why`.
    fn move_on(&mut self, mut why: String) -> Result<(), Error> {
        let mut has_failed = matches!(self.running, Running::OpenCl(_));
        while let Some(device) = self.devices.pop_front() {
            if has_failed {
                self.notes.push(why);
            }
            self.start(device)?;
            match self.on_device(|_| Ok(())) {
                Ok(()) => return Ok(()),
                Err(text) => (why, has_failed) = (text, true),
            }
        }
        if may_use_cpu(&self.options) {
            return self.use_cpu(Some(why));
        }
        self.running = Running::Nothing(why.clone());
        Err(Error(why))
    }

    fn start(&mut self, device: Device) -> Result<(), Error> {
        self.running = Running::Nothing(String::new());
        let fp16 = device.precisions(self.options.precision).contains(&Precision::Fp16);
        let reference = match self.reference.clone() {
            Some(reference) => reference,
            None => Arc::new(Reference::usual(&self.network, fp16, self.threads())?),
        };
        self.reference = Some(reference.clone());
        (self.status.kind, self.status.device) = (BackendKind::OpenCl, device.name());
        let (options, settings) = (self.options.clone(), self.settings.clone());
        let fallback = move |pulse| Fallback::new(device, reference, &options, &settings, pulse);
        self.running = Running::OpenCl(Watched::start(self.settings.deadline, fallback)?);
        Ok(())
    }

    /// Runs `call` on the driver's thread, and brings back the news.
    fn on_device<R: Send + 'static>(
        &mut self,
        call: impl FnOnce(&mut Fallback) -> opencl::Result<R> + Send + 'static,
    ) -> Result<R, String> {
        let Running::OpenCl(thread) = &mut self.running else {
            return Err("no OpenCL device is in use".to_owned());
        };
        let reply = thread.call(|fallback| {
            let result = call(fallback).and_then(|result| {
                let (name, checked) = fallback.current()?;
                Ok((result, name.to_owned(), checked.precision))
            });
            (result, fallback.take_notes())
        });
        let result = reply.and_then(|(result, notes)| {
            self.notes.extend(notes);
            result
        });
        let (result, kernels, precision) =
            result.map_err(|why| format!("{}: {why}", self.status.device))?;
        (self.status.kernels, self.status.precision) = (Some(kernels), precision);
        Ok(result)
    }

    fn use_cpu(&mut self, fallback: Option<String>) -> Result<(), Error> {
        if self.options.precision == Some(Precision::Fp16) {
            return Err(Error(
                "the CPU backend takes fp16 only by itself: ask for auto".to_owned(),
            ));
        }
        let instructions = self.settings.instructions.as_deref();
        let mut cpu = Cpu::using(instructions, self.network.graph.clone(), self.threads())?;
        cpu.kept_bytes = self.options.memory_shares(self.network.parameters).map_or(0, |it| it[0]);
        let on_cpu = OnCpu::new(cpu, &self.network, self.options.precision, &mut self.notes);
        let (kind, precision) = (BackendKind::Cpu, on_cpu.cpu.precision());
        self.status = Status {
            kind,
            device: on_cpu.cpu.device(),
            precision,
            kernels: None,
            fallback,
            ..self.status
        };
        self.running = Running::Cpu(on_cpu);
        Ok(())
    }

    /// Replaces each answer that is not finite, as when one position overflows fp16, by the CPU's.
    fn recompute(&mut self, batch: Batch, answers: &mut [Logits]) -> Result<(), Error> {
        for (sample, answer) in batch.0.iter().zip(answers).filter(|(_, it)| !is_finite(it)) {
            let cpu = match self.stand_in.take() {
                Some(cpu) => cpu,
                None => {
                    let Status { device, precision, .. } = &self.status;
                    self.notes.push(format!(
                        "{device}: a position has no finite answer in {precision}; the CPU computes \
                         such positions"
                    ));
                    Cpu::new(self.network.graph.clone(), self.threads())?
                }
            };
            *answer = self.stand_in.insert(cpu).run(Batch(std::slice::from_ref(sample)))?.concat();
            self.status.recomputed += 1;
        }
        Ok(())
    }

    fn threads(&self) -> Option<usize> {
        self.options.threads.map(usize::from)
    }
}

impl Backend for Selected {
    fn run(&mut self, batch: Batch<'_>) -> Result<Vec<Logits>, Error> {
        loop {
            match &mut self.running {
                Running::Cpu(cpu) => return cpu.run(batch, &mut self.status, &mut self.notes),
                Running::Nothing(why) => return Err(Error(why.clone())),
                Running::OpenCl(_) => batch.check(&self.network.graph)?,
            }
            // The thread gets a copy, since it may outlive this call.
            let copies = batch.0.to_vec();
            match self.on_device(move |fallback| fallback.run(Batch(&copies))) {
                Ok(mut answers) => {
                    self.recompute(batch, &mut answers)?;
                    return Ok(answers);
                }
                Err(why) => self.move_on(why)?,
            }
        }
    }

    fn device(&self) -> String {
        self.status.device.clone()
    }
}
