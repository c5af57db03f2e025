//! The programs that a process hands to OpenCL, as a twin records them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use clforge_twin::{RECORD_VARIABLE, SOURCES_ONLY, include_folders};
use serde::Deserialize;

use super::programs::{Program, labelled};
use crate::deploy::twin;
use crate::support::cache::{self, Cache};
use crate::support::files;
use crate::support::process::{self, End};

const PART: &str = "It went to clCompileProgram, and may need the headers or parts given with it.";

#[derive(Deserialize)]
struct Record {
    source: String,
    options: String,
    folder: PathBuf,
    /// As they were at the build, if the twin could tell which it reads.
    headers: Option<BTreeMap<PathBuf, String>>,
    is_part: bool,
}

/// A folder into which twins write.
pub struct Recording(tempfile::TempDir);

impl Recording {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    /// What makes a twin write here.
    pub fn variable(&self) -> (String, String) {
        let folder = std::path::absolute(self.0.path()).unwrap_or_default();
        (RECORD_VARIABLE.to_owned(), folder.display().to_string())
    }

    /// In the order of their first builds, each once. `with_refused` keeps those that the driver
    /// did not build.
    pub fn programs(&self, with_refused: bool) -> Result<Vec<Program>> {
        let files = fs::read_dir(self.0.path())?.flatten().map(|entry| entry.path());
        let files = BTreeSet::from_iter(files.filter(|it| it.extension() == Some("json".as_ref())));
        let (mut programs, mut seen) = (Vec::new(), BTreeSet::new());
        for file in files.iter().filter(|it| with_refused || !it.with_extension("refused").exists())
        {
            let Record { source, options, folder, headers, is_part } =
                serde_json::from_slice(&fs::read(file)?).context("a twin's record is damaged")?;
            let texts = String::from_iter(headers.iter().flatten().map(|(_, text)| &**text));
            let label = format!("program-{:.8}", cache::key(format!("{source}{texts}")));
            if seen.insert((label.clone(), options.clone())) {
                let folders = [vec![folder.clone()], include_folders(&options, &folder)].concat();
                let (text, excuse) = (labelled(&label, &source), is_part.then_some(PART));
                let mut program = Program { label, file: None, text, options, folders, excuse };
                let now = clforge_twin::headers(&source, &program.folders);
                if let Some(then) = headers.filter(|then| Some(then) != now.as_ref()) {
                    restore(&mut program, &then)?;
                } else if !folder.is_dir() {
                    program.folders[0] = self.0.path().to_owned();
                }
                programs.push(program);
            }
        }
        Ok(programs)
    }

    /// Runs `words` on a twin, with its output on standard error.
    pub fn watch(
        &self,
        words: &[OsString],
        request: &twin::Request,
        limit: Option<Duration>,
    ) -> Result<End> {
        let twin = twin::environment(request)?;
        if twin.device.is_some() {
            twin.announce();
        }
        fs::write(self.0.path().join(SOURCES_ONLY), "")?;
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).envs(twin.variables).envs([self.variable()]);
        let mut child = process::spawn(command.stdout(std::io::stderr()))?;
        let Some(limit) = limit else { return Ok(child.wait()?.into()) };
        let id = child.id();
        process::wait_or(&mut child, limit, || end_family(id))
    }
}

/// Lays `headers` out in the cache as they lay, and has `program` read them there.
fn restore(program: &mut Program, headers: &BTreeMap<PathBuf, String>) -> Result<()> {
    // The copy has no links, so a `..` undoes the name before it.
    let under = |root: &Path, path: &Path| {
        let mut inside = PathBuf::new();
        for part in path.components() {
            match part {
                Component::Normal(name) => inside.push(name),
                Component::ParentDir => _ = inside.pop(),
                _ => {}
            }
        }
        root.join(inside)
    };
    // An absolute name becomes one in the copy's root, which is searched last.
    let absolute = regex_lite::Regex::new(r#"(#\s*include\s*["<])/+"#).expect("is valid");
    let moved = |text: &str| absolute.replace_all(text, "$1").into_owned();
    let key = cache::key(format!("{:?}", (headers, &program.folders)));
    let root = Cache::open()?.get_or_fill(&format!("kernels/headers-{key}"), |root| {
        program.folders.iter().try_for_each(|folder| fs::create_dir_all(under(root, folder)))?;
        headers.iter().try_for_each(|(path, text)| {
            files::update(&under(root, path), moved(text).as_bytes(), None).map(drop)
        })
    })?;
    program.folders.iter_mut().for_each(|folder| *folder = under(&root, folder));
    program.folders.push(root);
    program.text = moved(&program.text);
    Ok(())
}

/// Kills a process and all below it. A process group would keep Ctrl-C from reaching them.
fn end_family(head: u32) {
    let parent = |folder: &Path| {
        let id: u32 = folder.file_name()?.to_str()?.parse().ok()?;
        let status = fs::read_to_string(folder.join("status")).ok()?;
        Some((id, super::listing::after(&status, "\nPPid:").ok()?))
    };
    let processes = fs::read_dir("/proc").into_iter().flatten().flatten();
    let parents: BTreeMap<_, _> = processes.filter_map(|it| parent(&it.path())).collect();
    let (mut family, mut at) = (vec![head], 0);
    while let Some(&member) = family.get(at) {
        family.extend(parents.iter().filter(|it| *it.1 == u64::from(member)).map(|it| *it.0));
        at += 1;
    }
    let mut kill = Command::new("sh");
    kill.args(["-c", "kill -9 \"$@\"", "sh"]).args(family.iter().map(u32::to_string));
    // One that has ended by itself is no failure.
    let _ = process::capture(&mut kill, &[], Duration::from_secs(10));
}

/// Keeps the first `most` sets of options for each source. A tuner builds hundreds.
pub fn thin(programs: &mut Vec<Program>, most: usize) {
    let mut counts = BTreeMap::new();
    programs.retain(|program| {
        let count = counts.entry(program.label.clone()).or_insert(0);
        *count += 1;
        *count <= most
    });
}
