//! Refusing a file that names the folders of its sources or of its build.
//!
//! A program that reads its kernels from there passes every check on this machine, and on no other.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

/// Fails if `file`, released as `name`, names one of `folders` and not the `excused` one in it.
pub fn refuse(name: &str, file: &Path, folders: &[PathBuf], excused: Option<&Path>) -> Result<()> {
    let bytes = fs::read(file)?;
    let Some(path) = folders.iter().find_map(|folder| find(&bytes, folder, excused)) else {
        return Ok(());
    };
    bail!(
        "{name} names {path}, which only this machine has. Have it find its files from its own \
         folder, or embed them; if it does not need that path, set `dist.allow-build-paths = true`"
    )
}

fn find(bytes: &[u8], folder: &Path, excused: Option<&Path>) -> Option<String> {
    let spelt = |path: &Path| path.as_os_str().as_encoded_bytes().to_owned();
    let (wanted, excused) = (spelt(folder), excused.map(spelt));
    // A container's `/src` is also part of many other paths.
    let is_short = folder.components().count() < 3;
    let is_meant = |&at: &usize| {
        let stands_alone = || {
            bytes[..at].ends_with(b"\0") && matches!(bytes.get(at + wanted.len()), Some(0 | b'/'))
        };
        !excused.as_ref().is_some_and(|it| bytes[at..].starts_with(it))
            && (!is_short || stands_alone())
    };
    let at = memchr::memmem::find_iter(bytes, &wanted).find(is_meant)?;
    let rest = bytes[at + wanted.len()..].iter().take(40).take_while(|it| it.is_ascii_graphic());
    Some(format!("{}{}", folder.display(), String::from_iter(rest.map(|it| char::from(*it)))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_folder_counts_only_as_a_string_of_its_own() {
        for (bytes, folder, found) in [
            ("-I/home/a/p/cl\0x", "/home/a/p", Some("/home/a/p/cl")),
            ("\0/home/a/p/target/out\0", "/home/a/p", None),
            ("\0/src/k.cl\0", "/src", Some("/src/k.cl")),
            ("\0core/src/lib.rs\0/srcs\0", "/src", None),
        ] {
            let folder = Path::new(folder);
            assert_eq!(
                find(bytes.as_bytes(), folder, Some(&folder.join("target"))).as_deref(),
                found
            );
        }
    }
}
