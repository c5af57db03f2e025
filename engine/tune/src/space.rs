//! Candidates, and the limits that rule some out before a driver sees them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Reason, Tally};

/// One candidate: a value for each of a kernel's parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Config(BTreeMap<String, u32>);

impl Config {
    /// The candidate with these values.
    pub fn new(values: &[(&str, u32)]) -> Self {
        Self(values.iter().map(|&(name, value)| (name.to_owned(), value)).collect())
    }

    /// Every combination of the parameters' values. The last parameter varies fastest.
    pub fn grid(parameters: &[(&str, &[u32])]) -> Vec<Self> {
        parameters.iter().fold(vec![Self::default()], |partial, &(name, values)| {
            let extend = |config: Self| values.iter().map(move |&value| config.with(name, value));
            partial.into_iter().flat_map(extend).collect()
        })
    }

    /// A parameter's value, or 0 when there is no such parameter.
    pub fn get(&self, name: &str) -> u32 {
        self.0.get(name).copied().unwrap_or(0)
    }

    /// A copy with one parameter set.
    pub fn with(&self, name: &str, value: u32) -> Self {
        let mut copy = self.clone();
        copy.0.insert(name.to_owned(), value);
        copy
    }

    /// How unlike two candidates are: the sum of the doublings between their values.
    pub fn distance(&self, other: &Self) -> f64 {
        let only_other = other.0.keys().filter(|name| !self.0.contains_key(*name));
        let scale = |value: u32| f64::from(value).max(0.5).log2();
        let gap = |name: &String| (scale(self.get(name)) - scale(other.get(name))).abs();
        self.0.keys().chain(only_other).map(gap).sum()
    }
}

impl fmt::Display for Config {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let values: Vec<_> = self.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
        formatter.write_str(&values.join(" "))
    }
}

/// What a candidate asks of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Demand {
    /// Work-items in each dimension of a work-group.
    pub work_group: [usize; 3],
    /// Bytes of local memory for one work-group.
    pub local_memory: u64,
}

impl Demand {
    /// A work-group of this shape, with `local_memory` bytes.
    pub fn new(work_group: [usize; 3], local_memory: u64) -> Self {
        Self { work_group, local_memory }
    }
}

/// What a device allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Work-items in one work-group.
    pub work_group: usize,
    /// Work-items in each dimension of one.
    pub dimensions: [usize; 3],
    /// Bytes of local memory.
    pub local_memory: u64,
}

impl Limits {
    /// The limits that every OpenCL device states.
    pub fn new(work_group: usize, dimensions: [usize; 3], local_memory: u64) -> Self {
        Self { work_group, dimensions, local_memory }
    }

    /// The first limit that `demand` breaks.
    pub fn check(&self, demand: &Demand) -> Result<(), Reason> {
        let items = demand.work_group.iter().fold(1_usize, |all, &size| all.saturating_mul(size));
        if items > self.work_group {
            Err(Reason::WorkGroupSize)
        } else if demand.work_group.iter().zip(self.dimensions).any(|(&size, most)| size > most) {
            Err(Reason::DimensionSize)
        } else if demand.local_memory > self.local_memory {
            Err(Reason::LocalMemory)
        } else {
            Ok(())
        }
    }
}

/// One thing to tune, such as a kernel at one shape.
#[derive(Clone, Debug)]
pub struct Task {
    pub(crate) name: String,
    pub(crate) candidates: Vec<Config>,
    pub(crate) rejected: Tally,
    pub(crate) weight: f64,
}

impl Task {
    /// `name` must tell the runner all that it needs. The candidates come in order of promise:
    /// the search starts with the first few and goes on from the best of those.
    pub fn new(name: impl Into<String>, candidates: Vec<Config>) -> Self {
        Self { name: name.into(), candidates, rejected: Tally::default(), weight: 1.0 }
    }

    /// Drops the candidates that `check` refuses, and counts them by reason.
    pub fn filtered(mut self, mut check: impl FnMut(&Config) -> Result<(), Reason>) -> Self {
        self.candidates
            .retain(|config| check(config).map_err(|why| self.rejected.add(why)).is_ok());
        self
    }

    /// Sets this task's share of the time budget, relative to the others'. The default is 1.
    pub fn weighted(self, weight: f64) -> Self {
        Self { weight: if weight.is_normal() { weight.abs() } else { 1.0 }, ..self }
    }
}
