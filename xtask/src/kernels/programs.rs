//! The programs to compile: named files, or those that a project has.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::project::{Package, Project, settings, source_files};
use crate::support::cache;
use crate::support::paths::{Real, without_parents};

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
    /// Where it is built.
    pub folder: PathBuf,
    /// Where else `#include` looks.
    pub include: Vec<PathBuf>,
    /// Why it may fail to build through no fault of its own.
    pub excuse: Option<&'static str>,
}

const UNLISTED: &str =
    "If it needs options or other files, list it under `kernels` in the project's settings.";

impl Program {
    /// `files` in `folder`, joined so that errors keep their own file and line.
    pub fn read(folder: &Path, files: &[impl AsRef<Path>], options: &str) -> Result<Self> {
        let (folder, options) = (folder.to_owned(), options.to_owned());
        let mut program =
            Self { include: vec![folder.clone()], folder, options, ..Self::default() };
        for name in files {
            let path = without_parents(&program.folder.join(name));
            let cannot = || format!("cannot read {}", path.display());
            program.label = name.as_ref().display().to_string();
            program.text += &labelled(&program.label, &text_of(&path).with_context(cannot)?);
            program.include.insert(0, path.parent().unwrap_or(&path).to_owned());
            program.file = Some(path);
        }
        ensure!(program.file.is_some(), "an entry of `kernels` has no `files`");
        program.include.dedup();
        Ok(program)
    }

    /// What each package lists, or else each `.cl` file that may define a kernel.
    pub fn of(project: &Project) -> Result<Vec<Self>> {
        let of = |Package { settings, folder, .. }: &Package| {
            let excuse = settings.kernels.is_none().then_some(UNLISTED);
            let read = |it: settings::Program| {
                Ok(Self { excuse, ..Self::read(folder, &it.files, &it.options)? })
            };
            let programs = settings.kernels.clone().unwrap_or_else(|| found_in(folder));
            Vec::from_iter(programs.into_iter().map(read))
        };
        project.packages.iter().flat_map(of).collect()
    }

    /// Its options, each joined with its value. A driver takes none that loads or writes a file,
    /// and neither does this.
    pub fn words(&self) -> Result<Vec<String>> {
        let (mut given, mut words) = (split(&self.options)?.into_iter(), Vec::new());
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
            words.push(word);
        }
        Ok(words)
    }

    /// Stands for all that a compiler reads. `None` if a macro names an included file.
    pub fn digest(&self) -> Option<String> {
        let words = self.words().ok()?;
        let given = words.iter().filter_map(|word| word.strip_prefix("-I"));
        let folders =
            Vec::from_iter(given.map(|it| self.folder.join(it)).chain(self.include.clone()));
        let (mut all, mut seen) = (format!("{}\0{}", self.options, self.text), BTreeSet::new());
        let mut open = vec![(self.folder.clone(), self.text.clone())];
        while let Some((own, text)) = open.pop() {
            for name in text.lines().filter_map(included) {
                let name = name.strip_prefix(['"', '<'])?.split(['"', '>']).next()?;
                // Every file that it may mean counts, whichever the compiler takes.
                for path in [&own].into_iter().chain(&folders).map(|folder| folder.join(name)) {
                    let Ok(path) = path.real() else { continue };
                    if seen.insert(path.clone()) {
                        let text = text_of(&path).ok()?;
                        all += &format!("\0{}\0{text}", path.display());
                        open.push((path.parent()?.to_owned(), text));
                    }
                }
            }
        }
        Some(cache::sha256(all))
    }
}

/// No shell reads a driver's options: only white space, `"` and `\"` have a meaning.
fn split(options: &str) -> Result<Vec<String>> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut letters = options.chars().chain([' ']).peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => word.push(letters.next_if_eq(&'"').unwrap_or(letter)),
            '"' => is_quoted = !is_quoted,
            _ if is_quoted || !letter.is_ascii_whitespace() => word.push(letter),
            _ => words.extend(Some(std::mem::take(&mut word)).filter(|it| !it.is_empty())),
        }
    }
    ensure!(!is_quoted, "the options have an unclosed quote");
    Ok(words)
}

/// What follows `#include` in `line`.
fn included(line: &str) -> Option<&str> {
    let (_, directive) = line.split_once('#')?;
    Some(directive.trim_start().strip_prefix("include")?.trim_start())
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
