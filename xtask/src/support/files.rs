//! The one way to write a file that outlives the run: whole or not at all, and never over an input.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::support::console::Usage;

/// Makes `bytes` the content of `path`. See [`replace_with`].
pub fn replace(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    replace_with(path, |file| Ok(file.write_all(bytes.as_ref())?))
}

/// Makes `to` a copy of `from`, with its permissions. See [`replace_with`].
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut source = File::open(from).with_context(|| format!("cannot read {}", from.display()))?;
    replace_with(to, |file| {
        file.set_permissions(source.metadata()?.permissions())?;
        Ok(io::copy(&mut source, file).map(drop)?)
    })
}

/// As [`replace`], but leaves a file that has these bytes untouched, and tells whether it wrote.
/// The new file gets the permissions of `like`.
pub fn update(path: &Path, bytes: &[u8], like: Option<&Path>) -> Result<bool> {
    if path.is_file() && fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(false);
    }
    replace_with(path, |file| {
        like.map(|like| file.set_permissions(fs::metadata(like)?.permissions())).transpose()?;
        Ok(file.write_all(bytes)?)
    })?;
    Ok(true)
}

/// Replaces `path` by what `write` writes, so that a failure or a power cut leaves the old file.
///
/// Missing folders are made, an old file's permissions are kept, and a link stays a link. A device
/// or a pipe, such as `/dev/stdout`, is written as it is.
pub fn replace_with(path: &Path, write: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    let written = || {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|it| !it.is_file()) {
            return write(&mut File::options().write(true).open(path)?);
        }
        let path = behind_links(&std::path::absolute(path)?);
        let folder = path.parent().context("it names no file")?;
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::Builder::new()
            .prefix(".clforge-")
            .make_in(folder, |draft| File::create_new(draft))?;
        if let Some(old) = old {
            draft.as_file().set_permissions(old.permissions())?;
        }
        write(draft.as_file_mut())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(&path).map(drop)?)
    };
    written().with_context(|| format!("cannot write {}", path.display()))
}

/// Refuses an `output`, named by `option`, that is one of `inputs` under any spelling.
pub fn refuse_inputs(
    option: &str,
    output: &Path,
    inputs: impl IntoIterator<Item = impl AsRef<Path>>,
) -> Result<()> {
    for input in inputs {
        let input = input.as_ref();
        if output.is_file() && same_file::is_same_file(output, input).unwrap_or(false) {
            let input = input.display();
            bail!(Usage(format!("{option} would overwrite the input {input}: name another file")));
        }
    }
    Ok(())
}

/// Makes `at` a symbolic link to `target`. Windows gets a copy.
pub fn link(target: &Path, at: &Path) -> Result<()> {
    #[cfg(unix)]
    let made = std::os::unix::fs::symlink(target, at);
    #[cfg(not(unix))]
    let made = fs::copy(at.with_file_name(target), at).map(drop);
    made.with_context(|| format!("cannot write {}", at.display()))
}

/// Also of a file that is read-only.
pub fn set_modified(path: &Path, time: std::time::SystemTime) -> io::Result<()> {
    let mut options = File::options();
    // FILE_WRITE_ATTRIBUTES
    #[cfg(windows)]
    std::os::windows::fs::OpenOptionsExt::access_mode(&mut options, 0x100);
    options.read(true).open(path)?.set_modified(time)
}

/// Where a chain of links ends, whether or not a file is there yet.
fn behind_links(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(40).last().expect("has a first")
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_no_draft() {
        let folder = tempfile::tempdir().unwrap();
        let file = clforge_testkit::write(folder.path().join("report"), "old");
        let half = |file: &mut File| {
            file.write_all(b"ne")?;
            bail!("no space left on device")
        };
        let error = replace_with(&file, half).unwrap_err();
        assert!(format!("{error:#}").contains("report: no space left"));
        assert_eq!(fs::read(&file).unwrap(), b"old");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn a_private_file_behind_a_link_stays_private_and_behind_it() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("real/report"), folder.path().join("link"));
        symlink("real/report", &link).unwrap();
        replace(&link, "old").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
        replace(&link, "new").unwrap();
        assert!(link.is_symlink());
        assert_eq!(fs::read(&file).unwrap(), b"new");
        assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    }

    #[test]
    fn a_full_device_is_a_failure_and_stays_a_device() {
        assert!(replace(Path::new("/dev/full"), "x").is_err());
        assert!(!Path::new("/dev/full").is_file());
    }

    #[test]
    fn an_input_is_known_under_every_spelling() {
        let folder = tempfile::tempdir().unwrap();
        let at = |name| folder.path().join(name);
        let model = clforge_testkit::write(at("nets/model"), "weights");
        symlink(&model, at("soft")).unwrap();
        fs::hard_link(&model, at("hard")).unwrap();
        for name in ["nets/../nets/model", "soft", "hard"] {
            assert!(refuse_inputs("--out", &at(name), [&model]).is_err(), "{name}");
        }
        refuse_inputs("--out", &at("new"), [&model]).unwrap();
    }
}

/// A small text file that a person wrote, however their editor saved it.
pub fn read_text(file: &Path) -> Result<String> {
    ensure!(fs::metadata(file)?.len() <= 1 << 20, "it is larger than 1 MiB");
    Ok(encoding_rs::UTF_8.decode(&fs::read(file)?).0.replace("\r\n", "\n").replace('\r', "\n"))
}
