//! The file of winners. The cache and the file that an app ships have the same format.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Config, Winner, files};

const FORMAT: &str = "clforge-tuning";
const VERSION: u32 = 1;

/// What a result is valid for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Key {
    /// The device's model.
    pub device: String,
    /// The driver and its version.
    pub driver: String,
    /// A fingerprint of the kernels' source and build options.
    pub kernels: String,
}

impl Key {
    /// The key for `kernels` on `device` under `driver`.
    pub fn new(
        device: impl Into<String>,
        driver: impl Into<String>,
        kernels: impl Into<String>,
    ) -> Self {
        Self { device: device.into(), driver: driver.into(), kernels: kernels.into() }
    }

    /// A name for files that belong to this key alone.
    pub fn file_stem(&self) -> String {
        files::fingerprint([&self.device, &self.driver, &self.kernels])
    }

    fn differs_at_most_in_driver(&self, other: &Self) -> bool {
        self.device == other.device && self.kernels == other.kernels
    }
}

/// Everything known for one [`Key`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// What it was measured on.
    #[serde(flatten)]
    pub key: Key,
    /// The winner of each task, by the task's name.
    pub winners: BTreeMap<String, Winner>,
    /// Candidates that must not run again with this driver.
    #[serde(default)]
    pub barred: BTreeSet<Config>,
}

impl Record {
    /// A record with nothing in it.
    pub fn new(key: Key) -> Self {
        Self { key, winners: BTreeMap::new(), barred: BTreeSet::new() }
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Document {
    #[serde(flatten)]
    header: Header,
    records: Vec<Record>,
}

/// Why a tuning file could not be used.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// It is damaged, or something else altogether.
    #[error("not a tuning file: {0}")]
    Damaged(String),
    /// A later release wrote it.
    #[error("the tuning file has version {0}, and this release reads version {VERSION}")]
    Version(u32),
    /// It was made by a release with other kernels.
    #[error("the tuning file was made for other kernels than this release's: tune again")]
    OtherKernels,
    /// The cache could not be read or written.
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
}

/// The tuning cache in one folder. Readers take no lock, since the file is replaced whole.
#[derive(Debug)]
pub struct Store {
    path: PathBuf,
    warnings: Vec<String>,
}

impl Store {
    /// The size of the largest tuning file.
    pub const MOST_BYTES: u64 = 16 << 20;

    /// The store in `folder`. Nothing is created until something is saved.
    pub fn new(folder: &Path) -> Self {
        // The version is in the name so that two releases can share a folder.
        Self { path: folder.join(format!("tuning-v{VERSION}.json")), warnings: Vec::new() }
    }

    /// The file that holds the records.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What went wrong since the last call without stopping anything.
    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }

    /// The record for `key`. Failing that, the latest for the same device and kernels under
    /// another driver: the caller checks its winners, then calls [`Self::settle`].
    pub fn find(&mut self, key: &Key) -> Option<Record> {
        let records = match self.read() {
            // Setting the file aside needs the lock, lest it be another process's fresh one.
            Err(StoreError::Damaged(_) | StoreError::Version(_)) => self.edit(|all| all.clone()),
            read => read,
        };
        let mut records = records.map_err(|error| self.warnings.push(error.to_string())).ok()?;
        records.retain(|record| record.key.differs_at_most_in_driver(key));
        records.into_iter().max_by_key(|record| record.key == *key)
    }

    /// Changes the record for `key`, or a new one. What other processes store meanwhile is kept.
    pub fn update(
        &mut self,
        key: &Key,
        change: impl FnOnce(&mut Record),
    ) -> Result<(), StoreError> {
        self.edit(|records| change(record_for(records, key)))
    }

    /// Ends the check of a record from another driver: `key` inherits its winners if they `passed`,
    /// and starts afresh if not. Either way they are not offered to this driver again.
    pub fn settle(&mut self, key: &Key, old: &Record, passed: bool) -> Result<(), StoreError> {
        self.update(key, |record| {
            for (task, winner) in old.winners.iter().filter(|_| passed) {
                record.winners.entry(task.clone()).or_insert_with(|| winner.clone());
            }
        })
    }

    /// A file that holds `record` alone, for [`Self::import`].
    pub fn export(record: &Record) -> String {
        render(vec![record.clone()])
    }

    /// Adds the records of an exported file that were made for `kernels`, and returns their keys.
    /// Winners that were measured here are kept.
    pub fn import(&mut self, file: &[u8], kernels: &str) -> Result<Vec<Key>, StoreError> {
        let mut imported = parse(file)?;
        imported.retain(|record| record.key.kernels == kernels);
        if imported.is_empty() {
            return Err(StoreError::OtherKernels);
        }
        let keys = imported.iter().map(|record| record.key.clone()).collect();
        self.edit(|records| {
            for new in imported {
                let record = record_for(records, &new.key);
                record.barred.extend(new.barred);
                for (task, winner) in new.winners {
                    record.winners.entry(task).or_insert(winner);
                }
            }
            keys
        })
    }

    fn read(&self) -> Result<Vec<Record>, StoreError> {
        let mut bytes = Vec::new();
        match File::open(&self.path)
            .and_then(|f| f.take(Self::MOST_BYTES + 1).read_to_end(&mut bytes))
        {
            Ok(_) => parse(&bytes),
            Err(error) if is_absent(&error) => Ok(Vec::new()),
            Err(error) => Err(StoreError::Io(self.path.clone(), error)),
        }
    }

    fn edit<T>(&mut self, change: impl FnOnce(&mut Vec<Record>) -> T) -> Result<T, StoreError> {
        let failed = |error| StoreError::Io(self.path.clone(), error);
        let _lock = files::lock(&self.path.with_extension("lock")).map_err(failed)?;
        let before = match self.read() {
            Err(damage @ (StoreError::Damaged(_) | StoreError::Version(_))) => {
                let aside = self.path.with_added_extension("damaged");
                fs::rename(&self.path, &aside).map_err(failed)?;
                self.warnings.push(format!("{damage}; it was set aside as {}", aside.display()));
                Vec::new()
            }
            read => read?,
        };
        let mut records = before.clone();
        let result = change(&mut records);
        if records != before {
            files::write_atomically(&self.path, render(records).as_bytes()).map_err(failed)?;
        }
        Ok(result)
    }
}

fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn record_for<'a>(records: &'a mut Vec<Record>, key: &Key) -> &'a mut Record {
    let index = records.iter().position(|record| record.key == *key).unwrap_or_else(|| {
        records.push(Record::new(key.clone()));
        records.len() - 1
    });
    &mut records[index]
}

fn parse(bytes: &[u8]) -> Result<Vec<Record>, StoreError> {
    if bytes.len() as u64 > Store::MOST_BYTES {
        return Err(StoreError::Damaged(format!("it is over {} MiB", Store::MOST_BYTES >> 20)));
    }
    if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
        return Err(StoreError::Damaged("it was saved as UTF-16, not UTF-8".to_owned()));
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let damaged = |error: serde_json::Error| StoreError::Damaged(error.to_string());
    match serde_json::from_slice(bytes).map_err(damaged)? {
        Header { format, .. } if format != FORMAT => {
            Err(StoreError::Damaged(format!("its format is {format:?}")))
        }
        Header { version: VERSION, .. } => {
            Ok(serde_json::from_slice::<Document>(bytes).map_err(damaged)?.records)
        }
        Header { version, .. } => Err(StoreError::Version(version)),
    }
}

fn render(records: Vec<Record>) -> String {
    let document = Document { header: Header { format: FORMAT.into(), version: VERSION }, records };
    serde_json::to_string_pretty(&document).expect("every map has text keys") + "\n"
}
