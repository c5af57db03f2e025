//! The comparisons. In each, the engine and its peer take turns, so that both meet the same load.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clforge::internal::progress;

use super::engine::{self, Backend, Engine, Gemms, Ran, Rate};
use super::katago::{KataGo, Running};
use super::row::{Results, Row, Side, Unit, Work};
use super::{clblast, first_answer};

pub const ENGINE: &str = "clforge-engine";

pub struct Bench {
    pub engine: Engine,
    pub katago: Option<KataGo>,
    pub clblast: Option<PathBuf>,
    pub lc0: Option<PathBuf>,
    /// Of each search, and how many positions a turn searches.
    pub visits: u32,
    pub positions: u32,
    /// The game that they are from, which the first network plays.
    pub game: Vec<String>,
    /// Whether the engine is tuned before it is timed.
    pub tunes: bool,
    pub rounds: u32,
    pub seconds: f64,
    pub profile: bool,
    /// The networks that the engine has been tuned for, with and without the portable switch.
    pub tuned: HashSet<(PathBuf, bool)>,
}

impl Bench {
    /// A work that fails does not stop the others.
    pub fn run(&mut self, works: &[Work], models: &[PathBuf], batches: &[u32]) -> Results {
        let mut results = Results::default();
        for (work, model) in works.iter().flat_map(|&work| models.iter().map(move |it| (work, it)))
        {
            let batched = !matches!(
                work,
                Work::Tuning
                    | Work::FirstAnswer
                    | Work::Search
                    | Work::Move
                    | Work::FirstMove
                    | Work::Overhead
            );
            for &batch in if batched { batches } else { &[1] } {
                let mut title = format!("{}, {}", describe(work), short_name(model));
                if batched {
                    title += &format!(", batch {batch}");
                }
                progress::status("Measuring", &title);
                match self.measure(work, model, batch) {
                    Ok(rows) => results.rows.extend(rows.into_iter().map(|row| {
                        let part = match (work, row.unit) {
                            (_, Unit::Megabytes) => ", memory",
                            (Work::Search, Unit::Evaluations) => ", evaluations",
                            _ => "",
                        };
                        progress::status("Measured", row.cells().join("  "));
                        Row { title: format!("{title}{part}"), ..row }
                    })),
                    Err(error) => results.failures.push(format!("{title}: {error:#}")),
                }
            }
        }
        results
    }

    fn measure(&mut self, work: Work, model: &Path, batch: u32) -> Result<Vec<Row>> {
        let engine = Engine { portable: work == Work::Portable, ..self.engine.clone() };
        let tunes_first = work == Work::Untuned
            || self.tunes && !matches!(work, Work::Tuning | Work::FirstAnswer | Work::Threads);
        let tuning = (model.to_owned(), engine.portable);
        if tunes_first && engine.backend == Backend::Opencl && !self.tuned.contains(&tuning) {
            engine::read::<Ran>(&mut engine.tune(model))?;
            self.tuned.insert(tuning);
        }
        let row = match work {
            Work::Rate | Work::Portable => self.rate(work, &engine, model, batch)?,
            Work::Gemm => self.gemm(model, batch)?,
            Work::Tuning => self.tuning(model)?,
            Work::Untuned => {
                let empty = tempfile::tempdir()?;
                let untuned = engine.caching_in(empty.path());
                self.own(work, [&untuned, &engine], "tuned", model, batch)?
            }
            Work::Threads => {
                let single = Engine { threads: 1, ..engine.clone() };
                let mut row = self.own(work, [&engine, &single], "one thread", model, batch)?;
                row.notes.push(format!("{} threads", engine.threads));
                row
            }
            Work::FirstAnswer => return self.first_answer(model),
            Work::Search | Work::Move => return self.search(work, model),
            Work::FirstMove => self.first_move(model)?,
            Work::Overhead => self.overhead(model)?,
        };
        Ok(vec![row])
    }

    fn start_katago(&self, like: &Engine, model: &Path, batch: u32) -> Result<Option<Running>> {
        self.katago.as_ref().map(|katago| katago.start(like, model, batch)).transpose()
    }

    fn rate(&self, work: Work, engine: &Engine, model: &Path, batch: u32) -> Result<Row> {
        let mut katago = self.start_katago(engine, model, batch)?;
        let (mut ours, mut theirs) = (Vec::<Rate>::new(), Vec::new());
        for round in 0..self.rounds {
            let mut command = engine.bench(model, batch, self.seconds);
            if round == 0 {
                command.arg("--peak").args(self.profile.then_some("--profile"));
            }
            ours.push(engine::read(&mut command)?);
            if let Some(katago) = &mut katago {
                require_same_device(katago, &ours[0].device)?;
                theirs.push(katago.sample(self.seconds)?);
            }
        }
        let side = Side::new(ENGINE, ours.iter().map(|it| it.evals_per_second).collect());
        let peer = katago.as_ref().map(|katago| {
            Side::new(&katago.name, theirs.iter().map(|sample| sample.rate).collect())
        });
        let first = ours.swap_remove(0);
        let mut row = Row::new(work, &first.device, Unit::Evaluations, side, peer);
        let flops = row.engine.median * first.flops_per_evaluation;
        row.share_of_peak = first.peak_flops.map(|peak| flops / peak);
        row.profile = first.profile;
        row.notes.push(first.precision);
        if let Some(katago) = katago {
            let batches = Side::new("", theirs.iter().map(|sample| sample.mean_batch).collect());
            row.notes.push(format!("peer: {}, batch {:.1}", katago.arithmetic(), batches.median));
        }
        Ok(row)
    }

    /// The engine set up in one way against the engine set up in another.
    fn own(
        &self,
        work: Work,
        pair: [&Engine; 2],
        peer: &str,
        model: &Path,
        batch: u32,
    ) -> Result<Row> {
        let (mut samples, mut device) = ([Vec::new(), Vec::new()], String::new());
        for _ in 0..self.rounds {
            for (engine, samples) in pair.iter().zip(&mut samples) {
                let rate: Rate = engine::read(&mut engine.bench(model, batch, self.seconds))?;
                samples.push(rate.evals_per_second);
                device = rate.device;
            }
        }
        let [ours, theirs] = samples;
        let (ours, theirs) = (Side::new(ENGINE, ours), Side::new(peer, theirs));
        Ok(Row::new(work, &device, Unit::Evaluations, ours, Some(theirs)))
    }

    /// Each side's rate over one GEMM of each of the network's shapes.
    fn gemm(&self, model: &Path, batch: u32) -> Result<Row> {
        let (mut ours, mut theirs, mut device, mut count) = (vec![], vec![], String::new(), 0);
        for _ in 0..self.rounds {
            let mut command = self.engine.bench(model, batch, self.seconds);
            let gemms: Gemms = engine::read(command.arg("--gemm"))?;
            ensure!(!gemms.gemm.is_empty(), "the engine timed no GEMM");
            let shapes: Vec<_> = gemms.gemm.iter().map(|it| [it.m, it.n, it.k]).collect();
            let flops = shapes.iter().map(|[m, n, k]| 2.0 * (m * n * k) as f64);
            let times = flops.clone().zip(&gemms.gemm).map(|(n, it)| n / it.flops_per_second);
            let gigaflops = flops.sum::<f64>() / 1e9;
            ours.push(gigaflops / times.sum::<f64>());
            if let Some(library) = &self.clblast {
                let seconds = clblast::time(library, &gemms.device, &shapes, self.seconds)?;
                theirs.push(gigaflops / seconds);
            }
            (device, count) = (gemms.device, shapes.len());
        }
        let peer = self.clblast.as_ref().map(|_| Side::new("CLBlast", theirs));
        let mut row = Row::new(Work::Gemm, &device, Unit::Gigaflops, Side::new(ENGINE, ours), peer);
        row.notes.push(format!("{count} shapes"));
        Ok(row)
    }

    /// Measured once, since KataGo takes minutes.
    fn tuning(&self, model: &Path) -> Result<Row> {
        let empty = tempfile::tempdir()?;
        let mut command = self.engine.caching_in(empty.path()).tune(model);
        let start = Instant::now();
        let ran: Ran = engine::read(command.envs(no_driver_cache(empty.path())))?;
        let ours = Side::new(ENGINE, vec![start.elapsed().as_secs_f64()]);
        let Some(katago) = self.start_katago(&self.engine, model, 1)? else {
            return Ok(Row::new(Work::Tuning, &ran.device, Unit::Seconds, ours, None));
        };
        require_same_device(&katago, &ran.device)?;
        let (seconds, now) =
            katago.tuning.context("KataGo was tuned already: use a new --state")?;
        let peer = Side::new(katago.name, vec![seconds]);
        let mut row = Row::new(Work::Tuning, &ran.device, Unit::Seconds, ours, Some(peer));
        row.notes.extend((!now).then(|| "peer: from when it first filled --state".to_owned()));
        Ok(row)
    }

    /// The engine starts with empty caches. KataGo keeps its tuning, which is a row of its own.
    fn first_answer(&self, model: &Path) -> Result<Vec<Row>> {
        let (mut ours, mut theirs, mut name) = (Vec::new(), Vec::new(), String::new());
        let scratch = tempfile::tempdir()?;
        let record = scratch.path().join("empty.sgf");
        fs::write(&record, "(;SZ[19]KM[7.5]RU[tromp-taylor])")?;
        // Also brings the network into the page cache, for both.
        let Ran { device } = engine::read(&mut self.engine.eval(model, &record))?;
        while ours.len() < self.rounds as usize {
            if let Some(katago) = self.start_katago(&self.engine, model, 1)? {
                if matches!(katago.tuning, Some((_, true))) {
                    continue;
                }
                let megabytes = first_answer::peak_megabytes(katago.gtp.id());
                let seconds = katago.first_answer_seconds;
                theirs.push(first_answer::FirstAnswer { seconds, megabytes });
                name = katago.name;
            }
            let empty = tempfile::tempdir()?;
            let mut command = self.engine.caching_in(empty.path()).eval(model, &record);
            ours.push(first_answer::measure(command.envs(no_driver_cache(empty.path())))?);
        }
        let row = |unit, figure: fn(&first_answer::FirstAnswer) -> Option<f64>| {
            let side = |name: &str, runs: &[_]| {
                let samples: Vec<_> = runs.iter().map(figure).collect::<Option<_>>()?;
                (!samples.is_empty()).then(|| Side::new(name, samples))
            };
            Some(Row::new(
                Work::FirstAnswer,
                &device,
                unit,
                side(ENGINE, &ours)?,
                side(&name, &theirs),
            ))
        };
        let rows =
            [row(Unit::Seconds, |it| Some(it.seconds)), row(Unit::Megabytes, |it| it.megabytes)];
        Ok(rows.into_iter().flatten().collect())
    }
}

pub fn require_same_device(katago: &Running, ours: &str) -> Result<()> {
    let Some(theirs) = katago.device() else { return Ok(()) };
    ensure!(
        ours.contains(&theirs) || theirs.contains(ours),
        "KataGo chose {theirs} and the engine {ours}: \
         give --device, or --katago-config openclDeviceToUse=INDEX"
    );
    Ok(())
}

/// Points the drivers' own caches of compiled kernels at an empty folder.
fn no_driver_cache(empty: &Path) -> [(&'static str, PathBuf); 3] {
    ["CUDA_CACHE_PATH", "POCL_CACHE_DIR", "XDG_CACHE_HOME"].map(|name| (name, empty.join(name)))
}

fn describe(work: Work) -> &'static str {
    match work {
        Work::Rate => "Rate",
        Work::Portable => "Portable kernels",
        Work::Gemm => "fp32 GEMM",
        Work::Tuning => "Tuning time",
        Work::Untuned => "Untuned",
        Work::FirstAnswer => "First answer",
        Work::Threads => "Threads",
        Work::Search => "Search",
        Work::Move => "A move of 100 visits",
        Work::FirstMove => "First move",
        Work::Overhead => "Search against bare batches",
    }
}

/// `b10c128` for `g170e-b10c128-s1141046784-d204142634.bin.gz`.
fn short_name(model: &Path) -> String {
    let name = model.file_name().unwrap_or_default().to_string_lossy();
    let shape = regex_lite::Regex::new(r"b\d+c\d+").expect("valid").find(&name);
    shape.map_or(&*name, |found| found.as_str()).to_owned()
}
