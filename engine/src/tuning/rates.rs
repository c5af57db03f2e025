//! What a device can do outside a network, for a benchmark to compare with.

use std::fmt;
use std::time::Duration;

use clforge_tune::{Journal, Search};
use serde::Serialize;

use super::{runner, tasks};
use crate::backend::opencl::{Choices, GemmShape, GemmTask, Gpu, gemm_shapes};
use crate::select::{self, Settings, Watched};
use crate::{Error, Model, Options, Precision};

/// Smaller GEMMs are too short to time.
const LEAST_SHARE: f64 = 0.01;
const BUDGET_EACH: Duration = Duration::from_secs(2);

/// The rate of an `m` by `k` matrix times a `k` by `n` one, with a layer's usual epilogue.
#[derive(Debug, Serialize)]
pub struct Gemm {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    pub flops_per_second: f64,
}

#[derive(Debug, Serialize)]
pub struct Gemms {
    pub device: String,
    pub gemm: Vec<Gemm>,
}

/// Tunes and times a network's GEMMs as plain fp32 GEMMs. A convolution's `k` covers
/// all its taps.
pub fn gemm(model: &Model, options: &Options, batch: usize) -> Result<Gemms, Error> {
    let settings = Settings::new(options)?;
    let device = select::devices(options.device.as_deref(), &settings)?.remove(0);
    let (graph, precision) = (&model.network().graph, Precision::Fp32);
    let choices = Choices::untuned(precision, settings.kernels);
    let mut search = Search::default();
    search.budget = BUDGET_EACH;
    let mut runner = runner::in_process(&device, options, &settings);
    let mut gemm: Vec<Gemm> = Vec::new();
    for (shape, share) in gemm_shapes(graph)? {
        let (k, n) = (shape.size * shape.size * shape.depth, shape.columns);
        if share < LEAST_SHARE || gemm.iter().any(|known| (known.k, known.n) == (k, n)) {
            continue;
        }
        let shape = GemmShape { size: 1, depth: k, columns: n, pairs: false };
        let (board, tensor_cores, no_winograd) = (graph.board, false, false);
        let task = GemmTask { shape, board, batch, precision, tensor_cores, no_winograd };
        let tasks = [tasks::for_gemm(&task, &device, &choices)];
        let mut results = search.run(&tasks, &mut runner, &mut Journal::in_memory(), &mut |_| true);
        let result = results.tasks.remove(0);
        let none = || Error::Tuning(format!("no kernel computes {shape}: {}", result.rejected));
        let seconds = result.fastest.as_ref().ok_or_else(none)?.seconds;
        let m = task.rows();
        gemm.push(Gemm { m, n, k, flops_per_second: shape.flops() * m as f64 / seconds });
    }
    Ok(Gemms { device: device.name(), gemm })
}

/// The rate of a loop of bare arithmetic, on the units that a network in `precision` runs on.
pub fn peak_flops(options: &Options, precision: Precision) -> Result<f64, Error> {
    let settings = Settings::new(options)?;
    let device = select::devices(options.device.as_deref(), &settings)?.remove(0);
    let choices = Choices::best(&device, precision, settings.kernels);
    let mut thread =
        Watched::start(settings.deadline, move |pulse| Gpu::open(device, None, pulse))?;
    Ok(thread.call(move |gpu| gpu.clone()?.peak_flops(&choices))??)
}

impl fmt::Display for Gemms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "fp32 GEMMs on {}", self.device)?;
        self.gemm.iter().try_for_each(|Gemm { m, n, k, flops_per_second }| {
            writeln!(f, "  m {m:6}  n {n:5}  k {k:5}  {:9.1} GFLOP/s", flops_per_second / 1e9)
        })
    }
}
