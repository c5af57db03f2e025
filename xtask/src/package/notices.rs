//! The licences of everything that is compiled into a distribution.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cargo_metadata::Package;

use crate::support::paths::last_part;

pub const FILE: &str = "THIRD-PARTY-NOTICES.txt";

/// How the extension of a licence file starts, where it is not in capitals.
const TEXT: &str = "txt md markdown rst adoc htm spdx mit apache bsd gpl lgpl lesser zlib";

/// What the compiler and the linker add to the crates.
const RUNTIME: &str = "\
Rust's standard library: MIT OR Apache-2.0, <https://www.rust-lang.org/policies/licenses>
LLVM's runtime (compiler-rt, and libunwind and libc++ where a target needs them): \
Apache-2.0 WITH LLVM-exception, <https://llvm.org/LICENSE.txt>
";

/// Lists `packages`, and then gives each distinct licence text once.
pub fn notices(distribution: &str, packages: &[&Package]) -> Result<String> {
    let mut list = format!("{distribution} contains this software.\n\n{RUNTIME}");
    let mut texts: Vec<(String, Vec<String>)> = Vec::new();
    for package in packages {
        let name = format!("{} {}", package.name, package.version);
        let files = licence_files(package)?;
        let terms = expression(package).unwrap_or_else(|| "its own terms, below".to_owned());
        if package.license.is_none() && files.is_empty() {
            crate::support::progress::warning(format_args!("{name} states no licence"));
            writeln!(list, "{name}: states no licence")?;
            continue;
        }
        let source = package.repository.as_ref().map(|url| format!(", <{url}>"));
        writeln!(list, "{name}: {terms}{}", source.unwrap_or_default())?;
        for file in files {
            let real = file.canonicalize().unwrap_or_else(|_| file.clone());
            ensure!(
                !file.is_symlink() || is_licence(&last_part(&real), false),
                "{} is a link to {}, which is no licence: put the text in its place",
                file.display(),
                real.display()
            );
            let bytes =
                fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
            let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n").trim_end().to_owned();
            match texts.iter_mut().find(|(known, _)| *known == text) {
                Some((_, users)) => users.push(name.clone()),
                None => texts.push((text, vec![name.clone()])),
            }
        }
    }
    for (text, users) in texts {
        write!(list, "\n{0:=<78}\n{1}\n{0:=<78}\n\n{text}\n", "", users.join(", "))?;
    }
    Ok(list)
}

/// Its licence in SPDX's notation. Old crates write `/` for `OR`.
pub fn expression(package: &Package) -> Option<String> {
    let choices: Vec<_> = package.license.as_ref()?.split('/').map(str::trim).collect();
    Some(choices.join(" OR "))
}

pub fn licence_files(package: &Package) -> Result<Vec<PathBuf>> {
    let folder = package.manifest_path.parent().context("a manifest lies in a folder")?;
    let mut files = licence_files_in(folder.as_std_path(), package.source.is_some())?;
    let named = package.license_file().map(PathBuf::from);
    files.extend(named.filter(|file| !files.contains(file)));
    Ok(files)
}

/// `is_published` tells that the folder came from a registry or a repository, and is nobody's desk.
pub fn licence_files_in(folder: &Path, is_published: bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_file() && is_licence(&last_part(&path), is_published) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// Beside a licence may lie `license.key`, `license_server.py` or `LICENSE.bak`.
fn is_licence(name: &str, is_published: bool) -> bool {
    let (upper, starts) = (
        name.to_uppercase(),
        ["LICENSE", "LICENCE", "UNLICENSE", "COPYING", "COPYRIGHT", "NOTICE"],
    );
    let is_text = name.rsplit_once('.').is_none_or(|(_, end)| {
        let names_terms = !end.contains(char::is_lowercase) || end.starts_with(char::is_numeric);
        names_terms || TEXT.split(' ').any(|it| end.to_lowercase().starts_with(it))
    });
    let is_private = upper.contains("KEY") || name.ends_with('~');
    starts.iter().any(|start| upper.starts_with(start)) && (is_published || is_text && !is_private)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_text_of_a_licence_is_taken_from_a_working_folder() {
        let taken = |name| super::is_licence(name, false);
        let texts =
            "LICENSE license.md LICENSE-APACHE-2.0 COPYING.LESSER LICENSE.Apache NOTICES.txt";
        assert!(texts.split(' ').all(taken));
        let others =
            "license.key LICENSE_KEY.txt license.pem license_server.py LICENSE.bak NOTICE~";
        assert!(!others.split(' ').any(taken));
    }
}
