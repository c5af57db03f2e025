//! The ways to run a network on one device, from the fastest down to the safest.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use clforge_tune::{Reason, Record, Store, Tripwire};

use super::checked::{Checked, Reference};
use super::settings::{Settings, Winners};
use super::tripwire;
use crate::backend::opencl::{
    Choices, Device, Failure, Gpu, Kernels, Pulse, Result, product_shapes,
};
use crate::backend::{Batch, Logits};
use crate::{Options, Precision};

struct Rung {
    name: String,
    choices: Choices,
}

/// Stands on the best rung that has not failed.
pub struct Ladder {
    device: Device,
    reference: Arc<Reference>,
    cache: Option<PathBuf>,
    supervised: bool,
    pulse: Pulse,
    below: VecDeque<Rung>,
    /// Winners that were found under another driver, until they have been checked.
    inherited: Option<Record>,
    gpu: Option<Rc<Gpu>>,
    current: Option<(String, Checked)>,
    /// What a person should know, since it was last taken.
    pub notes: Vec<String>,
}

impl Ladder {
    pub fn new(
        device: Device,
        reference: Arc<Reference>,
        options: &Options,
        settings: &Settings,
        pulse: Pulse,
    ) -> Self {
        let key = device.key();
        let mut store = options.cache_dir.as_deref().map(Store::new);
        let record = match &settings.winners {
            Winners::Stored => store.as_mut().and_then(|store| store.find(&key)),
            Winners::Given(record) => Some(record.clone()),
            Winners::None => None,
        };
        let notes = store.map(|mut store| store.take_warnings()).unwrap_or_default();
        let below =
            rungs(&device, &reference, options.precision, settings.kernels, record.as_ref());
        Self {
            inherited: record.filter(|record| record.key != key),
            cache: options.cache_dir.clone(),
            supervised: settings.supervised,
            gpu: None,
            current: None,
            device,
            reference,
            pulse,
            below,
            notes,
        }
    }

    /// The name of the rung in use, and what runs on it. Climbs down until one passes its check.
    pub fn stand(&mut self) -> Result<(&str, &mut Checked)> {
        let mut last = Failure::new(Reason::Unsupported, "every way to use it has failed");
        while self.current.is_none() {
            let Some(Rung { name, choices }) = self.below.pop_front() else { return Err(last) };
            let tuned = !choices.winners.is_empty();
            let opened = self.wire(&name).and_then(|_wire| self.open(choices));
            if tuned {
                self.settle_inherited(opened.is_ok());
            }
            match opened {
                Ok(checked) => self.current = Some((name, checked)),
                Err(failure) => last = self.fall(&name, failure),
            }
        }
        self.current.as_mut().map(|(name, checked)| (name.as_str(), checked)).ok_or(last)
    }

    /// Evaluates `batch`, on a lower rung if this one fails.
    pub fn run(&mut self, batch: Batch) -> Result<Vec<Logits>> {
        loop {
            let (name, checked) = self.stand()?;
            let (name, is_new) = (name.to_owned(), checked.is_new(batch));
            let wire = if is_new { self.wire(&name) } else { Ok(None) };
            match wire.and_then(|_wire| self.stand()?.1.run(batch)) {
                Ok(answers) => return Ok(answers),
                Err(failure) => {
                    let failure = self.fall(&name, failure);
                    if self.below.is_empty() {
                        return Err(failure);
                    }
                }
            }
        }
    }

    fn open(&mut self, choices: Choices) -> Result<Checked> {
        let gpu = match self.gpu.clone() {
            Some(gpu) => gpu,
            None => Gpu::open(self.device.clone(), self.cache.as_deref(), self.pulse.clone())?,
        };
        Checked::open(self.gpu.insert(gpu).clone(), self.reference.clone(), choices)
    }

    fn fall(&mut self, name: &str, failure: Failure) -> Failure {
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

    fn settle_inherited(&mut self, passed: bool) {
        let (Some(old), Some(cache)) = (self.inherited.take(), &self.cache) else { return };
        let verdict = if passed {
            "still give right answers, and are kept"
        } else {
            "failed, and are dropped"
        };
        self.notes
            .push(format!("the parameters tuned under driver \"{}\" {verdict}", old.key.driver));
        if let Err(error) = Store::new(cache).settle(&self.device.key(), &old, passed) {
            self.notes
                .push(format!("they will be checked again, since this cannot be stored: {error}"));
        }
    }
}

impl Drop for Ladder {
    fn drop(&mut self) {
        self.release(true);
    }
}

fn rungs(
    device: &Device,
    reference: &Reference,
    wanted: Option<Precision>,
    kernels: Kernels,
    record: Option<&Record>,
) -> VecDeque<Rung> {
    let shapes = product_shapes(&reference.graph).unwrap_or_default();
    let barred =
        record.filter(|record| record.key == device.key()).map(|record| record.barred.clone());
    let mut rungs = VecDeque::new();
    let mut add = |name: &str, choices: Choices| {
        rungs.push_back(Rung { name: format!("{name} {}", choices.precision), choices });
    };
    for &precision in device.precisions(wanted).iter().filter(|_| kernels != Kernels::Safe) {
        let barred = barred.clone().unwrap_or_default();
        let best = Choices { barred, ..Choices::best(device, precision, kernels) };
        if let Some(mut tuned) = record.map(|record| best.clone().with_winners(device, record)) {
            tuned.winners.retain(|(task, _)| shapes.iter().any(|(shape, _)| *shape == task.shape));
            if !tuned.winners.is_empty() {
                add("tuned", tuned);
            }
        }
        add("default", best.clone());
        if best.half_math {
            add("storage-only", Choices { half_math: false, ..best });
        } else if best.uses_tensor_cores(device) {
            add("portable", Choices { kernels: Kernels::Portable, ..best });
        }
    }
    add("safe", Choices::untuned(wanted.unwrap_or(Precision::Fp32), Kernels::Safe));
    rungs
}
