//! The audits of files that are named together.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::{Audit, Expectations, Summary, Unexamined, inspect};
use crate::binary::Format;
use crate::support::finding::Finding;

/// `item`, with the argument that it came from.
#[derive(Serialize)]
pub struct Of<T> {
    pub file: String,
    #[serde(flatten)]
    pub item: T,
}

impl<T> Of<T> {
    fn each(file: &str, items: Vec<T>) -> impl Iterator<Item = Self> {
        items.into_iter().map(|item| Self { file: file.to_owned(), item })
    }
}

#[derive(Default, Serialize)]
pub struct Batch {
    pub files: Vec<String>,
    pub binaries: Vec<Of<Summary>>,
    pub unexamined: Vec<Of<Unexamined>>,
    pub findings: Vec<Of<Finding>>,
}

impl Batch {
    pub fn of(paths: &[PathBuf], expected: &Expectations) -> Result<Self> {
        let mut all = Self::default();
        for path in paths {
            let file = std::path::absolute(path)?.display().to_string();
            if all.files.contains(&file) {
                continue;
            }
            let unreadable = |error| Audit::unreadable(file.clone(), &error);
            let audit = inspect(path, expected).unwrap_or_else(unreadable);
            all.findings.extend(Of::each(&file, audit.findings().to_vec()));
            all.binaries.extend(Of::each(&file, audit.binaries));
            all.unexamined.extend(Of::each(&file, audit.unexamined));
            all.files.push(file);
        }
        // An ELF or PE file has one machine's code, so several of them cover the targets together.
        let is_lone = |one: &&Of<Summary>| {
            one.item.format != Format::MachO && Path::new(&one.file).ends_with(&one.item.name)
        };
        let lone: Vec<_> = all.binaries.iter().filter(is_lone).collect();
        if expected.targets.iter().all(|it| lone.iter().any(|one| one.item.targets.contains(it))) {
            all.findings.retain(|one| {
                one.item.id != "missing-architecture" || lone.iter().all(|it| it.file != one.file)
            });
        }
        Ok(all)
    }
}
