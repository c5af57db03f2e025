//! Trying one candidate: building it, checking its answer, and only then timing it.

use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use clforge_tune::{Config, Job, Outcome, Reason, Runner, fingerprint, sample};

use crate::Options;
use crate::backend::cpu::Cpu;
use crate::backend::opencl::{
    Choices, Class, Device, Exercise, Failure, GemmTask, Gpu, Kernels, Pulse, Result, Session,
    Tile, compare, random_samples,
};
use crate::backend::{Backend, Batch, Logits, Sample};
use crate::graph::Size;
use crate::select::{Settings, Watched, tripwire};

/// Seconds that one launch may be expected to take. Watchdogs wake at about two.
const LONGEST_LAUNCH: f64 = 0.5;
/// Seconds that one timing should last, so that starting and stopping it count for little.
const TIMING: f64 = 1e-3;
const MOST_REPEATS: f64 = 50.0;

/// One layer of a task's shape, ready for any tile.
struct Trial {
    task: GemmTask,
    /// A few samples with the CPU's answers. They run the very program that is timed.
    checking: (Session, Vec<Sample>, Vec<Logits>),
    /// One pass of the task's batch, already on the device.
    timing: Option<(Session, Vec<Sample>)>,
}

impl Trial {
    fn new(gpu: &Rc<Gpu>, task: GemmTask) -> Result<Self> {
        let graph = Exercise::layer(&task.shape, task.board);
        let small = Size { width: task.board.width.min(5), height: task.board.height.min(3) };
        let samples = random_samples(&graph, &[task.board, small], 1);
        let expected =
            Cpu::new(graph.clone(), Some(1)).and_then(|mut cpu| cpu.run(Batch(&samples)));
        let expected = expected.map_err(|error| Failure::new(Reason::Unsupported, error.0))?;
        let choices = Choices::best(&gpu.device, task.precision, Kernels::All);
        let session = Session::new(gpu.clone(), graph.clone(), choices.clone())?;
        let mut trial = Self { task, checking: (session, samples, expected), timing: None };
        // A broken `half` is no fault of the candidates'.
        if choices.half_type && trial.check(Tile::SAFE).is_err() {
            trial.checking.0 =
                Session::new(gpu.clone(), graph, Choices { half_type: false, ..choices })?;
        }
        Ok(trial)
    }

    fn check(&mut self, tile: Tile) -> Result<()> {
        let (checker, samples, expected) = &mut self.checking;
        checker.force(tile);
        checker.scrub()?;
        let mut pairs = checker.run(Batch(samples))?.into_iter().zip(expected);
        pairs.try_for_each(|(answer, expected)| {
            compare(&answer, expected, self.task.precision).map(drop)
        })
    }

    fn seconds(&mut self, tile: Tile, cutoff: Option<f64>, class: Class) -> Result<f64> {
        self.check(tile)?;
        let (checker, samples, _) = &mut self.checking;

        // The time of one sample tells whether a whole batch is safe to launch, and worth it.
        let (lone, count) = (&samples[..1], self.task.batch);
        let count = count.min(checker.longest_pass(self.task.board));
        checker.load(Batch(lone))?;
        let alone = sample(Some(LONGEST_LAUNCH), || checker.time(Batch(lone), 1))?;
        if class != Class::Cpu && count > 1 && alone * count as f64 > LONGEST_LAUNCH {
            return Err(Failure::new(Reason::TooSlow, format!("one sample takes {alone:.3} s")));
        }
        if cutoff.is_some_and(|cutoff| alone > cutoff + TIMING / 10.0) {
            return Ok(alone * count as f64);
        }

        let (timer, batch) = match &mut self.timing {
            Some(timing) => timing,
            empty => {
                let (mut timer, batch) = (checker.sibling()?, vec![lone[0].clone(); count]);
                timer.force(tile);
                timer.load(Batch(&batch))?;
                empty.insert((timer, batch))
            }
        };
        timer.force(tile);
        let repeats = (TIMING / timer.time(Batch(batch), 1)?).clamp(1.0, MOST_REPEATS) as usize;
        sample(cutoff, || timer.time(Batch(batch), repeats))
    }
}

/// Runs jobs on the thread that it was made on, and trusts the driver to return.
struct Direct {
    device: Result<Device>,
    cache: Option<PathBuf>,
    pulse: Pulse,
    trial: Option<Trial>,
    gpu: Option<Rc<Gpu>>,
}

impl Direct {
    fn release(&mut self) {
        if let Some(gpu) = self.gpu.take() {
            let device = gpu.device.clone();
            tripwire::release(self.cache.as_deref(), &device, (self.trial.take(), gpu));
        }
    }

    fn seconds(&mut self, job: &Job) -> Result<f64> {
        let senseless = || Failure::new(Reason::Unsupported, "the job makes no sense");
        let task = GemmTask::parse(&job.task).ok_or_else(senseless)?;
        let tile = Tile::from_config(&job.config).ok_or_else(senseless)?;
        let gpu = match self.gpu.take() {
            Some(gpu) => gpu,
            None => Gpu::open(self.device.clone()?, self.cache.as_deref(), self.pulse.clone())?,
        };
        let gpu = self.gpu.insert(gpu);
        let trial = match self.trial.take().filter(|trial| trial.task == task) {
            Some(trial) => trial,
            None => Trial::new(gpu, task)?,
        };
        let trial = self.trial.insert(trial);
        let seconds = trial.seconds(tile, job.cutoff, gpu.device.class())?;
        // Those likely to be the fastest are kept compiled, for the first start after tuning.
        if job.cutoff.is_none_or(|cutoff| seconds < cutoff) {
            trial.checking.0.settle_binaries(true);
        }
        Ok(seconds)
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        self.release();
    }
}

impl Runner for Direct {
    fn run(&mut self, job: &Job) -> Outcome {
        self.seconds(job).map_or_else(
            |Failure { reason, text }| {
                // A failed launch can leave a context that fails everything after it.
                if reason == Reason::LaunchFailed {
                    self.release();
                }
                Outcome::Rejected(reason, text)
            },
            Outcome::Seconds,
        )
    }
}

/// The name of the tripwire that [`in_process`] sets around a candidate.
pub fn step(config: &Config) -> String {
    format!("candidate {}", fingerprint([config.to_string()]))
}

/// A runner for a process that has no worker. It outlives a hang, though not a crash.
pub fn in_process(device: &Device, options: &Options, settings: &Settings) -> impl Runner + use<> {
    let (device, cache, deadline) = (device.clone(), options.cache_dir.clone(), settings.deadline);
    let mut kept: Option<Watched<Direct>> = None;
    move |job: &Job| {
        let (device, cache, job) = (Ok(device.clone()), cache.clone(), job.clone());
        let make = move |pulse| Direct { device, cache, pulse, trial: None, gpu: None };
        let thread = kept.take().map_or_else(|| Watched::start(deadline, make), Ok);
        let outcome = thread.and_then(|mut thread| {
            thread.pulse.stop_at(job.until);
            let outcome = thread.call(move |direct| {
                let device = direct.device.as_ref().map_err(Failure::clone)?;
                let _wire = tripwire::set(direct.cache.as_deref(), device, &step(&job.config))?;
                Ok(direct.run(&job))
            })?;
            kept = Some(thread);
            outcome
        });
        outcome.unwrap_or_else(|Failure { reason, text }| Outcome::Rejected(reason, text))
    }
}

/// Makes this process a tuner's worker until its standard input closes. `key` names the tuner's
/// device among those that `options` select, lest it measure another.
pub fn serve(options: Options, key: String) -> io::Result<()> {
    let same = move |device: &Device| key == device.key().file_stem();
    let missing =
        || Failure::new(Reason::Unsupported, "the worker does not see the tuner's device");
    clforge_tune::serve(move || Direct {
        device: Device::ranked(options.device.as_deref())
            .and_then(|devices| devices.into_iter().find(same).ok_or_else(missing)),
        cache: options.cache_dir,
        pulse: Pulse::default(),
        trial: None,
        gpu: None,
    })
}
