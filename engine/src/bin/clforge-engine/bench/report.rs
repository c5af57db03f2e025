//! What `bench` found, for a program and for a person.

use std::fmt;

use clforge_engine::internals::backend::Timing;
use clforge_engine::internals::tuning::Gemms;
use serde::Serialize;

use super::answers::Check;
use super::search::Rates;
use crate::output::Report;
use crate::setup::Setup;

#[derive(Serialize)]
pub struct Measured {
    #[serde(flatten)]
    pub setup: Setup,
    pub threads: usize,
    pub batch: usize,
    pub size: usize,
    pub evaluations: u64,
    pub seconds: f64,
    pub evals_per_second: f64,
    pub fastest_batch_seconds: f64,
    /// With convolutions counted as direct, however they are computed.
    pub flops_per_evaluation: u64,
    pub load_seconds: f64,
    /// From before the network is loaded.
    pub first_answer_seconds: f64,
    pub resident_bytes_before: Option<u64>,
    pub resident_bytes_after: Option<u64>,
    pub peak_resident_bytes: Option<u64>,
    pub check: Check,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_flops: Option<f64>,
    /// Of one pass through the network, which may hold only part of a batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Vec<Timing>>,
}

#[derive(Serialize)]
pub struct Searched {
    #[serde(flatten)]
    pub setup: Setup,
    pub size: usize,
    pub visits: u32,
    #[serde(flatten)]
    pub rates: Rates,
    /// The game, and how many of its moves come before each position.
    pub moves: Vec<String>,
    pub turns: Vec<usize>,
}

impl Report for Searched {}

impl fmt::Display for Searched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { setup, size, visits, rates, .. } = self;
        writeln!(f, "network   {}, {size}x{size}", setup.name)?;
        writeln!(f, "device    {}", setup.device())?;
        writeln!(f, "rate      {:.1} visits a second", rates.visits_per_second)?;
        let Rates { evals_per_second, mean_batch, seconds, .. } = rates;
        writeln!(f, "of those  {evals_per_second:.1} evaluations, in batches of {mean_batch:.1}")?;
        writeln!(f, "measured  {} positions of {visits} visits in {seconds:.2} s", self.turns.len())
    }
}

impl Report for Measured {}

impl Report for Gemms {}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { setup, size, batch, evals_per_second, .. } = self;
        writeln!(f, "network       {}, {size}x{size}, batch {batch}", setup.name)?;
        writeln!(f, "device        {}", setup.device())?;
        writeln!(
            f,
            "rate          {evals_per_second:.1} evaluations a second, worth {:.1} GFLOP/s",
            evals_per_second * self.flops_per_evaluation as f64 / 1e9
        )?;
        writeln!(
            f,
            "measured      {} evaluations in {:.2} s; the fastest batch took {:.3} ms",
            self.evaluations,
            self.seconds,
            self.fastest_batch_seconds * 1e3
        )?;
        let (first, load) = (self.first_answer_seconds, self.load_seconds);
        writeln!(f, "first answer  after {first:.2} s, of which {load:.2} s to load")?;
        if let Some((before, after)) = self.resident_bytes_before.zip(self.resident_bytes_after) {
            let [before, after] = [before, after].map(|bytes| bytes as f64 / 1e6);
            writeln!(f, "memory        {before:.1} MB before, {after:.1} MB after")?;
        }
        let Check { reference, positions, error } = self.check;
        writeln!(
            f,
            "answers       {positions} compared with the {reference}: within {:.1}% of the tolerance",
            error * 100.0
        )?;
        if let Some(peak) = self.peak_flops {
            writeln!(f, "peak          {:.1} GFLOP/s in a bare loop", peak / 1e9)?;
        }
        self.profile.iter().try_for_each(|timings| profile(f, timings))
    }
}

fn profile(f: &mut fmt::Formatter<'_>, timings: &[Timing]) -> fmt::Result {
    let total: f64 = timings.iter().map(|timing| timing.seconds).sum();
    writeln!(f, "\n       ms  share  launches  kernel")?;
    timings.iter().try_for_each(|Timing { name, launches, seconds }| {
        writeln!(f, "{:9.3} {:5.1}% {launches:9}  {name}", seconds * 1e3, 100.0 * seconds / total)
    })
}
