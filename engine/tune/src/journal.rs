//! The record of a search in progress, from which the next run resumes.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Config, Job, Outcome, Reason, files};

const VERSION: u32 = 1;
/// A longer file is not one of ours: a full search writes well under a megabyte.
const MOST_BYTES: u64 = 64 << 20;
/// A tuner that was just killed can take a moment to let go of the file.
const PATIENCE: Duration = Duration::from_secs(2);

/// One line of the file.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Journal { version: u32 },
    Start { task: String, config: Config },
    End(Outcome),
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub task: String,
    pub config: Config,
    pub outcome: Outcome,
}

/// An append-only log. A candidate's name reaches the disk before the driver sees it, so a start
/// with no end names what was running when the process ended.
#[derive(Debug, Default)]
pub struct Journal {
    file: Option<File>,
    entries: Vec<Entry>,
    warning: Option<String>,
}

impl Journal {
    /// A journal that is lost with the process.
    pub fn in_memory() -> Self {
        Self::default()
    }

    /// Opens the journal at `path`, with what an earlier run left in it. If it cannot be written,
    /// or another process is using it, it is kept in memory and [`Self::warning`] says why.
    pub fn open(path: &Path) -> Self {
        Self::read(path).unwrap_or_else(|error| {
            let warning = format!("tuning cannot resume if it stops: {}: {error}", path.display());
            Self { warning: Some(warning), ..Self::default() }
        })
    }

    fn read(path: &Path) -> io::Result<Self> {
        let mut file = files::lock_within(path, PATIENCE)?
            .ok_or_else(|| io::Error::other("another process is tuning this device"))?;
        let mut bytes = Vec::new();
        (&mut file).take(MOST_BYTES).read_to_end(&mut bytes)?;
        // A line that a power cut tore, or filled with zeros, is passed over.
        let mut lines =
            bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        let mut entries: Vec<Entry> = Vec::new();
        let mut awaits_end = false;
        if matches!(lines.next(), Some(Line::Journal { version: VERSION })) {
            for line in lines {
                match (line, entries.last_mut()) {
                    (Line::Start { task, config }, _) => {
                        let outcome = Outcome::Rejected(Reason::Interrupted, String::new());
                        entries.push(Entry { task, config, outcome });
                        awaits_end = true;
                    }
                    (Line::End(outcome), Some(last)) if awaits_end => {
                        last.outcome = outcome;
                        awaits_end = false;
                    }
                    _ => {}
                }
            }
        } else {
            file.set_len(0)?;
            append(&mut file, &Line::Journal { version: VERSION })?;
        }
        Ok(Self { file: Some(file), entries, warning: None })
    }

    /// How many trials it holds.
    pub fn trials(&self) -> usize {
        self.entries.len()
    }

    /// Why the journal is not on disk, if it should be and is not.
    pub fn warning(&self) -> Option<&str> {
        self.warning.as_deref()
    }

    /// Forgets everything. Call it once the results are stored.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.write(|file| {
            file.set_len(0)?;
            append(file, &Line::Journal { version: VERSION })
        });
    }

    /// The candidates that were running when a process ended.
    pub fn interrupted(&self) -> impl Iterator<Item = &Config> {
        let entries = self.entries.iter().filter(|entry| entry.outcome.is_interrupted());
        entries.map(|entry| &entry.config)
    }

    pub(crate) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Runs `job` between its two lines.
    pub(crate) fn record(&mut self, job: &Job, run: impl FnOnce() -> Outcome) -> Outcome {
        let (task, config) = (job.task.clone(), job.config.clone());
        self.write(|file| {
            append(file, &Line::Start { task: task.clone(), config: config.clone() })?;
            file.sync_data()
        });
        let outcome = run();
        self.write(|file| append(file, &Line::End(outcome.clone())));
        self.entries.push(Entry { task, config, outcome: outcome.clone() });
        outcome
    }

    fn write(&mut self, action: impl FnOnce(&mut File) -> io::Result<()>) {
        if let Some(Err(error)) = self.file.as_mut().map(action) {
            // Half a journal would blame an innocent candidate.
            let _ = self.file.take().map(|file| file.set_len(0));
            self.warning = Some(format!("tuning cannot resume if it stops: {error}"));
        }
    }
}

/// The line break comes first, so that a torn line cannot swallow the next one.
fn append(file: &mut File, line: &Line) -> io::Result<()> {
    file.seek(SeekFrom::End(0))?;
    file.write_all(format!("\n{}", serde_json::to_string(line)?).as_bytes())
}
