//! The programs to compile: named files, or those that a project has.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clforge_twin::{headers, include_folders, split_options};

use crate::project::{Package, Project, settings, source_files};
use crate::support::cache;
use crate::support::paths::without_parents;

const MAX_SOURCE: u64 = 16 << 20;

#[derive(Clone, Debug, Default)]
pub struct Program {
    /// What reports call it.
    pub label: String,
    /// The last of its files. One that a process built has none.
    pub file: Option<PathBuf>,
    pub text: String,
    /// As given to `clBuildProgram`.
    pub options: String,
    /// Where `#include` looks, in order, with those of `-I`. It is built in the first.
    pub folders: Vec<PathBuf>,
    /// Why it may fail to build through no fault of its own.
    pub excuse: Option<&'static str>,
}

const UNLISTED: &str =
    "If it needs options or other files, list it under `kernels` in the project's settings.";

impl Program {
    /// `files` in `folder`, joined so that errors keep their own file and line.
    pub fn read(folder: &Path, files: &[impl AsRef<Path>], options: &str) -> Result<Self> {
        let mut program = Self { options: options.to_owned(), ..Self::default() };
        let mut own = vec![folder.to_owned()];
        for name in files {
            let path = without_parents(&folder.join(name));
            let cannot = || format!("cannot read {}", path.display());
            program.label = name.as_ref().display().to_string();
            program.text += &labelled(&program.label, &text_of(&path).with_context(cannot)?);
            own.insert(0, path.parent().unwrap_or(&path).to_owned());
            program.file = Some(path);
        }
        ensure!(program.file.is_some(), "an entry of `kernels` has no `files`");
        program.folders = [&own[..1], &include_folders(options, folder), &own[1..]].concat();
        program.folders.dedup();
        Ok(program)
    }

    /// What each package lists, or else each `.cl` file that may define a kernel.
    pub fn of(project: &Project) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for Package { name, settings, folder, .. } in &project.packages {
            let excuse = settings.kernels.is_none().then_some(UNLISTED);
            for it in settings.kernels.clone().unwrap_or_else(|| found_in(folder)) {
                let program = Self { excuse, ..Self::read(folder, &it.files, &it.options)? };
                all.push((format!("{name}: {}", it.files.join(" + ")), program));
            }
        }
        let told_apart = |(in_full, program): &(String, Self)| {
            let is_alike =
                |it: &Self| (&it.label, &it.options) == (&program.label, &program.options);
            let is_unique = all.iter().filter(|(_, other)| is_alike(other)).count() == 1;
            Self {
                label: if is_unique { &program.label } else { in_full }.clone(),
                ..program.clone()
            }
        };
        Ok(all.iter().map(told_apart).collect())
    }

    /// Its options, each joined with its value, without `-I`. A driver takes none that loads or
    /// writes a file, and neither does this.
    pub fn words(&self) -> Result<Vec<String>> {
        let given = split_options(&self.options).context("the options have an unclosed quote")?;
        let (mut given, mut words) = (given.into_iter(), Vec::new());
        while let Some(mut word) = given.next() {
            let is_opencl = match word.as_str() {
                "-D" | "-U" | "-I" => {
                    let value = given.next().filter(|it| !it.starts_with(['-', '@']));
                    value.inspect(|value| word += value).is_some()
                }
                "-w" | "-Werror" | "-g" => true,
                _ => ["-D", "-U", "-I", "-cl-", "-O"].iter().any(|start| word.starts_with(start)),
            };
            if !is_opencl {
                bail!("`{word}` is not an option of clBuildProgram");
            }
            words.extend(Some(word).filter(|word| !word.starts_with("-I")));
        }
        Ok(words)
    }

    /// Stands for all that a compiler reads, if that can be known.
    pub fn digest(&self) -> Option<String> {
        let headers = headers(&self.text, &self.folders)?;
        // The folders decide between headers of one name.
        let folders = if headers.is_empty() { &[] } else { &self.folders[..] };
        Some(cache::sha256(format!("{:?}", (&self.options, &self.text, folders, headers))))
    }
}

/// `text`, under the name that a compiler's messages are to give it.
pub fn labelled(name: &str, text: &str) -> String {
    let name = name.replace('\\', "\\\\").replace('"', "\\\"").replace(char::is_control, " ");
    format!("#line 1 \"{name}\"\n{}\n", text.trim_start_matches('\u{feff}'))
}

fn text_of(file: &Path) -> Result<String> {
    let found = fs::metadata(file)?;
    ensure!(found.is_file(), "it is not a file");
    ensure!(found.len() <= MAX_SOURCE, "it is larger than {} MiB", MAX_SOURCE >> 20);
    let text = encoding_rs::UTF_8.decode(&fs::read(file)?).0.replace("\r\n", "\n");
    ensure!(!text.contains('\0'), "it is not text");
    Ok(text.replace('\r', "\n"))
}

fn found_in(folder: &Path) -> Vec<settings::Program> {
    let program = |path: PathBuf| {
        let has_kernel = || text_of(&path).is_ok_and(|text| text.contains("kernel"));
        path.extension().filter(|it| *it == "cl" && has_kernel())?;
        let file = path.strip_prefix(folder).ok()?.display().to_string();
        Some(settings::Program { files: vec![file], options: String::new() })
    };
    source_files(folder).into_iter().filter_map(program).collect()
}
