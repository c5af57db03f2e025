//! Choosing compilers, and running them on what the cache does not know.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::debian::Fetch;
use super::gpus::{Gpu, Maker};
use super::listing::Listing;
use super::mesa::Mesa;
use super::programs::Program;
use super::rocm::{Clang, radeons};
use crate::support::cache::{self, Cache};
use crate::support::console::Usage;
use crate::support::{meter, process, progress};

/// Raised when a cached [`Outcome`] would now come out otherwise.
const RESULTS: u32 = 4;
pub const DEADLINE: u32 = 600;

/// What became of one program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Built(Built),
    /// With the compiler's log.
    Refused(String),
    Crashed(String),
    Late(Duration),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Built {
    pub kernels: Vec<Listing>,
    pub local_mem_limit: u64,
    /// Whether it built only with `mad` in the place of `fma`.
    pub has_fma_replaced: bool,
}

impl Outcome {
    /// The compiler finished, but its listing is not as expected.
    pub fn unreadable(why: &anyhow::Error) -> Self {
        Self::Crashed(format!("clforge cannot read what it printed: {why:#}"))
    }

    /// Why it did not build, in one line.
    pub fn complaint(&self) -> Option<String> {
        match self {
            Self::Built(_) => None,
            Self::Late(limit) => Some(format!("the compiler did not finish within {limit:?}")),
            Self::Refused(log) | Self::Crashed(log) => {
                let error = log.lines().find(|line| line.contains("error"));
                Some(error.or(log.lines().next()).unwrap_or_default().to_owned())
            }
        }
    }
}

#[derive(Clone)]
enum Tool {
    Clang(Clang),
    Mesa(Mesa),
}

/// One compiler for one GPU.
pub struct Compiler {
    pub gpu: &'static Gpu,
    pub maker: Maker,
    pub version: String,
    tool: Tool,
}

impl Compiler {
    pub fn of_clang(clang: &Clang, gpu: &'static Gpu) -> Self {
        let (version, tool) = (clang.version.clone(), Tool::Clang(clang.clone()));
        Self { gpu, maker: Maker::Rocm, version, tool }
    }

    /// One for each of `gpus`: `only` that maker's, or else its first.
    pub fn choose(
        gpus: &[&'static Gpu],
        only: Option<Maker>,
        rocm: Option<&str>,
        fetch: Fetch,
    ) -> Result<Vec<Self>> {
        let makers = |gpu: &Gpu| gpu.makers().filter(move |it| only.is_none_or(|only| only == *it));
        if let Some((gpu, only)) = gpus.iter().find(|gpu| makers(gpu).count() == 0).zip(only) {
            bail!(Usage(format!("{} has no compiler for {}", only.name(), gpu.name)));
        }
        let (cache, mut clang, mut chosen) = (Cache::open()?, None, Vec::new());
        let mut mesas = Vec::new();
        for (&gpu, maker) in gpus.iter().filter_map(|gpu| Some((gpu, makers(gpu).next()?))) {
            chosen.push(match (maker, &mut clang) {
                (Maker::Mesa, _) => {
                    // Several GPUs share a folder, which is renewed once.
                    let arch = Mesa::arch(gpu.family)?;
                    let fetch =
                        if mesas.contains(&arch) { fetch.min(Fetch::Missing) } else { fetch };
                    mesas.push(arch);
                    let mesa = Mesa::get(arch, &cache, fetch)?;
                    Self { gpu, maker, version: mesa.version(), tool: Tool::Mesa(mesa) }
                }
                (Maker::Rocm, Some(clang)) => Self::of_clang(clang, gpu),
                (Maker::Rocm, none) => {
                    Self::of_clang(none.insert(clang_for(gpus, rocm, &cache, fetch)?), gpu)
                }
            });
        }
        Ok(chosen)
    }

    fn entry(&self, digest: &str) -> String {
        let (release, Self { gpu, version, .. }) = (env!("CARGO_PKG_VERSION"), self);
        let libraries = match &self.tool {
            Tool::Clang(clang) => clang.libraries_stamp(),
            Tool::Mesa(_) => String::new(),
        };
        let all = format!("{release} {RESULTS} {} {version} {libraries} {digest}", gpu.name);
        format!("kernels/{}", cache::key(all))
    }

    fn build(&self, programs: &[&Program], limit: Duration) -> Result<Vec<Outcome>> {
        match &self.tool {
            Tool::Mesa(mesa) => mesa.build(self.gpu, programs, limit),
            Tool::Clang(clang) => {
                programs.iter().map(|it| clang.build(self.gpu, it, limit)).collect()
            }
        }
    }
}

/// An installed one that knows only some GPUs is the last resort, so that a GPU's figures do not
/// depend on which others were asked for.
fn clang_for(gpus: &[&Gpu], rocm: Option<&str>, cache: &Cache, fetch: Fetch) -> Result<Clang> {
    let installed = Clang::installed(rocm)?;
    let asked = Vec::from_iter(radeons().into_iter().filter(|gpu| gpus.contains(gpu)));
    let able = installed.filter(|clang| asked.iter().all(|gpu| clang.gpus.contains(gpu)));
    match (able, rocm) {
        (Some(clang), _) if rocm.is_some() || clang.gpus == radeons() => Ok(clang),
        (_, Some(rocm)) => bail!("`--rocm {rocm}` has no clang for all of these GPUs: -v says why"),
        (None, None) => Clang::debians(cache, fetch),
        (Some(old), None) if fetch == Fetch::Never => Clang::debians(cache, fetch).or(Ok(old)),
        (Some(_), None) => Clang::debians(cache, fetch),
    }
}

/// For each program, the outcome of each compiler. `limit` is for one program on one GPU.
pub fn compile(
    compilers: &[Compiler],
    programs: &[Program],
    limit: Duration,
) -> Result<Vec<Vec<Outcome>>> {
    let cache = Cache::open()?;
    cache.trim()?;
    let digests = Vec::from_iter(programs.iter().map(Program::digest));
    let entry =
        |compiler: &Compiler, program: usize| Some(compiler.entry(digests[program].as_ref()?));
    let known = |compiler: &Compiler, program: usize| {
        if let Err(error) = programs[program].words() {
            return Some(Outcome::Refused(error.to_string()));
        }
        let file = cache.get(&entry(compiler, program)?)?.join("outcome.json");
        serde_json::from_slice(&fs::read(file).ok()?).ok()
    };
    let row = |program| Vec::from_iter(compilers.iter().map(|compiler| known(compiler, program)));
    let mut outcomes = Vec::from_iter((0..programs.len()).map(row));

    let mut batches = Vec::new();
    for (index, compiler) in compilers.iter().enumerate() {
        let open = Vec::from_iter((0..programs.len()).filter(|&it| outcomes[it][index].is_none()));
        let size = if compiler.maker == Maker::Mesa { Mesa::batch(compiler.gpu) } else { 1 };
        batches.extend(open.chunks(size).enumerate().map(|(turn, it)| (turn, index, it.to_vec())));
    }
    // Each compiler's first batch comes first: a later one would wait for its start.
    batches.sort();
    let total: usize = batches.iter().map(|(_, _, batch)| batch.len()).sum();
    if total > 0 {
        let cached = programs.len() * compilers.len() - total;
        progress::status("Compiling", format_args!("kernels: {total} builds, and {cached} cached"));
    }
    let (next, done) = (AtomicUsize::new(0), AtomicUsize::new(0));
    let work = |_| {
        let mut results = Vec::new();
        while let Some((_, index, batch)) = batches.get(next.fetch_add(1, Ordering::Relaxed)) {
            let compiler = &compilers[*index];
            let built =
                compiler.build(&Vec::from_iter(batch.iter().map(|&it| &programs[it])), limit);
            let built = built.inspect_err(|_| next.store(batches.len(), Ordering::Relaxed))?;
            for (&program, outcome) in batch.iter().zip(built) {
                let lasts = matches!(outcome, Outcome::Built(_) | Outcome::Refused(_));
                if let Some(entry) = entry(compiler, program).filter(|_| lasts) {
                    let json = serde_json::to_vec(&outcome)?;
                    cache
                        .get_or_fill(&entry, |it| Ok(fs::write(it.join("outcome.json"), json)?))?;
                }
                results.push((program, *index, outcome));
            }
            done.fetch_add(batch.len(), Ordering::Relaxed);
        }
        anyhow::Ok(results)
    };
    let state = || format!("{} of {total} builds", done.load(Ordering::Relaxed));
    let workers = std::thread::available_parallelism().map_or(1, usize::from);
    for results in meter::during(state, || process::all_at_once(0..workers, work)) {
        for (program, index, outcome) in results? {
            outcomes[program][index] = Some(outcome);
        }
    }
    let whole =
        |row: Vec<Option<_>>| row.into_iter().map(|it| it.expect("was in a batch")).collect();
    Ok(outcomes.into_iter().map(whole).collect())
}
