//! Which of a project's files a release may take. Every file that clforge did not make passes here.
//!
//! A folder or a pattern sweeps up nothing hidden, no build folder and no other release. A link is
//! followed only inside the project.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::project::outputs::is_output;
use crate::support::paths::Real;
use crate::support::{paths, process, progress};

/// Files, each after its name in the release.
pub type Files = Vec<(String, PathBuf)>;

const MAX_DEPTH: usize = 32;

/// Its paths have no links in them.
pub struct Sources {
    /// The repository that the project lies in, or else its own folder.
    root: PathBuf,
    build: PathBuf,
    out: PathBuf,
}

impl Sources {
    /// For the project in `folder`, which is built in `build` and released into `out`.
    pub fn new(folder: &Path, build: &Path, out: &Path) -> Self {
        let real = |path: &Path| path.real().unwrap_or_else(|_| path.to_owned());
        let folder = real(folder);
        let root = crate::project::repository(&folder).unwrap_or(&folder).to_owned();
        Self { root, build: real(build), out: real(out) }
    }

    /// The commit that is checked out, if the project is in Git, and `-dirty` if a tracked file
    /// differs from it.
    pub fn commit(&self) -> Option<String> {
        let git = |words: &str| {
            let mut git = Command::new("git");
            git.current_dir(&self.root).args(["--no-optional-locks", "--git-dir=.git"]);
            process::read(git.args(words.split(' ')), Duration::from_secs(60)).ok()
        };
        let is_clean =
            git("status --porcelain --untracked-files=no").is_some_and(|it| it.is_empty());
        Some(git("rev-parse --verify HEAD")? + if is_clean { "" } else { "-dirty" })
    }

    /// Where the file or folder really is that the user named as `written`, from `folder`.
    pub fn named(&self, folder: &Path, written: impl AsRef<Path>) -> Result<PathBuf> {
        self.follow(&paths::without_parents(&folder.real()?.join(written)))
    }

    /// The file that the user named as `written`, or the files of that folder, under `name`.
    pub fn tree(&self, folder: &Path, written: &str, name: &str) -> Result<Files> {
        let mut files = Files::new();
        self.walk(&self.named(folder, written)?, name, 0, &mut files)?;
        Ok(files)
    }

    /// As [`Self::tree`], for the `name` in `folder` that a shell's `pattern` may have matched.
    pub fn matched(&self, folder: &Path, pattern: &str, name: &str) -> Result<Files> {
        if name == pattern {
            return self.tree(folder, name, name);
        }
        let (mut real, mut files) = (folder.real()?, Files::new());
        for part in name.split('/') {
            let path = real.join(part);
            let is_written = pattern.split('/').any(|it| it == part);
            let next = if is_written { Some(self.follow(&path)?) } else { self.swept(&path)? };
            let Some(next) = next else { return Ok(files) };
            real = next;
        }
        self.walk(&real, name, 0, &mut files)?;
        Ok(files)
    }

    fn walk(&self, real: &Path, name: &str, depth: usize, files: &mut Files) -> Result<()> {
        let shown = real.display();
        ensure!(depth < MAX_DEPTH, "{shown} lies more than {MAX_DEPTH} folders deep");
        if !real.is_dir() {
            ensure!(real.is_file(), "{shown} is neither a file nor a folder");
            files.push((name.to_owned(), real.to_owned()));
            return Ok(());
        }
        let children = fs::read_dir(real).with_context(|| format!("cannot read {shown}"))?;
        let mut children = children.collect::<Result<Vec<_>, _>>()?;
        children.sort_by_key(fs::DirEntry::file_name);
        for child in children {
            let (path, part) = (child.path(), child.file_name().to_string_lossy().into_owned());
            if part.starts_with('.') {
                progress::detail(format_args!("left out {}, which is hidden", path.display()));
            } else if let Some(child) = self.swept(&path)?.filter(|it| !real.starts_with(it)) {
                let name = format!("{name}/{part}");
                self.walk(&child, name.trim_start_matches('/'), depth + 1, files)?;
            }
        }
        Ok(())
    }

    /// Where a `path` that nobody named really is, unless a build or a release made it.
    fn swept(&self, path: &Path) -> Result<Option<PathBuf>> {
        let is_made = |real: PathBuf| [&self.build, &self.out].contains(&&real) || is_output(&real);
        if path.real().is_ok_and(is_made) {
            return Ok(None);
        }
        let real = self.follow(path)?;
        let mut beyond = real.ancestors().take_while(|it| real != path && !path.starts_with(it));
        ensure!(
            !beyond.any(|it| crate::support::paths::last_part(it).starts_with('.')),
            "{} is a link to {}, which is hidden: to release it, name the link itself",
            path.display(),
            real.display()
        );
        Ok(Some(real))
    }

    fn follow(&self, path: &Path) -> Result<PathBuf> {
        let shown = path.display();
        let real = path.real().with_context(|| format!("cannot read {shown}"))?;
        ensure!(
            real == path || real.starts_with(&self.root) || real.starts_with(&self.build),
            "{shown} leads by a link out of the project, to {}: to release that, copy it in",
            real.display()
        );
        ensure!(
            !real.starts_with(&self.out),
            "{shown} lies in the release's own folder: give another --out"
        );
        Ok(real)
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use clforge_testkit::write;

    use super::*;

    const FILES: &str = ".env .git/config LICENSE app/.env app/data/.env app/data/.git/config \
        app/data/.old/b.cl app/data/a.cl app/data/deep/.c.cl app/data/deep/c.cl app/target/x.cl \
        app/data/build/CMakeCache.txt app/data/build/x.cl app/out/x \
        app/v1/manifest.json app/v1/sbom.cdx.json ../private/notes.cl";

    /// What `pattern` takes from `app`, a folder of a repository, given a `link` in it.
    fn taken(pattern: &str, link: (&str, &str)) -> Result<String, String> {
        let scratch = tempfile::tempdir().unwrap();
        let repository = scratch.path().join("repository");
        FILES.split(' ').for_each(|name| drop(write(repository.join(name), "")));
        let app = repository.join("app");
        symlink(link.1, app.join(link.0)).unwrap();
        let sources = Sources::new(&app, &app.join("target"), &app.join("out"));
        let smoke =
            crate::project::settings::Smoke { files: vec![pattern.into()], ..Default::default() };
        let mut names = Vec::new();
        let take = |pattern: &str, _: &Path, name: &str| {
            names.extend(sources.matched(&app, pattern, name)?.into_iter().map(|it| it.0));
            Ok(())
        };
        let host = clforge_targets::Target::host();
        smoke.each_match(&app, host, take).map_err(|error| format!("{error:#}"))?;
        Ok(names.join(" "))
    }

    #[test]
    fn what_is_hidden_or_was_made_is_taken_only_by_name() {
        for (pattern, names) in [
            (".", "data/a.cl data/deep/c.cl"),
            ("*", "data/a.cl data/deep/c.cl"),
            ("data/*", "data/a.cl data/deep/c.cl"),
            ("**/*.cl", "data/a.cl data/deep/c.cl"),
            ("data/.env", "data/.env"),
            ("data/.old/*", "data/.old/b.cl"),
            ("target/*.cl", "target/x.cl"),
        ] {
            // An editor's lock, which leads nowhere.
            assert_eq!(taken(pattern, ("data/.#a.cl", "me@box")).unwrap(), names, "{pattern}");
        }
        assert!(taken("data/?env", ("data/link", "a.cl")).unwrap_err().contains("nothing in"));
    }

    #[test]
    fn a_link_is_followed_only_inside_the_project() {
        for pattern in ["data", "data/*", "data/link", "data/link/notes.cl", "**/*.cl"] {
            let refusal = taken(pattern, ("data/link", "../../../private")).unwrap_err();
            assert!(refusal.contains("link out of the project"), "{pattern}: {refusal}");
        }
        assert_eq!(taken("L*", ("LICENSE", "../LICENSE")).unwrap(), "LICENSE");
        assert_eq!(taken("data/deep", ("data/deep/loop", "..")).unwrap(), "data/deep/c.cl");
        assert!(taken("data", ("data/env", "../../.env")).unwrap_err().contains("is hidden"));
        assert_eq!(taken("data/env", ("data/env", "../../.env")).unwrap(), "data/env");
        assert!(taken("x", ("x", "out/x")).unwrap_err().contains("another --out"));
    }
}
