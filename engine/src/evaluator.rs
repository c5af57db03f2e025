//! A network on a device, ready to evaluate positions.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::{fmt, panic, thread};

use crate::backend::cpu::Threads;
use crate::backend::{Backend, Batch, Logits, Sample};
use crate::formats::Spec;
use crate::games::{self, Decoder};
use crate::select::{Selected, select};
use crate::{BackendKind, Error, Evaluation, Model, Options, Position, Precision};

/// How many positions go to the device at once. It bounds the memory that inputs take.
const CHUNK: usize = 512;
/// Below this many positions, waking other threads takes longer than filling the inputs.
const WORTH_SHARING: usize = 16;

/// Evaluates positions with one network on one device.
///
/// Threads may share it: each fills its own inputs, and they take turns on the device. A large
/// batch is much faster than its positions one by one.
pub struct Evaluator {
    spec: Spec,
    backend: Mutex<Selected>,
    threads: usize,
    /// Fills inputs and reads outputs. `None` if no thread could be started.
    helpers: OnceLock<Option<Threads>>,
}

impl Evaluator {
    /// Puts `model` on the device that `options` select. It never tunes.
    pub fn new(model: &Model, options: &Options) -> Result<Self, Error> {
        let network = model.network();
        Ok(Self {
            spec: network.spec.clone(),
            backend: Mutex::new(select(network, options)?),
            threads: options.threads.or(thread::available_parallelism().ok()).map_or(1, Into::into),
            helpers: OnceLock::new(),
        })
    }

    /// One evaluation for each position, in order. A batch may have any length, and may mix board
    /// sizes, rules and symmetries.
    pub fn evaluate(&self, positions: &[Position]) -> Result<Vec<Evaluation>, Error> {
        let mut evaluations = Vec::with_capacity(positions.len());
        let mut chunks = positions.chunks(CHUNK);
        let mut next = chunks.next().map(|chunk| self.encode(chunk));
        while let Some((samples, decoders)) = next.take().transpose()? {
            let logits = match chunks.next() {
                // A rayon worker that waits takes other jobs, which could want the lock it holds.
                None if rayon::current_thread_index().is_none() => self.run(&samples),
                following => thread::scope(|scope| {
                    let device = thread::Builder::new().spawn_scoped(scope, || self.run(&samples));
                    next = following.map(|chunk| self.encode(chunk));
                    let device =
                        device.map_err(|error| Error::Device(format!("no thread: {error}")));
                    device?.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
                }),
            }?;
            let answers: Vec<_> = decoders.iter().zip(&logits).collect();
            evaluations.extend(self.map(&answers, |(decoder, logits)| decoder.decode(logits))?);
        }
        Ok(evaluations)
    }

    /// The backend that really computes. Like the next three, it can change when a device fails.
    pub fn backend(&self) -> BackendKind {
        self.selected().status().kind
    }

    /// The name of the device that really computes.
    pub fn device(&self) -> String {
        self.selected().status().device.clone()
    }

    /// The precision that it really computes in.
    pub fn precision(&self) -> Precision {
        self.selected().status().precision
    }

    /// Why it settled for less than the options prefer, such as the CPU for want of a GPU.
    pub fn fallback(&self) -> Option<String> {
        self.selected().status().fallback.clone()
    }

    /// What a person should know and has not been told yet, such as kernels that failed their
    /// check or a damaged tuning file. None of it makes an answer wrong.
    pub fn take_notes(&self) -> Vec<String> {
        self.selected().take_notes()
    }

    /// Which OpenCL kernels compute, such as `tuned fp16`. Not part of the stable API.
    #[doc(hidden)]
    pub fn kernels(&self) -> Option<String> {
        self.selected().status().kernels.clone()
    }

    fn selected(&self) -> MutexGuard<'_, Selected> {
        self.backend.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn encode<'a>(
        &'a self,
        positions: &'a [Position],
    ) -> Result<(Vec<Sample>, Vec<Decoder<'a>>), Error> {
        Ok(self.map(positions, |position| games::encode(position, &self.spec))?.into_iter().unzip())
    }

    fn run(&self, samples: &[Sample]) -> Result<Vec<Logits>, Error> {
        let broken = |_| Error::Device("an earlier evaluation panicked on this device".to_owned());
        Ok(self.backend.lock().map_err(broken)?.run(Batch(samples))?)
    }

    fn map<'a, T: Sync, U: Send>(
        &self,
        items: &'a [T],
        work: impl Fn(&'a T) -> Result<U, Error> + Send + Sync,
    ) -> Result<Vec<U>, Error> {
        let start = || Threads::start(self.threads).ok();
        let share = self.threads > 1 && items.len() >= WORTH_SHARING;
        match share.then(|| self.helpers.get_or_init(start)) {
            Some(Some(helpers)) => {
                helpers.each(&mut Vec::from_iter(items), |item| work(item)).into_iter().collect()
            }
            _ => items.iter().map(work).collect(),
        }
    }
}

impl fmt::Debug for Evaluator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluator")
            .field("backend", &self.backend())
            .field("device", &self.device())
            .field("precision", &self.precision())
            .finish_non_exhaustive()
    }
}
