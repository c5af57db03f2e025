//! Checking what was timed: each answer against the first for its position, and some of the first
//! against other code.

use anyhow::{Result, anyhow};
use clforge_engine::internals::backend::cpu::{Cpu, plain};
use clforge_engine::internals::backend::opencl::compare;
use clforge_engine::internals::backend::{Backend, Batch, Logits, Sample};
use clforge_engine::internals::formats::Network;
use clforge_engine::internals::select::Status;
use clforge_engine::{BackendKind, Precision};
use serde::Serialize;

/// About how much work the reference may do, which is a few seconds' worth.
const PLAIN_FLOPS: u64 = 5_000_000_000;
const CPU_FLOPS: u64 = 200_000_000_000;

#[derive(Default)]
pub struct Answers {
    first: Vec<Logits>,
}

#[derive(Serialize)]
pub struct Check {
    pub reference: &'static str,
    pub positions: usize,
    /// The largest difference, as a share of what the precision allows.
    pub error: f32,
}

impl Answers {
    /// Takes the answers for the positions from `start` on, which must come in order at first.
    pub fn record(&mut self, start: usize, batch: Vec<Logits>, precision: Precision) -> Result<()> {
        for (position, answer) in (start..).zip(batch) {
            match self.first.get(position) {
                None => self.first.push(answer),
                Some(first) if *first == answer => {}
                Some(first) => drop(agree(position, &answer, first, precision)?),
            }
        }
        Ok(())
    }

    /// Compares a device with the CPU backend, and the CPU backend with the plain path.
    pub fn check(
        &self,
        network: &Network,
        samples: &[Sample],
        status: &Status,
        threads: usize,
    ) -> Result<Check> {
        let on_cpu = status.kind == BackendKind::Cpu;
        let budget = if on_cpu { PLAIN_FLOPS } else { CPU_FLOPS };
        let affordable = (budget / network.graph.flops(samples[0].size)).clamp(1, 16) as usize;
        // From the end, where a batch's last, partly filled tile is.
        let step = self.first.len().div_ceil(affordable);
        let chosen: Vec<usize> = (0..self.first.len()).rev().step_by(step).collect();
        let inputs: Vec<Sample> = chosen.iter().map(|&index| samples[index].clone()).collect();
        let (reference, expected) = if on_cpu {
            ("plain path", inputs.iter().map(|sample| plain::run(&network.graph, sample)).collect())
        } else {
            ("CPU backend", Cpu::new(network.graph.clone(), Some(threads))?.run(Batch(&inputs))?)
        };
        let mut error = 0.0_f32;
        for (&position, expected) in chosen.iter().zip(&expected) {
            error = error.max(agree(position, &self.first[position], expected, status.precision)?);
        }
        Ok(Check { reference, positions: chosen.len(), error })
    }
}

fn agree(position: usize, answer: &Logits, expected: &Logits, precision: Precision) -> Result<f32> {
    compare(answer, expected, precision)
        .map_err(|failure| anyhow!("the answer for position {position} is wrong: {failure}"))
}

#[cfg(test)]
mod tests {
    use clforge_engine::Options;
    use clforge_engine::internals::formats::{self, embedded};
    use clforge_engine::internals::games::samples;
    use clforge_engine::internals::graph::Size;
    use clforge_engine::internals::select::select;

    use super::*;

    #[test]
    fn an_answer_that_is_wrong_or_that_changes_is_caught() {
        let network = formats::read("embedded", embedded::NETWORK).unwrap();
        let samples = samples(&network.spec, Size::square(5), 2, 0);
        let mut options = Options::default();
        options.backend = Some(BackendKind::Cpu);
        let mut backend = select(&network, &options).unwrap();
        let right = backend.run(Batch(&samples)).unwrap();
        let mut wrong = right.clone();
        wrong[1][2][0] += 0.1;

        for (first, second) in [(&right, &wrong), (&wrong, &right)] {
            let mut answers = Answers::default();
            answers.record(0, first.clone(), Precision::Fp32).unwrap();
            assert!(answers.record(0, second.clone(), Precision::Fp32).is_err());
            let check = answers.check(&network, &samples, backend.status(), 1);
            assert_eq!(check.is_ok(), *first == right);
        }
    }
}
