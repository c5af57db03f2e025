//! What a tuning run found.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use clforge_tune::{Record, Results, Store, TaskResult, write_atomically};
use serde::Serialize;

use crate::Precision;

#[derive(Debug, Serialize)]
pub struct Tuned {
    pub device: String,
    pub driver: String,
    /// The last one that was tuned.
    pub precision: Precision,
    /// What a fresh start now runs, such as `tuned fp16`. `None` if the device cannot be used, or
    /// if that is not `checked`.
    pub kernels: Option<String>,
    /// Whether there was time to check the whole network. Every start does so anyway.
    pub checked: bool,
    /// Where the results are stored. `None` if they could not be.
    pub file: Option<PathBuf>,
    pub seconds: f64,
    /// Trials that an earlier run had made before it stopped.
    pub resumed: usize,
    pub tasks: Vec<TaskResult>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(super) record: Record,
    /// Why the results are kept nowhere.
    #[serde(skip)]
    unstored: Option<String>,
}

impl Tuned {
    pub(super) fn new(record: Record, resumed: usize) -> Self {
        Self {
            device: record.key.device.clone(),
            driver: record.key.driver.clone(),
            precision: Precision::Fp32,
            kernels: None,
            checked: false,
            unstored: Some("there is no cache folder".to_owned()),
            file: None,
            seconds: 0.0,
            resumed,
            tasks: Vec::new(),
            warnings: Vec::new(),
            record,
        }
    }

    pub(super) fn add(&mut self, precision: Precision, results: Results) {
        self.precision = precision;
        self.record.blocked.extend(results.harmful.into_keys());
        self.tasks.retain(|old| results.tasks.iter().all(|new| new.task != old.task));
        self.tasks.extend(results.tasks);
        add_fastest(&mut self.record, &self.tasks);
    }

    pub(super) fn save(&mut self, store: &mut Store) {
        let saved = store.update(&self.record.key, |record| {
            record.blocked.extend(self.record.blocked.iter().cloned());
            add_fastest(record, &self.tasks);
        });
        self.warnings.extend(store.take_warnings());
        self.file = saved.is_ok().then(|| store.path().to_owned());
        self.unstored = saved.err().map(|error| error.to_string());
    }

    /// Writes a tuning file with this device's results alone, if there are any of use.
    pub fn export(&mut self, file: &Path) -> io::Result<()> {
        if self.uselessness().is_none() {
            write_atomically(file, Store::export(&self.record).as_bytes())?;
            let unstored = self.unstored.take();
            self.warnings.extend(unstored.map(|why| format!("the cache lacks the results: {why}")));
        }
        Ok(())
    }

    pub(super) fn has_result(&self) -> bool {
        self.tasks.iter().any(|task| task.fastest.is_some())
    }

    /// Why the run was of no use, if it was not.
    pub fn failure(&self) -> Option<String> {
        let unstored =
            self.unstored.as_ref().map(|why| format!("the results are not stored: {why}"));
        self.uselessness().or(unstored)
    }

    fn uselessness(&self) -> Option<String> {
        let fate = match &self.kernels {
            Some(kernels) => format!("the engine runs on its {kernels} kernels"),
            None if !self.checked => "the time ran out".to_owned(),
            None => "the engine cannot use this device".to_owned(),
        };
        if self.has_result() {
            return (self.checked && self.kernels.is_none())
                .then(|| format!("the network fails its check: {fate}"));
        }
        let first = self.tasks.first().map_or(String::new(), fallen);
        Some(format!("no candidate works on {} ({first}); {fate}", self.device))
    }
}

fn add_fastest(record: &mut Record, tasks: &[TaskResult]) {
    let fastest = tasks.iter().filter_map(|task| Some((task.task.clone(), task.fastest.clone()?)));
    record.fastest.extend(fastest);
    record.fastest.retain(|_, fastest| !record.blocked.contains(&fastest.config));
}

fn fallen(task: &TaskResult) -> String {
    match task.rejected.total() {
        0 => format!("{} not reached", task.untried),
        _ => format!("{}, {} not reached", task.rejected, task.untried),
    }
}

impl fmt::Display for Tuned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} ({})", self.device, self.driver)?;
        if self.resumed > 0 {
            writeln!(f, "Resumed after {} trials of an earlier run.", self.resumed)?;
        }
        for task in &self.tasks {
            writeln!(f, "\n{}", task.task)?;
            match &task.fastest {
                Some(fastest) => {
                    let (micros, config) = (fastest.seconds * 1e6, &fastest.config);
                    let gain = task.first_seconds.unwrap_or(fastest.seconds) / fastest.seconds;
                    writeln!(f, "  {micros:.1} us, {gain:.2} times the default's speed: {config}")?;
                }
                None if task.untried > 0 => {
                    writeln!(f, "  none was found among those that were reached")?
                }
                None => writeln!(f, "  no candidate works")?,
            }
            writeln!(f, "  {} measured, {}", task.measured, fallen(task))?;
            for (reason, evidence) in &task.evidence {
                writeln!(f, "  {reason}: {evidence}")?;
            }
        }
        writeln!(f, "\nTuned in {:.1} s.", self.seconds)?;
        if let Some(kernels) = &self.kernels {
            writeln!(f, "The whole network passes its check on the {kernels} kernels.")?;
        } else if !self.checked {
            writeln!(f, "No time was left to check the whole network: the next start does.")?;
        }
        self.file.iter().try_for_each(|file| writeln!(f, "Stored in {}", file.display()))
    }
}
