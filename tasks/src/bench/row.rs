//! What the benchmark reports. Its JSON is also what `--from` reads.

use std::fmt::{self, Display};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use clforge::internal::console::{BOLD, Table};
use clforge::internal::{Report, SCHEMA};
use serde::{Deserialize, Serialize};

const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Work {
    /// Evaluations a second, against KataGo
    Rate,
    /// The same with portable kernels only, against KataGo with tensor cores off
    Portable,
    /// The network's fp32 GEMMs, against CLBlast
    Gemm,
    /// The time of a full tuning, against KataGo's first start
    Tuning,
    /// The rate with no tuning, against the tuned one
    Untuned,
    /// Time and memory from start to first answer, against KataGo
    FirstAnswer,
    /// The rate with --threads, against one thread
    Threads,
    /// Visits and evaluations a second in searches, against KataGo or lc0
    Search,
    /// The time for a move of 100 visits, against KataGo
    Move,
    /// The time from the start to such a move, with warm caches, against KataGo
    FirstMove,
    /// Evaluations a second in searches, against bare batches of the same length
    Overhead,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    #[serde(rename = "evals/s")]
    Evaluations,
    #[serde(rename = "visits/s")]
    Visits,
    #[serde(rename = "GFLOP/s")]
    Gigaflops,
    #[serde(rename = "s")]
    Seconds,
    #[serde(rename = "MB")]
    Megabytes,
}

/// One program's measurements, in the order in which they were taken.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Side {
    pub name: String,
    pub samples: Vec<f64>,
    pub median: f64,
    /// The range of the samples, as a share of their median.
    pub spread: f64,
}

impl Side {
    pub fn new(name: impl Into<String>, samples: Vec<f64>) -> Self {
        let mut sorted = samples.clone();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        let median = f64::midpoint(sorted[last / 2], sorted[last.div_ceil(2)]);
        let spread = if median > 0.0 { (sorted[last] - sorted[0]) / median } else { 0.0 };
        Self { name: name.into(), samples, median, spread }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Launches {
    pub name: String,
    pub launches: u64,
    pub seconds: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub work: Work,
    /// The work in words, with its network and batch size.
    pub title: String,
    pub device: String,
    pub unit: Unit,
    pub engine: Side,
    pub peer: Option<Side>,
    /// Above 1, the engine is ahead.
    pub ratio: Option<f64>,
    /// The network's arithmetic as direct convolution, over the device's measured peak.
    pub share_of_peak: Option<f64>,
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub profile: Vec<Launches>,
}

impl Row {
    pub fn new(work: Work, device: &str, unit: Unit, engine: Side, peer: Option<Side>) -> Self {
        let ratio = peer.as_ref().map(|peer| match unit {
            Unit::Evaluations | Unit::Visits | Unit::Gigaflops => engine.median / peer.median,
            Unit::Seconds | Unit::Megabytes => peer.median / engine.median,
        });
        let (title, device) = (String::new(), device.to_owned());
        let (notes, profile) = (Vec::new(), Vec::new());
        Self { work, title, device, unit, engine, peer, ratio, share_of_peak: None, notes, profile }
    }

    fn figure(&self, side: &Side) -> String {
        let decimals = (2.0 - side.median.log10().floor()).clamp(0.0, 3.0) as usize;
        let unit = serde_json::to_value(self.unit).unwrap_or_default();
        let figure = format!("{:.decimals$} {}", side.median, unit.as_str().unwrap_or_default());
        match side.samples.len() {
            1 => figure,
            _ => format!("{figure} ±{:.0}%", side.spread * 50.0),
        }
    }

    /// The engine's figure, the peer's and the ratio.
    pub fn cells(&self) -> [String; 3] {
        let peer = self.peer.as_ref().map(|peer| format!("{} ({})", self.figure(peer), peer.name));
        let ratio = self.ratio.map(|ratio| format!("{ratio:.2}x"));
        [self.figure(&self.engine), peer.unwrap_or_default(), ratio.unwrap_or_default()]
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Results {
    pub rows: Vec<Row>,
    /// The works that could not be measured, each with its cause.
    pub failures: Vec<String>,
}

impl Results {
    /// Reads what `bench --json` printed.
    pub fn read(file: &Path) -> Result<Self> {
        let read = || {
            ensure!(fs::metadata(file)?.len() <= MAX_BYTES, "it is larger than 16 MiB");
            let bytes = fs::read(file)?;
            let document: serde_json::Value =
                serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)?;
            ensure!(document["schema"] == SCHEMA, "its `schema` is not {SCHEMA}");
            Ok(Self::deserialize(document)?)
        };
        read().with_context(|| format!("{} is not the output of `bench --json`", file.display()))
    }

    /// The rows, in runs that were measured on one device.
    pub fn by_device(&self) -> impl Iterator<Item = (&str, &[Row])> {
        self.rows.chunk_by(|a, b| a.device == b.device).map(|rows| (&*rows[0].device, rows))
    }
}

impl Report for Results {
    fn failure(&self) -> Option<String> {
        (!self.failures.is_empty()).then(|| self.failures.join("\n"))
    }
}

impl Display for Results {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (device, rows) in self.by_device() {
            let mut table = Table::with_header(&["work", "engine", "peer", "ratio", "of peak", ""]);
            for row in rows {
                let [engine, peer, ratio] = row.cells();
                let share = row.share_of_peak.map(|share| format!("{:.0}%", share * 100.0));
                let (share, notes) = (share.unwrap_or_default(), row.notes.join("; "));
                table.row(&[&row.title, &engine, &peer, &ratio, &share, &notes]);
            }
            writeln!(f, "{BOLD}{device}{BOLD:#}\n{table}")?;
        }
        for row in self.rows.iter().filter(|row| !row.profile.is_empty()) {
            let total: f64 = row.profile.iter().map(|kernel| kernel.seconds).sum();
            let mut table = Table::with_header(&["kernel", "launches", "ms", "share"]);
            for Launches { name, launches, seconds } in &row.profile {
                let share = format!("{:.1}%", seconds / total * 100.0);
                table.row(&[name, launches, &format_args!("{:.3}", seconds * 1e3), &share]);
            }
            writeln!(f, "{BOLD}{}{BOLD:#}\n{table}", row.title)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_ignores_an_outlier_and_the_spread_shows_it() {
        let side = Side::new("", vec![10.0, 2.0, 12.0]);
        assert_eq!((side.median, side.spread), (10.0, 1.0));
        assert_eq!(Side::new("", vec![4.0, 1.0, 2.0, 9.0]).median, 3.0);
    }

    #[test]
    fn a_ratio_above_one_always_favours_the_engine() {
        let ratio = |unit| {
            let [engine, peer] = [2.0, 8.0].map(|value| Side::new("", vec![value]));
            Row::new(Work::Rate, "", unit, engine, Some(peer)).ratio
        };
        assert_eq!(ratio(Unit::Evaluations), Some(0.25));
        assert_eq!(ratio(Unit::Seconds), Some(4.0));
    }
}
