//! Using the fastest way to run a network that works, and stepping down when it fails.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use clforge_tune::{Reason, Record, Store, Tripwire};

use super::checked::Checked;
use super::kernel_sets::{KernelSet, kernel_sets};
use super::settings::{Settings, Tuning};
use super::{Reference, tripwire};
use crate::backend::opencl::{
    Binaries, Choices, Device, Failure, GemmTask, Gpu, Pulse, Result, Units,
};
use crate::backend::{Batch, Logits};
use crate::graph::Op;
use crate::{Options, Precision};

/// Runs the best kernel set that has not failed.
pub struct Fallback {
    device: Device,
    reference: Arc<Reference>,
    cache: Option<PathBuf>,
    supervised: bool,
    /// Whether fp16 has yet to show that it is faster.
    race: bool,
    pulse: Pulse,
    below: VecDeque<KernelSet>,
    /// Results that were found under another driver or by another release, until they have been checked.
    inherited: Option<Record>,
    gpu: Option<Rc<Gpu>>,
    current: Option<(String, Checked)>,
    notes: Vec<String>,
}

impl Fallback {
    pub fn new(
        device: Device,
        reference: Arc<Reference>,
        options: &Options,
        settings: &Settings,
        pulse: Pulse,
    ) -> Self {
        pulse.stop_at(settings.until);
        let key = device.key();
        let mut store = options.cache_dir.as_deref().map(Store::new);
        let record = match &settings.tuning {
            Tuning::Stored => store.as_mut().and_then(|store| store.find(&key)),
            Tuning::Given(record) => Some(record.clone()),
            Tuning::None => None,
        };
        let notes = store.map(|mut store| store.take_warnings()).unwrap_or_default();
        let below = kernel_sets(&device, &reference, options, settings.kernels, record.as_ref());
        Self {
            inherited: record.filter(|record| record.key != key),
            cache: options.cache_dir.clone(),
            supervised: settings.supervised,
            race: settings.race,
            gpu: None,
            current: None,
            device,
            reference,
            pulse,
            below,
            notes,
        }
    }

    /// The name of the kernel set in use, and what runs on it. Steps down until one passes its check.
    pub fn current(&mut self) -> Result<(&str, &mut Checked)> {
        let mut last = Failure::new(Reason::Unsupported, "every way to use it has failed");
        while self.current.is_none() {
            let Some(set) = self.below.pop_front() else { return Err(last) };
            match self.try_set(&set) {
                Ok(Some(checked)) => (self.current, self.race) = (Some((set.name, checked)), false),
                Ok(None) => self.below.retain(|lower| lower.choices.precision == Precision::Fp32),
                Err(failure) => last = self.demote(&set.name, failure),
            }
        }
        self.current.as_mut().map(|(name, checked)| (name.as_str(), checked)).ok_or(last)
    }

    /// What a person should know and has not been told yet.
    pub fn take_notes(&mut self) -> Vec<String> {
        if let Some(failure) = self.take_refused() {
            let name = self.device.name();
            self.notes
                .push(format!("{name}: not using a kernel, and a slower one runs: {failure}"));
        }
        std::mem::take(&mut self.notes)
    }

    fn take_refused(&self) -> Option<Failure> {
        self.gpu.as_ref()?.refused.take()
    }

    /// Evaluates `batch`, on safer kernels if this one fails.
    pub fn run(&mut self, batch: Batch) -> Result<Vec<Logits>> {
        loop {
            let (name, checked) = self.current()?;
            let (name, is_new) = (name.to_owned(), checked.is_new(batch));
            let wire = if is_new { self.wire(&name) } else { Ok(None) };
            match wire.and_then(|_wire| self.current()?.1.run(batch)) {
                Ok(answers) => return Ok(answers),
                Err(failure) => {
                    let failure = self.demote(&name, failure);
                    if self.below.is_empty() {
                        return Err(failure);
                    }
                }
            }
        }
    }

    /// `None` if the set is in fp16, and fp32 is as fast. That is measured once, and remembered.
    /// NVIDIA's tensor cores need not show it, nor a device that has no memory for both.
    fn try_set(&mut self, set: &KernelSet) -> Result<Option<Checked>> {
        let weights = self.reference.graph.ops.iter().map(|op| match op {
            Op::Conv(conv) => conv.weights.len() as u64,
            _ => 0,
        });
        // In two bytes and in four, and with Winograd's four times over.
        let both_fit = 24 * weights.sum::<u64>() <= self.device.memory_budget();
        let is_sure = set.choices.uses_tensor_cores(&self.device) && self.device.has(Units::Mma);
        let races = self.race && set.choices.precision == Precision::Fp16 && !is_sure && both_fit;
        let rival = self.below.iter().find(|lower| lower.choices.precision == Precision::Fp32);
        let Some(rival) =
            rival.filter(|it| races && !it.is_suspect(&self.device, &self.reference)).cloned()
        else {
            return self.open(set).map(Some);
        };

        let graph = &self.reference.graph;
        let question = format!("which is faster: {:?}", (set, &rival, &graph.tensors, graph.board));
        let memory = self.cache.as_ref().map(|cache| Binaries::new(cache, &self.device.key()));
        match memory.as_ref().and_then(|memory| memory.load(&question)).as_deref() {
            Some(b"fp16") => return self.open(set).map(Some),
            Some(b"fp32") => return Ok(None),
            _ => {}
        }
        let (checked, half) = self.time(set)?;
        // Even under a supervisor, since its answer to a crash is to give up kernels that work.
        let wire = tripwire::set(self.cache.as_deref(), &self.device, "timing fp32");
        let wins = match wire.and_then(|_wire| self.time(&rival)) {
            Ok((_, single)) => half < single,
            Err(failure) if failure.reason == Reason::Interrupted => return Err(failure),
            Err(_) => return Ok(Some(checked)),
        };
        if let Some(memory) = memory {
            memory.save(&question, if wins { b"fp16" } else { b"fp32" });
        }
        Ok(wins.then_some(checked))
    }

    fn time(&mut self, set: &KernelSet) -> Result<(Checked, f64)> {
        let mut checked = self.open(set)?;
        let seconds =
            self.wire(&set.name).and_then(|_wire| checked.seconds(self.device.class()))?;
        Ok((checked, seconds))
    }

    fn open(&mut self, KernelSet { name, choices }: &KernelSet) -> Result<Checked> {
        let opened = self.wire(name).and_then(|_wire| self.check(choices.clone()));
        if !choices.fastest.is_empty() {
            self.settle_inherited(choices.precision, opened.is_ok());
        }
        opened
    }

    fn check(&mut self, choices: Choices) -> Result<Checked> {
        let gpu = match self.gpu.clone() {
            Some(gpu) => gpu,
            None => Gpu::open(self.device.clone(), self.cache.as_deref(), self.pulse.clone())?,
        };
        Checked::open(self.gpu.insert(gpu).clone(), self.reference.clone(), choices)
    }

    fn demote(&mut self, name: &str, failure: Failure) -> Failure {
        self.take_refused();
        // A failed launch can leave a context that fails everything after it.
        self.release(failure.reason == Reason::LaunchFailed);
        if !self.below.is_empty() {
            self.notes
                .push(format!("{}: not using the {name} kernels: {failure}", self.device.name()));
        }
        failure
    }

    fn release(&mut self, context_too: bool) {
        let objects = (self.current.take(), self.gpu.take_if(|_| context_too));
        if self.supervised {
            // This process ends with its one job, which a driver must not abort once it is done.
            std::mem::forget(objects.1.clone());
        }
        tripwire::release(self.wire_cache(), &self.device, objects);
    }

    fn wire(&self, step: &str) -> Result<Option<Tripwire>> {
        tripwire::set(self.wire_cache(), &self.device, step)
    }

    /// A supervisor sees a death for itself.
    fn wire_cache(&self) -> Option<&Path> {
        self.cache.as_deref().filter(|_| !self.supervised)
    }

    fn settle_inherited(&mut self, precision: Precision, passed: bool) {
        let (Some(mut old), Some(cache)) = (self.inherited.take(), &self.cache) else { return };
        let key = self.device.key();
        // Those of the other precision get their check when they are first used.
        old.fastest.retain(|name, _| {
            GemmTask::parse(name).is_some_and(|task| passed || task.precision != precision)
        });
        let source = if old.key.kernels == key.kernels {
            format!("under driver \"{}\"", old.key.driver)
        } else {
            "by another release".to_owned()
        };
        let verdict = if passed {
            "still give right answers, and are kept"
        } else {
            "failed, and are dropped"
        };
        self.notes.push(format!("the {precision} parameters tuned {source} {verdict}"));
        if let Err(error) = Store::new(cache).settle(&key, &old, true) {
            self.notes
                .push(format!("they will be checked again, since this cannot be stored: {error}"));
        }
    }
}

impl Drop for Fallback {
    fn drop(&mut self) {
        self.release(true);
    }
}
