//! One tuning run: the search, the saving of its results, and a check of the whole network.

use std::process::Command;
use std::time::{Duration, Instant};

use clforge_tune::{Journal, Reason, Record, Results, Runner, Search, Store, Worker};

use super::{Tuned, runner, tasks};
use crate::backend::opencl::{Choices, Class, Device};
use crate::backend::select::{self, Settings, Winners};
use crate::formats::Network;
use crate::{BackendKind, Error, Options, Precision};

pub struct Tuner<'a> {
    pub options: &'a Options,
    pub budget: Option<Duration>,
    /// The batch sizes to tune for. With none, it takes those usual for the device.
    pub batches: Vec<usize>,
    pub most_candidates: usize,
    /// Starts a process that calls [`serve`](super::serve). Without one, candidates run here.
    pub worker: Option<&'a dyn Fn() -> Command>,
}

impl<'a> Tuner<'a> {
    pub fn new(options: &'a Options) -> Self {
        let most_candidates = Search::default().most_candidates;
        Self { options, budget: None, batches: Vec::new(), most_candidates, worker: None }
    }

    /// Tunes the best precision, and the next one too if the network does not pass in the first.
    pub fn run(
        &self,
        network: &Network,
        progress: &mut dyn FnMut(f32, &str) -> bool,
    ) -> Result<Tuned, Error> {
        let started = Instant::now();
        let settings = Settings::new(self.options)?;
        let device = select::devices(self.options.device.as_deref(), &settings)?.remove(0);
        let (key, cache) = (device.key(), self.options.cache_dir.as_deref());
        let journal = cache.map(|cache| cache.join("journals").join(key.file_stem()));
        let mut journal = journal.map_or_else(Journal::in_memory, |path| Journal::open(&path));
        let mut store = cache.map(Store::new);
        let stored = store.as_mut().and_then(|store| store.find(&key));
        let record = stored.filter(|record| record.key == key).unwrap_or(Record::new(key));
        let mut tuned = Tuned::new(record, journal.trials());

        let mut done = 0.0_f32;
        for &precision in device.precisions(self.options.precision) {
            let mut report = |fraction: f32, step: &str| {
                done = done.max(fraction);
                progress(done, step)
            };
            let choices = Choices::best(&device, precision, settings.kernels);
            let context = (&device, &settings, &choices);
            let results = self.search(network, context, &mut journal, &mut tuned, &mut report)?;
            tuned.add(precision, results);
            if let Some(store) = &mut store {
                tuned.save(store);
            }
            if !report(1.0, "checking the whole network") {
                return Err(Error::Cancelled);
            }
            if self.check(network, &device, &settings, &mut tuned) == Some(precision) {
                break;
            }
        }
        tuned.warnings.extend(journal.warning().map(str::to_owned));
        journal.clear();
        tuned.seconds = started.elapsed().as_secs_f64();
        Ok(tuned)
    }

    fn search(
        &self,
        network: &Network,
        (device, settings, choices): (&Device, &Settings, &Choices),
        journal: &mut Journal,
        tuned: &mut Tuned,
        progress: &mut dyn FnMut(f32, &str) -> bool,
    ) -> Result<Results, Error> {
        let usual = self.batches.is_empty().then(|| tasks::usual_batches(device));
        let tasks =
            tasks::for_graph(&network.graph, device, choices, usual.unwrap_or(&self.batches))?;
        let worker = self.worker.and_then(|command| {
            let warn = |error| tuned.warnings.push(format!("tuning without a worker: {error}"));
            let mut command = command();
            command.env(runner::DEVICE_VARIABLE, device.key().file_stem());
            Worker::start(command, settings.deadline).map_err(warn).ok()
        });
        let has_worker = worker.is_some();
        let mut runner: Box<dyn Runner> = match worker {
            Some(worker) => Box::new(worker),
            None => Box::new(runner::in_process(device, self.options, settings)),
        };
        let usual = Duration::from_secs(if device.class() == Class::Desktop { 6 } else { 60 });
        let mut search = Search::default();
        search.budget = self.budget.unwrap_or(usual);
        search.most_candidates = self.most_candidates;
        search.barred = tuned.record.barred.clone();
        let mut results = search
            .run(&tasks, &mut *runner, journal, &mut |now| progress(now.fraction as f32, now.task));
        // A worker's crashes are seen as such, so an interruption was most likely the user's: it
        // costs the candidate this search, and no later one.
        results.harmful.retain(|_, reason| !has_worker || *reason != Reason::Interrupted);
        if results.cancelled { Err(Error::Cancelled) } else { Ok(results) }
    }

    /// Starts the engine as a later run would. Gives the precision, unless only the safe kernels
    /// work, or none.
    fn check(
        &self,
        network: &Network,
        device: &Device,
        settings: &Settings,
        tuned: &mut Tuned,
    ) -> Option<Precision> {
        let options = Options { backend: Some(BackendKind::OpenCl), ..self.options.clone() };
        let settings =
            Settings { winners: Winners::Given(tuned.record.clone()), ..settings.clone() };
        let selected = select::select_among(network, &options, settings, Ok(vec![device.clone()]));
        tuned.kernels = None;
        let mut selected = selected.map_err(|error| tuned.warnings.push(error.0)).ok()?;
        tuned.warnings.extend(selected.take_notes());
        let status = selected.status();
        tuned.kernels.clone_from(&status.kernels);
        (!status.uses("safe")).then_some(status.precision)
    }
}
