//! The file of results. The cache and the file that an app ships have the same format.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Config, Fastest, files};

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
}

/// Everything known for one [`Key`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// What it was measured on.
    #[serde(flatten)]
    pub key: Key,
    /// The fastest candidate of each task, by the task's name.
    #[serde(rename = "winners")]
    pub fastest: BTreeMap<String, Fastest>,
    /// Candidates that must not run again with this driver.
    #[serde(default, rename = "barred")]
    pub blocked: BTreeSet<Config>,
    /// Fingerprints of the records from other drivers and releases that have had their check.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    settled: BTreeSet<String>,
}

impl Record {
    /// A record with nothing in it.
    pub fn new(key: Key) -> Self {
        Self { key, fastest: BTreeMap::new(), blocked: BTreeSet::new(), settled: BTreeSet::new() }
    }

    fn fingerprint(&self) -> String {
        let fastest =
            self.fastest.iter().map(|(task, fastest)| format!("{task} {}", fastest.config));
        files::fingerprint(fastest.chain([self.key.file_stem()]))
    }

    /// Whether it is for the same device under another driver, or from another release.
    fn is_akin_to(&self, key: &Key) -> bool {
        self.key.device == key.device && self.key != *key
    }

    /// Adds the results of tasks that have none, unless they are blocked.
    fn adopt(&mut self, fastest: &BTreeMap<String, Fastest>) {
        for (task, fastest) in fastest.iter().filter(|(_, it)| !self.blocked.contains(&it.config)) {
            self.fastest.entry(task.clone()).or_insert_with(|| fastest.clone());
        }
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
    /// It holds no results.
    #[error("the tuning file holds no results")]
    Empty,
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

    /// The record for `key`, with the results that other drivers and releases found on the same
    /// device for its other tasks. If any of those are new, it bears the key of their source: the
    /// caller checks them, then calls [`Self::settle`].
    pub fn find(&mut self, key: &Key) -> Option<Record> {
        let mut records = self.records();
        let own = records.iter().find(|record| record.key == *key).cloned();
        let mut all = own.clone().unwrap_or_else(|| Record::new(key.clone()));
        records.retain(|it| it.is_akin_to(key) && !all.settled.contains(&it.fingerprint()));
        // The latest come first, and of those the ones for the same kernels.
        records.sort_by_key(|record| record.key.kernels == key.kernels);
        for other in records.into_iter().rev() {
            let before = all.fastest.len();
            all.adopt(&other.fastest);
            if all.fastest.len() > before && all.key == *key {
                all.key = other.key;
            }
        }
        if all.key == *key { own } else { Some(all) }
    }

    /// The record for `key` alone, or a new one.
    pub fn own(&mut self, key: &Key) -> Record {
        record_for(&mut self.records(), key).clone()
    }

    fn records(&mut self) -> Vec<Record> {
        let records = match self.read() {
            // Setting the file aside needs the lock, lest it be another process's fresh one.
            Err(StoreError::Damaged(_) | StoreError::Version(_)) => self.edit(|all| all.clone()),
            read => read,
        };
        records.map_err(|error| self.warnings.push(error.to_string())).unwrap_or_default()
    }

    /// Changes the record for `key`, or a new one. What other processes store meanwhile is kept.
    pub fn update(
        &mut self,
        key: &Key,
        change: impl FnOnce(&mut Record),
    ) -> Result<(), StoreError> {
        self.edit(|records| change(record_for(records, key)))
    }

    /// Ends the check of what [`Self::find`] offered: `key` inherits the results in `old` if they
    /// `passed`. Either way they are not offered to it again.
    pub fn settle(&mut self, key: &Key, old: &Record, passed: bool) -> Result<(), StoreError> {
        self.edit(|records| {
            let akin = records.iter().filter(|record| record.is_akin_to(key));
            let settled = akin.map(Record::fingerprint).collect();
            let record = record_for(records, key);
            record.settled = settled;
            if passed {
                record.adopt(&old.fastest);
            }
        })
    }

    /// A file that holds `record` alone, for [`Self::import`].
    pub fn export(record: &Record) -> String {
        render(vec![Record { settled: BTreeSet::new(), ..record.clone() }])
    }

    /// Adds the records of an exported file, from any release, and returns their keys.
    /// Results that were measured here are kept.
    pub fn import(&mut self, file: &[u8]) -> Result<Vec<Key>, StoreError> {
        let imported = parse(file)?;
        if imported.is_empty() {
            return Err(StoreError::Empty);
        }
        let keys = imported.iter().map(|record| record.key.clone()).collect();
        self.edit(|records| {
            for new in imported {
                let record = record_for(records, &new.key);
                record.blocked.extend(new.blocked);
                for (task, fastest) in new.fastest {
                    record.fastest.entry(task).or_insert(fastest);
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
            let text = render(records);
            if text.len() as u64 > Self::MOST_BYTES {
                let full = format!("it would grow past {} MiB", Self::MOST_BYTES >> 20);
                return Err(failed(io::Error::other(full)));
            }
            files::write_atomically(&self.path, text.as_bytes()).map_err(failed)?;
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
