//! The release's folder, in which a new release takes the place of the old whole or not at all.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use same_file::Handle;

use super::{earlier, evidence};
use crate::package::manifest::{self, Manifest};
use crate::support::paths::Real;
use crate::support::progress;

/// A hidden folder beside the output. It holds `new`, scratch files, and for a moment `old`.
pub struct Staging {
    out: PathBuf,
    root: PathBuf,
    _lock: File,
}

impl Staging {
    pub fn beside(out: &Path) -> Result<Self> {
        let out = out.real().or_else(|_| path::absolute(out))?;
        let mut name = OsString::from(".");
        name.push(out.file_name().context("--out must end in the name of a folder")?);
        let root = out.with_file_name(name).with_added_extension(crate::project::outputs::STAGING);
        let unwritable = || format!("cannot write {}, beside the release", root.display());
        fs::create_dir_all(&root).with_context(unwritable)?;
        let lock = File::create(root.join("lock")).with_context(unwritable)?;
        // A run that ends removes the file that it had locked.
        let is_held = crate::support::lock::try_take(&lock).with_context(unwritable)?
            && Handle::from_path(root.join("lock")).ok()
                == Some(Handle::from_file(lock.try_clone()?)?);
        ensure!(is_held, "another `dist` is writing {}", out.display());
        let staging = Self { out, root, _lock: lock };
        staging.put_back()?;
        for folder in [staging.root.join("old"), staging.release(), staging.scratch()] {
            if folder.exists() {
                fs::remove_dir_all(&folder)?;
            }
        }
        staging.require_replaceable()?;
        fs::create_dir_all(staging.release().join(manifest::EVIDENCE))?;
        fs::create_dir(staging.scratch())?;
        Ok(staging)
    }

    /// Where the release will be.
    pub fn out(&self) -> &Path {
        &self.out
    }

    /// Where the new release is put together.
    pub fn release(&self) -> PathBuf {
        self.root.join("new")
    }

    pub fn scratch(&self) -> PathBuf {
        self.root.join("scratch")
    }

    /// Puts the new release in place, and returns where that is.
    pub fn commit(self) -> Result<PathBuf> {
        self.require_replaceable()?;
        let kept = earlier::carry_over(&self.out, &self.release())
            .with_context(|| format!("cannot keep the release in {}", self.out.display()))?;
        let replace = || {
            if self.out.exists() {
                fs::set_permissions(self.release(), self.out.metadata()?.permissions())?;
                if exchange(&self.release(), &self.out).is_ok() {
                    return Ok(());
                }
                fs::rename(&self.out, self.root.join("old"))?;
            }
            fs::rename(self.release(), &self.out)
        };
        replace().with_context(|| {
            format!("cannot replace {}: if it is a mount, name a folder in it", self.out.display())
        })?;
        if let Some(kept) = kept.map(|place| self.out.join(place)) {
            progress::note(format_args!("the previous release is now in {}", kept.display()));
        }
        Ok(self.out.clone())
    }

    /// Undoes a replacement that stopped halfway.
    fn put_back(&self) -> io::Result<()> {
        let old = self.root.join("old");
        if old.exists() && !self.out.exists() { fs::rename(old, &self.out) } else { Ok(()) }
    }

    fn require_replaceable(&self) -> Result<()> {
        let entries = match fs::read_dir(&self.out) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            other => {
                other.with_context(|| format!("cannot use {} as a folder", self.out.display()))?
            }
        };
        // A CI cache may bring back a release's folders without their files.
        let mut ours = vec![self.out.join(manifest::EVIDENCE), self.out.join(earlier::FOLDER)];
        ours.retain(|folder| folder.is_dir());
        if let Ok(previous) = Manifest::read(&self.out) {
            ours.extend(previous.names().into_iter().map(|name| self.out.join(name)));
            ours.push(self.out.join(manifest::EVIDENCE).join(manifest::SUMS));
            ours.extend(previous.artifacts.iter().map(|it| evidence::file(&self.out, &it.file)));
        }
        let evidence = fs::read_dir(self.out.join(manifest::EVIDENCE)).into_iter().flatten();
        for entry in entries.chain(evidence) {
            let path = entry?.path();
            ensure!(
                path.ends_with(".DS_Store") || ours.contains(&path),
                "{} holds {}, which is no part of a release, and a release has its folder to \
                 itself: move it, or give another --out",
                self.out.display(),
                path.strip_prefix(&self.out)?.display()
            );
        }
        Ok(())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // What stays behind is cleared by the next run.
        if self.put_back().is_ok() {
            let _ = fs::remove_dir_all(&self.root);
        }
    }
}

#[cfg(any(target_os = "linux", target_os = "macos"))]
fn exchange(a: &Path, b: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    Ok(renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE)?)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn exchange(_: &Path, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_release_that_was_moved_aside_when_the_power_failed_comes_back() {
        let parent = tempfile::tempdir().unwrap();
        let manifest = r#"{"schema": 1, "artifacts": []}"#;
        clforge_testkit::write(parent.path().join(".out.clforge/old/manifest.json"), manifest);
        drop(Staging::beside(&parent.path().join("out")).unwrap());
        assert_eq!(fs::read_to_string(parent.path().join("out/manifest.json")).unwrap(), manifest);
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 1);
    }

    #[test]
    fn an_emptied_release_is_replaced_but_nothing_else_called_evidence() {
        let out = tempfile::tempdir().unwrap();
        fs::create_dir(out.path().join("evidence")).unwrap();
        assert!(Staging::beside(out.path()).is_ok());
        for mine in ["evidence", "evidence/mine.json"] {
            let out = tempfile::tempdir().unwrap();
            clforge_testkit::write(out.path().join(mine), "mine");
            let error = Staging::beside(out.path()).err().unwrap().to_string();
            assert!(error.contains(&format!("holds {mine},")), "{error}");
        }
    }

    #[test]
    fn a_second_writer_is_refused_and_disturbs_nothing() {
        let parent = tempfile::tempdir().unwrap();
        let out = parent.path().join("out");
        let first = Staging::beside(&out).unwrap();
        assert!(Staging::beside(&out).err().unwrap().to_string().contains("another `dist`"));
        assert!(first.commit().unwrap().join("evidence").is_dir());
    }
}
