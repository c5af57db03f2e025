//! The CPU backend, and the plain path that is the reference for every kernel.
//!
//! A batch is cut into passes of samples of one size. Each thread takes whole passes; when there
//! are fewer passes than threads, the threads share each op instead.

/// Compiles a block with the instructions of `$simd`.
macro_rules! vectorised {
    ($simd:expr, $body:expr) => {
        $simd.enter(
            #[inline(always)]
            || $body,
        )
    };
}

mod cores;
mod kernels;
pub mod plain;
mod program;
mod simd;
#[cfg(test)]
mod tests;
mod threads;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{iter, slice};

use self::program::{Compiled, Program, Workspace};
use self::simd::{Halves, Simd, Visitor};
pub use self::threads::Threads;
use super::{Backend, Batch, Error, Logits, Sample, Timing};
use crate::Precision;
use crate::environment::CPU_INSTRUCTIONS;
use crate::graph::{Extent, Graph, Op};

/// Nothing is kept until more samples than this have come, so that one answer is quick and lean.
const FEW_SAMPLES: usize = 2;
/// The points in a pass that must also lay out weights.
const POINTS_WITHOUT_WEIGHTS: usize = 1500;

pub struct Cpu {
    graph: Arc<Graph>,
    program: Box<dyn Program>,
    precision: Precision,
    threads: Arc<Threads>,
    workspaces: Vec<Workspace>,
    samples_seen: usize,
    keeps_all_weights: bool,
    /// What may be spent on weights in the kernels' layout, where a 3x3 filter takes four or five times its size.
    pub kept_bytes: usize,
}

struct Compile<'a>(&'a Arc<Graph>);

impl Visitor for Compile<'_> {
    type Output = Box<dyn Program>;

    fn visit<S: Simd>(&self, simd: S) -> Box<dyn Program> {
        Box::new(Compiled::new(simd, None, self.0.clone()))
    }
}

impl Cpu {
    /// With `threads` as `None`, it uses [`Threads::usual`]. It computes in fp32.
    pub fn new(graph: Arc<Graph>, threads: Option<usize>) -> Result<Self, Error> {
        Self::using(None, graph, threads)
    }

    /// With the instruction set of this name, or else the fastest.
    pub fn using(
        instructions: Option<&str>,
        graph: Arc<Graph>,
        threads: Option<usize>,
    ) -> Result<Self, Error> {
        let mut programs = simd::available(&Compile(&graph));
        let names: Vec<_> = programs.iter().map(|program| program.instruction_set()).collect();
        let wanted = instructions.unwrap_or_default();
        programs.retain(|p| wanted.is_empty() || p.instruction_set().eq_ignore_ascii_case(wanted));
        let program = programs.pop().ok_or_else(|| {
            Error(format!(
                "{CPU_INSTRUCTIONS} is {wanted:?}, and this processor has: {}",
                names.join(", ")
            ))
        })?;
        Ok(Self::with_program(graph, program, Threads::on(threads, cores::big())?.into()))
    }

    fn with_program(graph: Arc<Graph>, program: Box<dyn Program>, threads: Arc<Threads>) -> Self {
        Self {
            workspaces: iter::repeat_with(Workspace::default).take(threads.count()).collect(),
            graph,
            program,
            precision: Precision::Fp32,
            threads,
            samples_seen: 0,
            keeps_all_weights: false,
            kept_bytes: 192 << 20,
        }
    }

    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// Another on the same threads that multiplies in fp16, if the processor can. Nothing has
    /// checked its answers, and those that overflow are not finite.
    pub fn in_fp16(&self) -> Option<Self> {
        Some(self.with(Some(self.program.halves()?)))
    }

    /// Another on the same threads.
    pub fn in_fp32(&self) -> Self {
        self.with(None)
    }

    /// Emulated, unless the processor has it.
    #[cfg(test)]
    pub fn in_any_fp16(&self) -> Self {
        self.in_fp16().unwrap_or_else(|| self.with(Some(&simd::Emulated)))
    }

    fn with(&self, halves: Option<&'static dyn Halves>) -> Self {
        Self {
            precision: if halves.is_some() { Precision::Fp16 } else { Precision::Fp32 },
            kept_bytes: self.kept_bytes,
            ..Self::with_program(
                self.graph.clone(),
                self.program.with(halves),
                self.threads.clone(),
            )
        }
    }

    /// Where the time goes in one pass of `batch`, the slowest kind of op first.
    pub fn profile(&mut self, batch: Batch<'_>) -> Result<Vec<Timing>, Error> {
        const RUNS: usize = 5;
        // The best of several, since another program may take the core at any time.
        let mut best = vec![f64::MAX; self.graph.ops.len()];
        for _ in 0..RUNS {
            self.run(batch)?;
            for workspace in &mut self.workspaces {
                let times = best.iter_mut().zip(workspace.seconds.drain(..));
                times.for_each(|(best, seconds)| *best = best.min(seconds));
            }
        }
        let mut timings: Vec<Timing> = Vec::new();
        for (op, seconds) in self.graph.ops.iter().zip(best) {
            let name = describe(&self.graph, op);
            match timings.iter_mut().find(|timing| timing.name == name) {
                Some(sum) => {
                    (sum.launches, sum.seconds) = (sum.launches + 1, sum.seconds + seconds)
                }
                None => timings.push(Timing { name, launches: 1, seconds }),
            }
        }
        timings.sort_by(|one, other| other.seconds.total_cmp(&one.seconds));
        Ok(timings)
    }

    /// The floating-point operations a second of all threads, on data that is in the cache.
    pub fn peak_flops(&self) -> f64 {
        let threads = &mut vec![(); self.threads.count()];
        self.threads.each(threads, |()| self.program.peak_flops()).iter().sum()
    }

    /// Indices into `samples`, the largest boards first.
    fn passes(&self, samples: &[Sample]) -> Vec<Vec<usize>> {
        let mut order: Vec<usize> = (0..samples.len()).collect();
        order.sort_by_key(|&index| (samples[index].size.points(), samples[index].size.width));
        let points =
            if self.keeps_all_weights { self.program.points() } else { POINTS_WITHOUT_WEIGHTS };
        let mut passes = Vec::new();
        for alike in order.chunk_by(|&one, &other| samples[one].size == samples[other].size).rev() {
            let longest = (points / samples[alike[0]].size.points()).max(1);
            let count = alike.len().div_ceil(longest).next_multiple_of(self.threads.count());
            passes.extend(alike.chunks(alike.len().div_ceil(count)).map(<[_]>::to_vec));
        }
        passes
    }
}

impl Backend for Cpu {
    fn run(&mut self, batch: Batch<'_>) -> Result<Vec<Logits>, Error> {
        batch.check(&self.graph)?;
        let (samples, threads) = (batch.0, self.threads.count());
        if self.samples_seen <= FEW_SAMPLES {
            self.samples_seen += samples.len();
            if self.samples_seen > FEW_SAMPLES {
                let bytes = self.kept_bytes;
                let keep =
                    |program: &mut Box<dyn Program>| program.keep_weights(bytes, threads > 1);
                self.keeps_all_weights =
                    self.threads.each(slice::from_mut(&mut self.program), keep)[0];
            }
        }

        let (passes, next) = (self.passes(samples), AtomicUsize::new(0));
        let shared = passes.len() < threads;
        let workspaces = &mut self.workspaces[..threads.min(passes.len())];
        let done = self.threads.each(workspaces, |workspace| {
            let mut done = Vec::new();
            while let Some(pass) = passes.get(next.fetch_add(1, Ordering::Relaxed)) {
                let inputs: Vec<_> = pass.iter().map(|&index| &samples[index]).collect();
                done.extend(pass.iter().zip(self.program.run(&inputs, workspace, shared)));
            }
            done
        });
        let mut answers = vec![Logits::new(); samples.len()];
        done.into_iter().flatten().for_each(|(&index, logits)| answers[index] = logits);
        Ok(answers)
    }

    fn device(&self) -> String {
        format!("CPU ({})", self.program.instruction_set())
    }
}

fn describe(graph: &Graph, op: &Op) -> String {
    match op {
        Op::Conv(conv) if graph.shape(conv.input).extent != Extent::Board => "dense".to_owned(),
        Op::Conv(conv) => {
            let (size, inputs, outputs) = (conv.size, graph.channels(conv.input), conv.bias.len());
            format!("convolution {size}x{size}, {inputs} to {outputs}")
        }
        Op::Pool { .. } => "pooling".to_owned(),
        Op::RmsNorm(norm) if norm.centred => "layer norm".to_owned(),
        Op::RmsNorm(_) => "RMS norm".to_owned(),
        Op::Attention(_) => "attention".to_owned(),
        Op::SwiGlu { .. } => "SwiGLU".to_owned(),
        Op::Excite(_) => "excitation".to_owned(),
        Op::Reshape(_) => "reshape".to_owned(),
        Op::Scores { .. } => "scores".to_owned(),
    }
}
