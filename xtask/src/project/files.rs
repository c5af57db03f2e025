//! From the files, folders and patterns that a user names to single files with relative names.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clforge_targets::Target;
use glob::MatchOptions;

use super::placeholders::expand;
use super::settings::Smoke;
use crate::support::paths::{Real, name_of};
use crate::support::progress;

/// Each file costs a round trip to a remote machine.
const MAX_FILES: usize = 10_000;

impl Smoke {
    /// Each file that `files` names under `folder`, with its relative name.
    pub fn find_files(&self, folder: &Path, target: &Target) -> Result<Vec<(PathBuf, String)>> {
        let mut found = Vec::new();
        self.each_match(folder, target, |_, path, name| walk(path, name, &mut found))?;
        Ok(found)
    }

    /// Gives `take` each entry of `files`, with each file or folder that it matches and its name.
    pub fn each_match(
        &self,
        folder: &Path,
        target: &Target,
        mut take: impl FnMut(&str, &Path, &str) -> Result<()>,
    ) -> Result<()> {
        for pattern in self.files.iter().map(|pattern| for_target(pattern, target)) {
            let mut add = || {
                let relative = name_of(Path::new(&pattern))
                    .context("it leads out of the project's folder: put a link to it inside")?;
                let paths = if folder.join(&relative).exists() {
                    vec![folder.join(&relative)]
                } else {
                    let root = glob::Pattern::escape(&folder.to_string_lossy());
                    let mut paths =
                        Result::<Vec<_>, _>::from_iter(glob::glob(&format!("{root}/{relative}"))?)?;
                    // As in a shell, only a dot that is written matches that of a hidden name.
                    let shell = MatchOptions {
                        require_literal_leading_dot: true,
                        require_literal_separator: true,
                        ..MatchOptions::new()
                    };
                    let written = glob::Pattern::new(&relative)?;
                    paths.retain(|it| {
                        it.strip_prefix(folder).is_ok_and(|it| written.matches_path_with(it, shell))
                    });
                    paths
                };
                ensure!(
                    !paths.is_empty(),
                    "nothing in {} matches it, or only hidden files: name those",
                    folder.display()
                );
                paths.iter().try_for_each(|path| {
                    let name = name_of(path.strip_prefix(folder)?).context("it leads outside")?;
                    take(&relative, path, &name)
                })
            };
            add().with_context(|| format!("cannot deliver `{pattern}` of `smoke.files`"))?;
        }
        Ok(())
    }

    /// Each file under `folder` that a command starts by its path, with its relative name.
    pub fn find_scripts(&self, folder: &Path, target: &Target) -> Vec<(PathBuf, String)> {
        let words = self.commands().map(|words| for_target(&words.program, target));
        let names = words.filter(|it| it.contains('/')).filter_map(|it| name_of(Path::new(&it)));
        names.map(|name| (folder.join(&name), name)).filter(|(path, _)| path.is_file()).collect()
    }
}

/// The placeholders that are known before there is a machine.
pub fn target_values(target: &Target) -> [(&'static str, String); 2] {
    [("target", target.name.clone()), ("triple", target.triple.clone())]
}

pub fn for_target(text: &str, target: &Target) -> String {
    expand(text, &target_values(target))
}

/// Adds the file `path` as `name`, or what is not hidden in the folder `path` under `name`.
pub fn walk(path: &Path, name: &str, found: &mut Vec<(PathBuf, String)>) -> Result<()> {
    let cannot = || format!("cannot read {}", path.display());
    let kind = fs::metadata(path).with_context(cannot)?;
    if !kind.is_dir() {
        ensure!(kind.is_file(), "{} is neither a file nor a folder", path.display());
        ensure!(found.len() < MAX_FILES, "there are more than {MAX_FILES} files to deliver");
        found.push((path.to_owned(), name.to_owned()));
        return Ok(());
    }
    let mut children = fs::read_dir(path).with_context(cannot)?.collect::<Result<Vec<_>, _>>()?;
    children.sort_by_key(fs::DirEntry::file_name);
    let real = path.real()?;
    for child in children {
        if child.file_name().as_encoded_bytes().starts_with(b".") {
            progress::detail(format_args!("left out {}, which is hidden", child.path().display()));
            continue;
        }
        if child.path().real().is_ok_and(|to| real.starts_with(to)) {
            continue;
        }
        let name = format!("{name}/{}", child.file_name().to_string_lossy());
        walk(&child.path(), name.trim_start_matches('/'), found)?;
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn find(patterns: &[&str]) -> Result<String, String> {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("a [project]");
        let hidden = [".own.cl", "data/.env", "data/.git/host/n"];
        for name in
            ["a.cl", "b.cl", "[x].txt", "data/host/n", "data/deep/m"].into_iter().chain(hidden)
        {
            clforge_testkit::write(folder.join(name), "");
        }
        std::os::unix::fs::symlink("..", folder.join("data/deep/loop")).unwrap();
        let files = patterns.iter().map(ToString::to_string).collect();
        let found = Smoke { files, ..Smoke::default() }.find_files(&folder, Target::host());
        let names = found.map_err(|error| format!("{error:#}"))?.into_iter().map(|(_, name)| name);
        Ok(names.collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn files_folders_and_patterns_keep_their_relative_names() {
        assert_eq!(find(&["*.cl", "./[x].txt"]).unwrap(), "a.cl b.cl [x].txt");
        assert_eq!(find(&["data/"]).unwrap(), "data/deep/m data/host/n");
        assert_eq!(find(&["data/{target}/*"]).unwrap(), "data/host/n");
    }

    #[test]
    fn a_hidden_file_travels_only_if_its_dot_is_written() {
        assert_eq!(find(&["data/*"]).unwrap(), "data/deep/m data/host/n");
        assert_eq!(find(&["data/**/host/n"]).unwrap().matches(".git").count(), 0);
        assert_eq!(find(&[".*.cl", "data/.env"]).unwrap(), ".own.cl data/.env");
        assert_eq!(find(&["data/.git"]).unwrap(), "data/.git/host/n");
    }

    #[test]
    fn a_pattern_must_match_something_inside() {
        assert!(find(&["*.bin"]).unwrap_err().contains("`*.bin` of `smoke.files`: nothing in"));
        for pattern in ["../a", "/a", "data/../../a"] {
            assert!(find(&[pattern]).unwrap_err().contains("leads out"), "{pattern}");
        }
    }
}
