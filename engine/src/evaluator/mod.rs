//! A network on a device, ready to evaluate positions.

mod queue;
mod width;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Instant;
use std::{fmt, panic, thread};

use self::queue::Queue;
pub use self::width::Width;
use crate::backend::cpu::Threads;
use crate::backend::{Backend, Batch, Logits, Sample};
use crate::formats::Spec;
use crate::games::{self, Decoder};
use crate::select::{Selected, Status, select};
use crate::support::lock;
use crate::{BackendKind, Cancel, Error, Evaluation, Model, Options, Position, Precision};

/// How many positions go to the device at once. It bounds the memory that inputs take.
const CHUNK: usize = 512;
/// Below this many positions, waking other threads takes longer than filling the inputs.
const WORTH_SHARING: usize = 16;

/// The seconds that a search's batch should take at most, so that it stops and reports in time.
const BATCH_SECONDS: f64 = 0.025;
/// Beyond these, a search's batches are no faster: on a GPU, and for each thread of the CPU.
const LONGEST_BATCH: usize = 256;
const LONGEST_FOR_A_THREAD: usize = 4;

/// Evaluates positions with one network on one device. Clones share it.
///
/// Any number of threads may call it. Each fills its own inputs, and those that wait for the device
/// share its next batch. A large batch is much faster than its positions one by one.
#[derive(Clone)]
pub struct Evaluator(Arc<Shared>);

struct Shared {
    model: Model,
    backend: Mutex<Selected>,
    queue: Queue<Sample, Logits>,
    threads: usize,
    search_bytes: usize,
    /// Fills inputs and reads outputs. `None` if no thread could be started.
    helpers: OnceLock<Option<Threads>>,
    /// These can be read while a batch runs.
    is_on_cpu: AtomicBool,
    useful_batch: AtomicUsize,
    longest_batch: AtomicUsize,
    /// The positions and the batches that have been evaluated.
    counts: [AtomicUsize; 2],
    notes: Mutex<Vec<String>>,
    /// Each search that runs holds a clone.
    searches: Arc<()>,
}

impl Evaluator {
    /// Puts `model` on the device that `options` select. It never tunes.
    pub fn new(model: &Model, options: &Options) -> Result<Self, Error> {
        let [_, search_bytes] = options.memory_shares(model.parameters()).ok_or_else(|| {
            let (name, weights) = (model.name(), model.parameters() >> 18);
            Error::Model(format!(
                "{name}, with {weights} MiB of weights, does not fit in the memory that is allowed"
            ))
        })?;
        let mut backend = select(model.network(), options)?;
        let threads = options.threads.map_or_else(Threads::usual, Into::into);
        Ok(Self(Arc::new(Shared {
            model: model.clone(),
            queue: Queue::new(),
            searches: Arc::default(),
            threads: threads.min(Threads::MOST),
            search_bytes,
            helpers: OnceLock::new(),
            is_on_cpu: (backend.status().kind == BackendKind::Cpu).into(),
            useful_batch: 1.into(),
            longest_batch: LONGEST_BATCH.into(),
            counts: Default::default(),
            notes: backend.take_notes().into(),
            backend: backend.into(),
        })))
    }

    /// The network that it evaluates.
    pub fn model(&self) -> &Model {
        &self.0.model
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
                None if rayon::current_thread_index().is_none() => {
                    self.run(samples, &Cancel::new())
                }
                following => thread::scope(|scope| {
                    let device = thread::Builder::new()
                        .spawn_scoped(scope, || self.run(samples, &Cancel::new()));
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
        std::mem::take(&mut lock(&self.0.notes))
    }

    /// Not part of the stable API.
    #[doc(hidden)]
    pub fn status(&self) -> Status {
        self.selected().status().clone()
    }

    #[doc(hidden)]
    pub fn spec(&self) -> &Spec {
        &self.0.model.network().spec
    }

    /// What [`Options::memory`] leaves for trees and caches.
    #[doc(hidden)]
    pub fn search_bytes(&self) -> usize {
        self.0.search_bytes
    }

    /// Keeps the batches of searches to this many positions.
    #[doc(hidden)]
    pub fn limit_batches(&self, longest: usize) {
        self.0.longest_batch.store(longest.clamp(1, LONGEST_BATCH), Relaxed);
    }

    /// The positions that it has evaluated, and the batches that they came in.
    #[doc(hidden)]
    pub fn counts(&self) -> [usize; 2] {
        self.0.counts.each_ref().map(|count| count.load(Relaxed))
    }

    pub(crate) fn longest_batch(&self) -> usize {
        self.0.longest_batch.load(Relaxed)
    }

    /// A driver compiles kernels for a board and a length of batch when it first meets them, which
    /// can take seconds. This has it meet those of a search, while no clock runs.
    #[doc(hidden)]
    pub fn warm_up(&self, position: &Position) {
        let lengths = (0..).map(|power| 1 << power).take_while(|&it| it <= self.longest_batch());
        for length in lengths.filter(|_| self.backend() == BackendKind::OpenCl) {
            let batch = vec![position.clone(); length];
            let (first, began) = (self.evaluate(&batch), Instant::now());
            if first.and(self.evaluate(&batch)).is_err()
                || began.elapsed().as_secs_f64() > BATCH_SECONDS
            {
                break;
            }
        }
    }

    /// What keeps the device busy with short batches, for one of the searches that now run.
    /// The user may want fewer `in_flight`. A search counts while it holds the result, and should
    /// call that before each batch with the most that it can place, since it follows the device's speed.
    #[doc(hidden)]
    pub fn width(&self, in_flight: Option<usize>) -> impl Fn(usize) -> Width + Sync {
        let searches = self.0.searches.clone();
        let wanted = in_flight.unwrap_or(usize::MAX);
        move |most| {
            let Shared { threads, is_on_cpu, useful_batch, .. } = &*self.0;
            let (searches, most) = (Arc::strong_count(&searches) - 1, most.min(wanted));
            Width::of(is_on_cpu.load(Relaxed), useful_batch.load(Relaxed), *threads, searches, most)
        }
    }

    /// The raw outputs. Their batch may hold other callers' samples too.
    #[doc(hidden)]
    pub fn run(&self, samples: Vec<Sample>, cancel: &Cancel) -> Result<Vec<Logits>, Error> {
        let shared = &*self.0;
        shared.queue.submit(samples, shared.useful_batch.load(Relaxed), cancel, |batch| {
            let broken =
                |_| Error::Device("an earlier evaluation panicked on this device".to_owned());
            let (mut backend, started) = (shared.backend.lock().map_err(broken)?, Instant::now());
            let answers = backend.run(Batch(batch));
            let is_on_cpu = backend.status().kind == BackendKind::Cpu;
            if is_on_cpu && !shared.is_on_cpu.swap(true, Relaxed) {
                let why = backend.status().fallback.iter();
                lock(&shared.notes).extend(why.map(|why| format!("using the CPU backend: {why}")));
            }
            lock(&shared.notes).extend(backend.take_notes());
            shared.counts[0].fetch_add(batch.len(), Relaxed);
            shared.counts[1].fetch_add(1, Relaxed);
            self.pace(batch.len(), started.elapsed().as_secs_f64(), is_on_cpu);
            Ok(answers?)
        })
    }

    /// Moves the length of a useful batch towards what takes [`BATCH_SECONDS`].
    fn pace(&self, count: usize, seconds: f64, is_on_cpu: bool) {
        let Shared { threads, useful_batch, longest_batch, .. } = &*self.0;
        let (unit, units) =
            if is_on_cpu { (*threads, LONGEST_FOR_A_THREAD) } else { (1, LONGEST_BATCH) };
        let (fitting, old) =
            ((count as f64 * BATCH_SECONDS / seconds) as usize, useful_batch.load(Relaxed));
        // A short batch is slow for each position, which says little about a long one.
        let new = if seconds > BATCH_SECONDS {
            fitting.max(old / 2).min(old)
        } else {
            fitting.clamp(old, 4 * old)
        };
        useful_batch
            .store(((new / unit).clamp(1, units) * unit).min(longest_batch.load(Relaxed)), Relaxed);
    }

    fn selected(&self) -> MutexGuard<'_, Selected> {
        lock(&self.0.backend)
    }

    fn encode<'a>(
        &'a self,
        positions: &'a [Position],
    ) -> Result<(Vec<Sample>, Vec<Decoder<'a>>), Error> {
        Ok(self
            .map(positions, |position| games::encode(position, self.spec()))?
            .into_iter()
            .unzip())
    }

    fn map<'a, T: Sync, U: Send>(
        &self,
        items: &'a [T],
        work: impl Fn(&'a T) -> Result<U, Error> + Send + Sync,
    ) -> Result<Vec<U>, Error> {
        let start = || Threads::start(self.0.threads).ok();
        let share = self.0.threads > 1 && items.len() >= WORTH_SHARING;
        match share.then(|| self.0.helpers.get_or_init(start)) {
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
