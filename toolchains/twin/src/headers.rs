//! The files that a build of OpenCL C may read besides its source.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// A larger file is not read.
const MAX_BYTES: u64 = 16 << 20;

/// The words of `clBuildProgram`'s options. No shell reads them: only white space, `"` and `\"`
/// have a meaning. `None` if a quote is not closed.
pub fn split_options(options: &str) -> Option<Vec<String>> {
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
    (!is_quoted).then_some(words)
}

/// Where `-I` points in the options of a build in `folder`.
pub fn include_folders(options: &str, folder: &Path) -> Vec<PathBuf> {
    let (mut words, mut folders) = (split_options(options).into_iter().flatten(), Vec::new());
    while let Some(word) = words.next() {
        let given =
            if word == "-I" { words.next() } else { word.strip_prefix("-I").map(Into::into) };
        folders.extend(given.map(|given| folder.join(given)));
    }
    folders
}

/// Every file that an `#include` of `source` may mean, whichever the compiler takes, with its text.
/// `None` where only a preprocessor can tell, as when a macro names one.
pub fn headers(source: &str, folders: &[PathBuf]) -> Option<BTreeMap<PathBuf, String>> {
    let (mut found, mut seen) = (BTreeMap::new(), BTreeSet::new());
    let mut open = vec![(None, source.to_owned())];
    while let Some((own, text)) = open.pop() {
        if text.contains("__has_include") {
            return None;
        }
        for name in text.split(['\n', '\r']).filter_map(included) {
            let name = name.strip_prefix(['"', '<'])?.split(['"', '>']).next()?;
            for path in own.iter().chain(folders).map(|folder| folder.join(name)) {
                let Ok(about) = fs::metadata(&path) else { continue };
                if !about.is_file() || about.len() > MAX_BYTES {
                    return None;
                }
                let text = String::from_utf8_lossy(&fs::read(&path).ok()?).into_owned();
                if seen.insert(fs::canonicalize(&path).ok()?) {
                    open.push((path.parent().map(Path::to_owned), text.clone()));
                }
                found.insert(path, text);
            }
        }
    }
    Some(found)
}

/// What follows `#include` in `line`, where only a comment may come before it.
fn included(line: &str) -> Option<&str> {
    let mut starts =
        [line].into_iter().chain(line.match_indices("*/").map(|(at, _)| &line[at + 2..]));
    starts.find_map(|start| {
        let directive = start.trim_start_matches('\u{feff}').trim_start().strip_prefix('#')?;
        Some(directive.trim_start().strip_prefix("include")?.trim_start())
    })
}
