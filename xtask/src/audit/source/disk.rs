//! Files and folders on disk.

use std::fs::{self, File};
use std::io::{BufReader, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::format::{self, Format};
use super::limits::{self, Room};
use super::{Container, Content, Entries, Entry, Source, zipped};
use crate::binary::printable;
use crate::support::paths::Real;

pub fn read(path: &Path) -> Result<Source> {
    let cannot = || format!("cannot read {}", path.display());
    let path = std::path::absolute(path).with_context(cannot)?;
    let mut entries = Entries::new();
    if path.is_dir() {
        let root = dunce::canonicalize(&path).with_context(cannot)?;
        walk(&root, &root, "", &mut entries).with_context(cannot)?;
        return Ok(Source { container: Container::Folder(path), entries });
    }
    let name = printable(path.file_name().unwrap_or_default().as_encoded_bytes());
    match file(&path, &name).with_context(cannot)? {
        Content::Package(source) => return Ok(source),
        Content::Data => bail!(
            "audit reads ELF, Mach-O and PE files, and the archives and packages that hold them: {} is {}",
            path.display(),
            if fs::metadata(&path)?.len() == 0 { "empty" } else { "none of them" }
        ),
        content => entries.insert(name, Entry::new(Ok(content), None)),
    };
    // A loader takes `$ORIGIN` from the file itself, not from a link to it.
    let real = if path.is_symlink() { dunce::canonicalize(&path)? } else { path };
    Ok(Source { container: Container::File(real.parent().unwrap_or(&real).to_owned()), entries })
}

fn file(path: &Path, name: &str) -> Result<Content> {
    let metadata = fs::metadata(path)?;
    ensure!(metadata.is_file(), "it is not a regular file");
    let (mut file, room) = (BufReader::new(File::open(path)?), Room::for_file(metadata.len()));
    let format = Format::of(name, &format::start(&mut file)?);
    file.rewind()?;
    match format {
        Format::Zip => return zipped::read(name, file, room.budget()),
        Format::Binary => limits::fits_in_memory(metadata.len())?,
        _ => {}
    }
    super::content(name, &mut file, room.budget())
}

fn walk(root: &Path, folder: &Path, prefix: &str, entries: &mut Entries) -> Result<()> {
    for child in fs::read_dir(folder)? {
        let child = child?;
        let (path, kind) = (child.path(), child.file_type()?);
        let name = format!("{prefix}{}", printable(child.file_name().as_encoded_bytes()));
        let content = if kind.is_dir() {
            walk(root, &path, &format!("{name}/"), entries).map(|()| Content::Data)
        } else if path.is_file() {
            file(&path, &name).map(|mut content| {
                let leaves = path.read_link().is_ok_and(|to| {
                    to.is_absolute() || !path.real().is_ok_and(|it| it.starts_with(root))
                });
                if let Content::Code { rest, .. } = &mut content
                    && leaves
                {
                    *rest = Some("a link that breaks when the folder is packed or moved");
                }
                content
            })
        } else if kind.is_symlink() {
            link(root, &path)
        } else {
            Ok(Content::Data)
        };
        entries.insert(name, Entry::new(content, None));
    }
    Ok(())
}

/// A link to anything but a file. None is followed, so there is no cycle.
fn link(root: &Path, path: &Path) -> Result<Content> {
    Ok(match dunce::canonicalize(path) {
        Ok(real) if real.is_dir() && !real.starts_with(root) => {
            Content::Unsupported("a link to a folder elsewhere")
        }
        Ok(_) => Content::Data,
        Err(_) => Content::Link(printable(fs::read_link(path)?.as_os_str().as_encoded_bytes())),
    })
}
