//! One tuning run: the search, the saving of its results, and a check of the whole network.

use std::process::Command;
use std::time::{Duration, Instant};

use clforge_tune::{Journal, Record, Runner, Search, Store, Worker};

use super::{Tuned, runner, tasks};
use crate::backend::opencl::{Choices, Class, Device};
use crate::formats::Network;
use crate::select::{self, Settings, Tuning, tripwire};
use crate::{BackendKind, Error, Options, Precision, backend};

/// Where there are two precisions, the part of the time that the first gets before they are compared.
const TRIAL: f64 = 0.4;
/// The part of a time limit that is kept for a check of the whole network.
const CHECK: f64 = 0.25;

pub struct Tuner<'a> {
    pub options: &'a Options,
    pub budget: Option<Duration>,
    /// Whether a `budget` above zero is for the whole run, and not for the search alone.
    pub is_limit: bool,
    /// The batch sizes to tune for. With none, it takes those usual for the device.
    pub batches: Vec<usize>,
    pub most_candidates: usize,
    /// Starts a process that calls [`serve`](super::serve) with the one argument that is added to it.
    /// Without one, candidates run here.
    pub worker: Option<&'a dyn Fn() -> Command>,
}

impl<'a> Tuner<'a> {
    pub fn new(options: &'a Options) -> Self {
        let most_candidates = Search::default().most_candidates;
        Self {
            options,
            budget: None,
            is_limit: true,
            batches: Vec::new(),
            most_candidates,
            worker: None,
        }
    }

    /// Tunes the most promising precision for a while, and then the one that the engine takes.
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
        let mut record = store.as_mut().map_or(Record::new(key.clone()), |store| store.own(&key));
        let crashed = journal.interrupted().filter(|config| {
            cache.is_some_and(|cache| tripwire::is_tripped(cache, &device, &runner::step(config)))
        });
        record.blocked.extend(crashed.cloned());
        let mut tuned = Tuned::new(record, journal.trials());
        let mut runner = self.runner(&device, &settings, &mut tuned);

        let usual = Duration::from_secs(if device.class() == Class::Desktop { 6 } else { 60 });
        let budget = self.budget.unwrap_or(usual);
        let is_limit = self.is_limit && self.budget.is_some_and(|budget| !budget.is_zero());
        let at = |part: f64| started.checked_add(budget.mul_f64(part)).filter(|_| is_limit);
        let precisions = device.precisions(self.options.precision);
        let rounds: &[_] =
            if precisions.len() > 1 { &[(0.0, TRIAL), (TRIAL, 1.0)] } else { &[(0.0, 1.0)] };
        let (mut precision, mut reserve, mut done) = (precisions[0], CHECK, 0.0_f32);
        for &(from, to) in rounds {
            let is_spent = budget.is_zero() || at(1.0).is_some_and(|end| Instant::now() >= end);
            let is_done = if is_limit { tuned.has_result() } else { precision == tuned.precision };
            if from > 0.0 && is_spent && is_done {
                break;
            }
            let mut report = |fraction: f64, step: &str| {
                done = done.max((from + (to - from) * fraction) as f32);
                progress(done, step)
            };
            let mut search = Search::default();
            let search_end = to.min(1.0 - reserve);
            search.budget = at(search_end).map_or(budget.mul_f64(to - from), |end| {
                end.saturating_duration_since(Instant::now())
            });
            let round_end = at((to + CHECK + CHECK).min(1.0));
            (search.until, search.most_candidates) = (round_end, self.most_candidates);
            search.blocked = tuned.record.blocked.clone();
            let choices = Choices::best(&device, precision, settings.kernels);
            let usual = self.batches.is_empty().then(|| tasks::usual_batches(&device));
            let batches = usual.unwrap_or(&self.batches);
            let tasks = tasks::for_graph(&network.graph, &device, &choices, batches)?;
            let results = search
                .run(&tasks, &mut *runner, &mut journal, &mut |now| report(now.fraction, now.task));
            if results.cancelled {
                return Err(Error::Cancelled);
            }
            let before = tuned.record.clone();
            tuned.add(precision, results);
            if let Some(store) = &mut store {
                tuned.save(store);
            }
            if !report(1.0, "checking the whole network") {
                return Err(Error::Cancelled);
            }
            if tuned.checked && tuned.record == before {
                continue;
            }
            let (checking, settings) =
                (Instant::now(), Settings { until: round_end, ..settings.clone() });
            match self.check(network, &device, &settings, &mut tuned) {
                Some(taken) => precision = taken,
                None if tuned.checked || !tuned.has_result() => {
                    precision = precisions[precisions.len() - 1]
                }
                None => {}
            }
            reserve = reserve.min(checking.elapsed().div_duration_f64(budget));
        }
        if done < 1.0 && !progress(1.0, "checking the whole network") {
            return Err(Error::Cancelled);
        }
        tuned.warnings.extend(journal.warning().map(str::to_owned));
        if tuned.file.is_some() {
            journal.clear();
        }
        tuned.seconds = started.elapsed().as_secs_f64();
        if at(1.0 + CHECK).is_some_and(|end| Instant::now() > end) {
            let why = "a first candidate and a call that is in the driver are let finish";
            tuned.warnings.push(format!("it took {:.1} s, since {why}", tuned.seconds));
        }
        Ok(tuned)
    }

    fn runner(&self, device: &Device, settings: &Settings, tuned: &mut Tuned) -> Box<dyn Runner> {
        let worker = self.worker.and_then(|command| {
            let warn = |error| tuned.warnings.push(format!("tuning without a worker: {error}"));
            let mut command = command();
            command.arg(device.key().file_stem());
            Worker::start(command, settings.deadline).map_err(warn).ok()
        });
        match worker {
            Some(worker) => Box::new(worker),
            None => Box::new(runner::in_process(device, self.options, settings)),
        }
    }

    /// Starts the engine as a later run would. Gives the precision, unless only the safe kernels
    /// work, or none, or the time runs out.
    fn check(
        &self,
        network: &Network,
        device: &Device,
        settings: &Settings,
        tuned: &mut Tuned,
    ) -> Option<Precision> {
        let in_time = || settings.until.is_none_or(|until| Instant::now() < until);
        (tuned.kernels, tuned.checked) = (None, false);
        if !in_time() {
            return None;
        }
        let mut options = Options { backend: None, ..self.options.clone() };
        options.backend = (!select::prefers_cpu(device, &options)).then_some(BackendKind::OpenCl);
        let settings = Settings { tuning: Tuning::Given(tuned.record.clone()), ..settings.clone() };
        let selected = select::select_among(network, &options, settings, Ok(vec![device.clone()]));
        let selected = selected.and_then(|it| match &it.status().fallback {
            Some(why) => Err(backend::Error(why.clone())),
            None => Ok(it),
        });
        tuned.checked = selected.is_ok() || in_time();
        let mut selected = Some(selected).filter(|_| tuned.checked)?;
        let notes =
            selected.as_mut().map_or_else(|error| vec![error.0.clone()], |it| it.take_notes());
        tuned.warnings.retain(|old| !notes.contains(old));
        tuned.warnings.extend(notes);
        let selected = selected.ok()?;
        let status = selected.status();
        tuned.kernels.clone_from(&status.kernels);
        (!status.uses("safe")).then_some(status.precision)
    }
}
